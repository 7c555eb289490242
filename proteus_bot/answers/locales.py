"""What Babel knows of a language. It is loaded when an answer first needs it."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale


def group_mark(language: str | None) -> str | None:
    """What stands between the thousands."""
    locale = _locale(language)
    return str(locale.number_symbols["latn"]["group"]) if locale else None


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
