"""Takes from a message the one thing that was asked for."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import FutureDate, FutureDatetime, NaiveDatetime, PastDate, PastDatetime

from proteus_bot.answers.dates import read_date
from proteus_bot.answers.moments import read_datetime, read_naive_datetime
from proteus_bot.answers.numbers import read_decimal, read_int
from proteus_bot.answers.question import Parser
from proteus_bot.answers.reader import Invalid, Reader
from proteus_bot.answers.times import read_time
from proteus_bot.sent import Attachment, Contact, Location, UserMessage


def text(message: UserMessage, reader: Reader) -> Any:
    return _required(message.text.strip(), reader.texts.answer_text)


def files(message: UserMessage, reader: Reader) -> Any:
    return _required(list(message.files), reader.texts.answer_file)


def _file(message: UserMessage, reader: Reader) -> Any:
    first, *others = files(message, reader)
    if others:
        raise Invalid(reader.texts.answer_too_many.format(limit=1))
    return first


def _required(value: Any, otherwise: str) -> Any:
    if not value:
        raise Invalid(otherwise)
    return value


def _typed(read: Callable[[str, Reader], Any]) -> Parser:
    return lambda message, reader: read(message.text, reader)


PARSERS: dict[Any, Parser] = {
    str: text,
    int: _typed(read_int),
    float: _typed(lambda typed, reader: float(read_decimal(typed, reader))),
    Decimal: _typed(read_decimal),
    date: _typed(read_date),
    time: _typed(read_time),
    datetime: _typed(read_datetime),
    PastDate: _typed(partial(read_date, tense="past")),
    FutureDate: _typed(partial(read_date, tense="future")),
    PastDatetime: _typed(partial(read_datetime, tense="past")),
    FutureDatetime: _typed(partial(read_datetime, tense="future")),
    NaiveDatetime: _typed(read_naive_datetime),
    Attachment: _file,
    Contact: lambda message, reader: _required(message.contact, reader.texts.answer_contact),
    Location: lambda message, reader: _required(message.location, reader.texts.answer_location),
}
