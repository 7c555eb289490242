"""What Babel knows of a language. It is loaded when an answer first needs it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from proteus_bot.answers.spelling import plain, unaccented
from proteus_bot.languages import ENGLISH, SHIPPED

if TYPE_CHECKING:
    from babel import Locale

Names = Literal["months", "days"]


def group_mark(language: str | None) -> str | None:
    """What stands between the thousands."""
    locale = _locale(language)
    return str(locale.number_symbols["latn"]["group"]) if locale else None


def has_24_hours(language: str | None) -> bool:
    locale = _locale(language)
    return locale is not None and "H" in locale.time_formats["short"].pattern


def puts_year_first(language: str | None) -> bool:
    locale = _locale(language)
    return locale is not None and locale.date_formats["short"].pattern.startswith("y")


def is_currency_code(code: str) -> bool:
    from babel.numbers import is_currency

    return is_currency(code)


def in_words(day: date, language: str | None) -> str:
    from babel.dates import format_date

    return format_date(day, "long", _locale(language) or ENGLISH)


@lru_cache(maxsize=128)
def names(what: Names, language: str | None) -> dict[str, int]:
    """The months from 1, or the weekdays from 0, in `language` and in the shipped languages."""
    found: dict[str, int] = {}
    for languages in (SHIPPED, [ENGLISH], [language]):  # the later has the last word
        meanings = defaultdict(set)
        for one in languages:
            # A stranger's short weekdays are too like other words: so, do, mar.
            short = what == "months" or one in (ENGLISH, language)
            for name, number in _names(what, one, short):
                meanings[name].add(number)
        found |= {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}
    return found


def _names(what: Names, language: str | None, short: bool) -> Iterator[tuple[str, int]]:
    if not (locale := _locale(language)):
        return
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated") if short else ("wide",):
            for number, written in getattr(locale, what)[context][width].items():
                name = unaccented(plain(written)).rstrip(".").removesuffix("-feira")
                if not any(map(str.isdigit, name)):
                    yield name.removeprefix("de "), number


@lru_cache(maxsize=64)
def _locale(language: str | None) -> "Locale | None":
    from babel import Locale, UnknownLocaleError

    parts = language.replace("_", "-").split("-") if language else []
    for length in range(len(parts), 0, -1):
        try:
            return Locale.parse("-".join(parts[:length]), sep="-")
        except (ValueError, UnknownLocaleError):
            continue
    return None
