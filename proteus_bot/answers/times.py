"""Reads a time of day as people type it."""

import re
from datetime import time

from proteus_bot.answers.locales import has_24_hours
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.spelling import levelled

# All without accents, as `levelled` leaves them.
_AT = "at|@|um|a las?|as|a|ao|al|в|во"
_NOON = "noon|midday|mittags?|mediodia|meio[- ]dia|полдень|中午"
MIDNIGHT = "midnight|mitternacht|medianoche|meia[- ]noite|полночь|午夜"
_PERIODS = {
    "am": r"a\.? ?m\.?|凌晨",
    "morning": "in the morning|morgens|vormittags|fruh|de la manana|da manha|утра|上午|早上",
    "midday": "mittags|дня|中午",
    "pm": r"p\.? ?m\.?|in the afternoon|nachmittags|de la tarde|da tarde|下午",
    "night": "in the evening|at night|abends|nachts|de la noche|da noite|вечера|ночи|晚上",
}
_PERIOD = "|".join(_PERIODS.values())
_TIME = re.compile(
    rf"(?:(?:{_AT}) ?)?(?:(?P<before>{_PERIOD}) ?)?(?P<hour>[0-9]{{1,2}})"
    r"(?:(?:[:.h点时]| uhr )(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})|分|min)?|(?P<half>点半))?"
    r"(?: ?(?:o'? ?clock|uhr|h|hrs?|horas?|ч|час|часа|часов|点钟?|时))?"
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
    for words, hour in ((_NOON, 12), (MIDNIGHT, 0)):
        if re.fullmatch(f"(?:(?:{_AT}) )?(?:{words})", typed):
            return [time(hour)]
    found = _TIME.fullmatch(typed)
    if not found or (found["before"] and found["after"]):
        return []
    minute, second = 30 if found["half"] else int(found["minute"] or 0), int(found["second"] or 0)
    hour, written = int(found["hour"]), found["hour"]
    if hour > 23 or minute > 59 or second > 59:
        return []
    if period := found["before"] or found["after"]:
        hours = _hours_in(period, hour)
    elif written.startswith("0") or hour >= 12:
        hours = [hour]
    else:
        is_digital = found["minute"] and "点" not in typed
        is_24 = is_digital and (hour > 9 or has_24_hours(reader.language))
        hours = [hour] if is_24 else [hour, hour + 12]
    return [time(one, minute, second) for one in hours]


def _hours_in(period: str, hour: int) -> list[int]:
    match next(name for name, words in _PERIODS.items() if re.fullmatch(words, period)):
        case "morning" if hour == 12:
            return [0, 12]
        case "am" | "morning":
            return [hour % 12] if hour <= 12 else []
        case "night" if hour < 5 or hour == 12:
            return [hour % 12]
        case "night" if hour == 5:
            return [5, 17]
        case "midday" if hour in (10, 11):
            return [hour]
    return [hour % 12 + 12] if hour else []
