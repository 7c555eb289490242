"""Reads a time of day."""

from datetime import time

from proteus_bot.answers.reader import Invalid, Reader


def read_time(text: str, reader: Reader) -> time:
    try:
        return time.fromisoformat(text.strip())
    except ValueError:
        raise Invalid(reader.texts.answer_time) from None
