"""Whose answer is being read, and how it is refused."""

from dataclasses import dataclass
from datetime import datetime

from proteus_bot.texts import Texts


class Invalid(Exception):
    """An answer that cannot be taken. Its text is the reason, in the person's language."""


class Ambiguous(Invalid):
    """An answer that can mean two things."""

    def __init__(self, texts: Texts, first: object, second: object) -> None:
        super().__init__(texts.answer_ambiguous.format(first=first, second=second))


@dataclass(frozen=True)
class Reader:
    texts: Texts
    language: str | None
    now: datetime
    """Aware: in the person's zone if that is known, else in UTC."""
    has_zone: bool = True
    asked: str = ""
    """The question's words, which may name a currency."""
