"""Reads a date as people type it. Of all that the text can mean, there must be just one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Literal, TypeVar

from proteus_bot.answers.locales import in_words, names, puts_year_first
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.spelling import levelled

Tense = Literal["past", "future"] | None
"""Which way the question looks, if its type says so."""
D = TypeVar("D", bound=date)
_Parts = tuple[str, int, int]
"""A year as it was written, which may be not at all, a month and a day."""

NEAR = timedelta(days=92)
"""A date with no year is taken for the one that is this near to today."""
YEARS_AHEAD, YEARS_BACK = 10, 70
"""A year of two digits is taken for the one in this span."""

# All without accents, as `levelled` leaves them.
_DAYS_AWAY = {
    -2: "(the )?day before yesterday|vorgestern|anteayer|anteontem|позавчера|前天",
    -1: "yesterday|gestern|ayer|ontem|вчера|昨天",
    0: "today|heute|hoy|hoje|сегодня|今天",
    1: "tomorrow|morgen|manana|amanha|завтра|明天",
    2: "(the )?day after tomorrow|ubermorgen|pasado manana|depois de amanha|послезавтра|后天",
}
IN_SO_MANY = (
    "(?:in|en|dentro de|em|daqui a|через) "
    "(?:([0-9]{1,3}) ?|(?:an?|eine[mr]|una?|uma?) |(?=(?:минуту|час|неделю)$))"
)
"""Its group is the number, or None for one."""
_IN = re.compile(
    f"{IN_SO_MANY}"
    r"(?:days?|tag(?:en)?|dias?|день|дня|днеи|(weeks?|wochen?|semanas?|недел[юиь]))"
    r"|([0-9]{1,3}) ?(?:天|(周))后"
)
_THIS = re.compile("this|diese[nr]?|n?est[ea]|эт(?:от|у|о)|这个?|本")
_NEXT = re.compile("next|nachste[nr]?|proxim[oa]|следующ..|下个?")
_LAST = re.compile("last|letzte[nr]?|pasado|passad[oa]|прошл..|上个?")
_FOR = "for|fur|para|на"
_FILLER = re.compile(f"{_FOR}|on|the|of|am|den|der|el|le|del?|em|n[oa]|dia|feira|во?|г|года?")
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th|\.?[o°]|-?го|-?е)(?![^\W\d])")
_INFLECTED = {"среду": 2, "пятницу": 4, "субботу": 5, "星期天": 6, "tues": 1, "thurs": 3}
_YEAR = re.compile("[12][0-9]{3}|[0-9]{2}|")


def read_date(text: str, reader: Reader, tense: Tense = None) -> date:
    days = possible_dates(levelled(text), reader, tense)
    if days is None:
        example = shown(reader.now.date(), reader)
        raise Invalid(reader.texts.answer_date.format(example=example))
    if not days:
        raise Invalid(reader.texts.answer_no_such_date)
    days = in_tense(days, reader, tense)
    if len(days) > 1:
        raise Ambiguous(reader.texts, shown(days[0], reader), shown(days[-1], reader))
    return days[0]


def in_tense(readings: list[D], reader: Reader, tense: Tense) -> list[D]:
    """Those that lie the way the question looks. Raises `Invalid` if none does."""

    def fits(reading: date) -> bool:
        now = reader.now.date()
        if isinstance(reading, datetime):
            now = reader.now if reading.tzinfo else reader.now.replace(tzinfo=None)
        return reading < now if tense == "past" else reading > now

    if fitting := [one for one in readings if not tense or fits(one)]:
        return fitting
    raise Invalid(reader.texts.answer_past if tense == "past" else reader.texts.answer_future)


def shown(day: date, reader: Reader) -> str:
    """In a spelling that the person can type back."""
    words = in_words(day, reader.language).rstrip(".")
    return words if possible_dates(levelled(words), reader, None) == [day] else day.isoformat()


def possible_dates(typed: str, reader: Reader, tense: Tense) -> list[date] | None:
    """All that a levelled text can mean. Empty for 31 February, and None for what is no date.

    Raises `Ambiguous` for a weekday that does not fit its date, which no tense can settle.
    """
    today = reader.now.date()
    if (away := _days_away(typed)) is not None:
        return [today + timedelta(away)]
    typed = re.sub("([上下这本]个?)?(?:周|星期)(.)", r" \1 星期\2 ", _ORDINAL.sub("", typed))
    months, weekdays = names("months", reader.language), names("days", reader.language) | _INFLECTED
    words = re.findall(r"[^\s\d.,/()年月日号-]+(?:(?<=期)日)?", typed)
    month = weekday = None
    rest = []
    for word in reversed(words):  # in "mar, 2 mar" the first is martes, and the last marzo
        as_month = f"[0-9].*{re.escape(word)}" if word in weekdays else "[0-9]"
        if word in months and month is None and re.search(as_month, typed):
            month = months[word]
        elif word in weekdays and weekday is None:
            weekday = weekdays[word]
        elif not _FILLER.fullmatch(word):
            rest.append(word)
    if weekday is not None and not re.search("[0-9]", typed):
        return _on_weekday(weekday, " ".join(rest), today, tense)
    readings = [] if rest else [p for p in _readings(typed, month, reader) if _YEAR.fullmatch(p[0])]
    if not readings:
        return None
    days = sorted({day for parts in readings for day in _in_years(parts, today, tense)})
    if weekday is None or not days:
        return days
    # Not the year gone: a slip of one day in a near date would be read as that.
    coming = sorted({day for parts in readings for day in _in_years(parts, today, "future")})
    for candidates in (days, [] if tense else coming):
        if fitting := [day for day in candidates if day.weekday() == weekday]:
            return fitting
    named = days[0] + timedelta((weekday - days[0].weekday() + 3) % 7 - 3)
    raise Ambiguous(reader.texts, *(shown(day, reader) for day in sorted([days[0], named])))


def _days_away(typed: str) -> int | None:
    if found := _IN.fullmatch(typed):
        return int(found[1] or found[3] or 1) * (7 if found[2] or found[4] else 1)
    typed = re.sub(f"^(?:{_FOR}) ", "", typed)
    return next((days for days, words in _DAYS_AWAY.items() if re.fullmatch(words, typed)), None)


def _on_weekday(weekday: int, qualifier: str, today: date, tense: Tense) -> list[date] | None:
    week = timedelta(7)
    this_week = today + timedelta(weekday - today.weekday())
    coming = this_week if this_week > today else this_week + week
    gone = this_week if this_week < today else this_week - week
    if _THIS.fullmatch(qualifier):
        return [this_week] if this_week >= today else [gone, coming]
    if _NEXT.fullmatch(qualifier):  # to some the next to come, to others that of next week
        return sorted({coming, this_week + week})
    if _LAST.fullmatch(qualifier):
        return sorted({gone, this_week - week})
    if qualifier:
        return None
    usual = gone if tense == "past" else coming
    return sorted([today, usual]) if this_week == today else [usual]


def _readings(typed: str, month: int | None, reader: Reader) -> Iterator[_Parts]:
    numbers = re.findall("[0-9]+", typed)
    if month is not None:
        match numbers:
            case [year, day] if len(year) == 4:
                yield year, month, int(day)
            case [day] if len(day) <= 2:
                yield "", month, int(day)
            # The month must stand between a day and a short year: March 10-12 is a span of days.
            case [day, year] if len(year) == 4 or not re.search(r"\d\W+\d", typed):
                yield year, month, int(day)
    elif re.search("[年月日号]", typed.replace("星期日", "")):
        if found := re.search(r"^\D*(?:(\d+) ?年 ?)?(\d+) ?月 ?(\d+)\D*$", typed):
            yield found[1] or "", int(found[2]), int(found[3])
    elif len(numbers) == 3 and len(numbers[0]) == 4:
        yield numbers[0], int(numbers[1]), int(numbers[2])
    elif len(numbers) in (2, 3) and len(numbers[0]) <= 2 and len(numbers[1]) <= 2:
        yield from _in_any_order(typed, numbers, puts_year_first(reader.language))


def _in_any_order(typed: str, numbers: list[str], year_first: bool) -> Iterator[_Parts]:
    """Only points tell the order: who writes 4.3.2027 puts the day first."""
    first, second, year = int(numbers[0]), int(numbers[1]), "".join(numbers[2:])
    yield year, second, first
    if year_first or second > 12 or not re.search(r"[0-9]\. ?[0-9]", typed):
        yield year, first, second
    if 0 < len(year) <= 2 and (year_first or re.search("[0-9]-[0-9]", typed)):
        yield numbers[0], second, int(year)


def _in_years(parts: _Parts, today: date, tense: Tense) -> list[date]:
    year, month, day = parts
    if len(year) == 4:
        return _existing([int(year)], month, day)
    if year:
        last = today.year - (today.year - int(year)) % 100
        if tense == "past" or today.year - last <= YEARS_BACK:
            return _existing([last], month, day)
        is_coming = tense == "future" or last + 100 - today.year <= YEARS_AHEAD
        return _existing([last + 100] if is_coming else [last, last + 100], month, day)
    days = _existing(list(range(today.year - 8, today.year + 9)), month, day)  # for 29 February
    gone, coming = [one for one in days if one <= today][-1:], [d for d in days if d >= today][:1]
    if tense:
        return gone if tense == "past" else coming
    return [one for one in gone + coming if abs(one - today) <= NEAR] or gone + coming


def _existing(years: list[int], month: int, day: int) -> list[date]:
    days = []
    for year in years:
        with suppress(ValueError, OverflowError):
            days.append(date(year, month, day))
    return days
