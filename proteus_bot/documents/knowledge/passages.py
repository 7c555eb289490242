"""Cuts a document into passages that make sense on their own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from proteus_bot.documents.reading import Document
from proteus_bot.documents.sections import Section, split

_MAX_HEADER = 600
_TABLE_HEADER = re.compile(r"\n(\|.*\n\|[ :|-]*+\n)")
_CSV_HEADER = re.compile(r"\s*(?:sep=.\n)?(.*\n?)")


@dataclass(frozen=True, slots=True)
class Passage:
    """A few paragraphs of one file."""

    text: str
    source: str
    """The file's path within the folder, with `/`."""
    page: int | None = None
    """From 1, or None if the format has no pages."""
    heading: str = ""
    """The headings above it, such as "Returns > Damaged goods"."""


def passages_of(document: Document, source: str) -> Iterator[Passage]:
    cut = _csv_pieces if source.lower().endswith((".csv", ".tsv")) else _markdown_pieces
    for number, page in enumerate(document.pages, 1):
        for section, header in cut(page):
            text = header[:_MAX_HEADER].rstrip() + "\n" + page[section.start : section.end]
            yield Passage(
                text.strip(), source, number if document.is_paged else None, section.heading
            )


def _csv_pieces(text: str) -> Iterator[tuple[Section, str]]:
    """Each section, and the header row that it lacks."""
    header = _CSV_HEADER.match(text)
    for section in split(text):
        yield section, header[1] if header and section.start >= header.end() else ""


def _markdown_pieces(text: str) -> Iterator[tuple[Section, str]]:
    """Each section, and the header of the table that it begins in."""
    headers = _TABLE_HEADER.finditer(f"\n{text}")
    latest, coming = "", next(headers, None)
    for section in split(text):
        while coming and coming.start() < section.start:
            latest, coming = coming[1], next(headers, None)
        has_its_own = coming and coming.start() == section.start
        yield section, latest if text[section.start] == "|" and not has_its_own else ""
