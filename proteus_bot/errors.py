"""The errors that every layer shares, and the wording of bad input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ConfigError(Exception):
    """The bot is set up wrongly. The message is one line that names the cause and the remedy."""


class Interruption(Exception):
    """The work cannot go on here, through no fault of its own. It goes on from its last commit."""


def problems_of(error: "ValidationError", whole: str = "", most: int = 10) -> str:
    """On one line, without the values. `whole` names the input where no field is at fault."""
    problems = error.errors()[:most]
    return "; ".join(f"{'.'.join(map(str, p['loc'])) or whole}: {p['msg']}" for p in problems)


def misspelling_of(name: str, known: Sequence[str], likeness: float) -> str | None:
    """The known name that was probably meant by one that is not known."""
    if name in known:
        return None
    from difflib import get_close_matches  # a bot with no mistake need not load it

    return next(iter(get_close_matches(name, known, 1, likeness)), None)
