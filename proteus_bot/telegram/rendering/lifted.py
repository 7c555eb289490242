"""A stretch of Markdown that the parser must not see, with what it means."""

from enum import Enum, auto
from typing import NamedTuple

ESCAPED_BARS = "\x05" * 4  # stands for \|\| in a table, where that is how bars are written


class Role(Enum):
    TEXT = auto()
    FORMULA = auto()
    SPOILER_START = auto()
    SPOILER_END = auto()


class Lifted(NamedTuple):
    start: int
    end: int
    role: Role
    text: str = ""
