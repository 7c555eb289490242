"""Reads a date with a time, in the person's zone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from proteus_bot.answers.dates import IN_SO_MANY, Tense, in_tense, possible_dates, shown
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.spelling import levelled
from proteus_bot.answers.times import may_be_next_day, possible_times

_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[-+]\d\d(:?\d\d)?)?")
_SOON = re.compile(
    f"{IN_SO_MANY}"
    "(?:mins?|minut(?:es?|en|os?)|минут[уы]?|(h|hrs?|hours?|std|stunden?|horas?|час(?:а|ов)?))"
    "|([0-9]{1,3}) ?(?:分钟|(个?小时))后"
)
_IN_TWO_WORDS = {
    "tonight": "today night",
    "今晚": "今天晚上",
    "明早": "明天早上",
    "明晚": "明天晚上",
}


def read_datetime(text: str, reader: Reader, tense: Tense = None) -> datetime:
    moment = _only_one(set(_possible(levelled(text), reader, tense)), reader, tense)
    return moment if moment.tzinfo else _in_zone(moment, reader)


def read_naive_datetime(text: str, reader: Reader) -> datetime:
    """As the person's clock shows it. Without their zone, "in 2 hours" does not tell that."""
    if reader.has_zone:
        return read_datetime(text, reader).astimezone(reader.now.tzinfo).replace(tzinfo=None)
    written = {one for one in _possible(levelled(text), reader, None) if not one.tzinfo}
    return _only_one(written, reader, None)


def _only_one(possible: set[datetime], reader: Reader, tense: Tense) -> datetime:
    texts, moments = reader.texts, sorted(possible)
    if not moments:
        example = f"{shown(reader.now.date(), reader)} 19:30"
        raise Invalid(texts.answer_datetime.format(example=example))
    moments = in_tense(moments, reader, tense)
    if len(moments) > 1:
        first, last = (f"{shown(m.date(), reader)} {m:%H:%M}" for m in (moments[0], moments[-1]))
        raise Ambiguous(texts, first, last)
    return moments[0]


def _possible(typed: str, reader: Reader, tense: Tense) -> Iterator[datetime]:
    if soon := _SOON.fullmatch(typed):
        wait = timedelta(minutes=int(soon[1] or soon[3] or 1) * (60 if soon[2] or soon[4] else 1))
        yield (reader.now.astimezone(UTC) + wait).astimezone(reader.now.tzinfo)
        return
    if _ISO.fullmatch(typed):
        with suppress(ValueError):
            yield datetime.fromisoformat(typed.upper())
            return
    is_off_the_calendar = is_on_it = False
    for day_part, time_part in _splits(typed):
        # A bare number beside a date may as well be its day or its year.
        times = [] if time_part.isdigit() else possible_times(time_part, reader)
        days = possible_dates(day_part, reader, tense) if times else None
        is_off_the_calendar, is_on_it = is_off_the_calendar or days == [], is_on_it or bool(days)
        for moment in (datetime.combine(day, time) for day in days or [] for time in times):
            yield moment
            if may_be_next_day(time_part, moment.time()):
                yield moment + timedelta(1)
    if is_off_the_calendar and not is_on_it:
        raise Invalid(reader.texts.answer_no_such_date)


def _splits(typed: str) -> Iterator[tuple[str, str]]:
    """Each way to cut it into a date and a time, in either order."""
    for word, day_and_period in _IN_TWO_WORDS.items():
        if word in typed:
            typed = f"{day_and_period} {typed.replace(word, '', 1)}"
    words = re.sub("((?:周|星期).|[日号天])", r"\1 ", typed).replace(", ", " ").split()
    for cut in range(1, len(words)):
        left, right = " ".join(words[:cut]), " ".join(words[cut:])
        yield left, right
        yield right, left


def _in_zone(naive: datetime, reader: Reader) -> datetime:
    early, late = (naive.replace(tzinfo=reader.now.tzinfo, fold=fold) for fold in (0, 1))
    if early.astimezone(UTC) > late.astimezone(UTC):
        raise Invalid(reader.texts.answer_no_such_time)
    if early.utcoffset() != late.utcoffset():
        raise Ambiguous(reader.texts, *(one.isoformat(" ", "minutes") for one in (early, late)))
    return early
