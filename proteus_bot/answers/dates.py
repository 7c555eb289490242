"""Reads a date."""

from datetime import date, datetime

from proteus_bot.answers.reader import Invalid, Reader


def read_date(text: str, reader: Reader) -> date:
    return read_datetime(text, reader).date()


def read_datetime(text: str, reader: Reader) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Invalid(reader.texts.answer_date.format(example=reader.now.date())) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=reader.now.tzinfo)
