"""Reads a time of day as people type it."""

import re
from collections.abc import Sequence
from datetime import time

from proteus_bot.answers.locales import has_24_hours
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.spelling import levelled

# All without accents, as `levelled` leaves them.
_AT = "at|@|um|a las?|as|a|ao|al|в|во"
_NOON = "noon|midday|mittags?|mediodia|meio[- ]dia|полдень|中午"
_MIDNIGHT = "midnight|mitternacht|medianoche|meia[- ]noite|полночь|午夜"
_PERIODS = {
    "am": r"a\.? ?m\.?|凌晨",
    "morning": "(?:in the )?morning|morgens|vormittags?|fruh|(?:de|por) la manana|d[ae] manha"
    "|утра|утром|上午|早上",
    "midday": "mittags|дня|днем|中午",
    "afternoon": "(?:in the )?afternoon|nachmittags?|(?:de|por) la tarde|d?a tarde|下午",
    "pm": r"p\.? ?m\.?",
    "evening": "(?:in the )?evening|abends?|вечера|вечером",
    "night": "(?:at )?night|nachts?|(?:de|por) la noche|d?a noite|ночи|ночью|晚上",
}
_HOURS: dict[str, Sequence[int]] = {
    "am": range(12),
    "morning": range(13),
    "midday": range(10, 19),
    "afternoon": range(12, 22),
    "pm": range(12, 24),
    "evening": [*range(16, 24), 0],
    "night": [*range(17, 24), *range(6)],
}
_NUMERALS = [*"一两三四五六七八九十", "十一", "十二"]
_PERIOD = "|".join(_PERIODS.values())
_TIME = re.compile(
    rf"(?:(?:{_AT}) ?)?(?:(?P<before>{_PERIOD}) ?(?:(?:{_AT}) )?)?"
    rf"(?P<hour>[0-9]{{1,2}}|(?:{'|'.join(_NUMERALS)})(?=点))"
    r"(?:(?:[:.h点时]| uhr )(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})|分|min)?|(?P<half>点半))?"
    r"(?: ?(?P<unit>o'? ?clock|uhr|h|hrs?|horas?|ч|час|часа|часов|点钟?|时))?"
    rf"(?: ?(?P<after>{_PERIOD}))?"
)


def read_time(text: str, reader: Reader) -> time:
    typed = re.sub(r"^([0-9]{2})[ -]?([0-9]{2})$", r"\1:\2", levelled(text))
    match possible_times(typed, reader):
        case [only]:
            return only
        case [first, second]:
            raise Ambiguous(reader.texts, f"{first:%H:%M}", f"{second:%H:%M}")
    raise Invalid(reader.texts.answer_time)


def possible_times(typed: str, reader: Reader) -> list[time]:
    """All that a levelled text can mean."""
    for words, hour in ((_NOON, 12), (_MIDNIGHT, 0)):
        if re.fullmatch(f"(?:(?:{_AT}) )?(?:{words})", typed):
            return [time(hour)]
    found = _TIME.fullmatch(typed)
    if not found:
        return []
    minute, second = 30 if found["half"] else int(found["minute"] or 0), int(found["second"] or 0)
    written = found["hour"]
    hour = int(written) if written.isdigit() else _NUMERALS.index(written) + 1
    if hour > 23 or minute > 59 or second > 59:
        return []
    hours = [hour] if hour == 0 or hour > 12 else [hour % 12, hour % 12 + 12]
    if periods := [period for period in (found["before"], found["after"]) if period]:
        hours = [one for one in hours if all(one in _hours_of(period) for period in periods)]
    elif written.startswith("0") or hour == 12 or _is_of_24_hours(found, hour, reader):
        hours = [hour]
    return [time(one, minute, second) for one in hours]


def may_be_next_day(typed: str, reading: time) -> bool:
    """A day has a night at either end."""
    if re.search(f"{_MIDNIGHT}|{_PERIODS['evening']}|{_PERIODS['night']}", typed):
        return reading.hour < 12
    return reading.hour == 0 and bool(re.match(r"\D*12", typed))


def _is_of_24_hours(found: re.Match[str], hour: int, reader: Reader) -> bool:
    """Even who has a 24-hour clock writes 3:30 for the afternoon, and 8 Uhr for the evening."""
    is_digital = (found["minute"] and "点" not in found[0]) or found["unit"] == "h"
    if hour > 9:
        return is_digital or found["unit"] == "uhr"
    return is_digital and hour > 6 and has_24_hours(reader.language)


def _hours_of(period: str) -> Sequence[int]:
    return next(_HOURS[name] for name, words in _PERIODS.items() if re.fullmatch(words, period))
