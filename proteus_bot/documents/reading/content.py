"""What a file turns out to hold, or why it cannot be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Cause = Literal["unknown", "broken", "locked", "empty", "too_large", "too_slow", "passing"]


@dataclass(frozen=True, slots=True)
class Document:
    """A file's text, as Markdown where it has structure. One with no pages has it all in one."""

    pages: Sequence[str] = field(repr=False)
    is_paged: bool = False
    is_pdf: bool = False
    scanned: Sequence[int] = ()
    """The pages, from 1, that show something but have next to no text."""
    omits_pictures: bool = False


@dataclass(frozen=True, slots=True)
class Picture:
    """In a format and a size that hosts take."""

    data: bytes = field(repr=False)
    mime_type: str
    is_converted: bool = False
    has_more: bool = False
    """It is only the first page of a scan, or the first frame of an animation."""


class CannotRead(Exception):
    """Its message is for the log and the operator."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
