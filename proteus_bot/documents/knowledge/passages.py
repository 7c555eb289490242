"""Cuts a document into passages that make sense on their own."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from proteus_bot.documents.excerpts import CODE
from proteus_bot.documents.reading import Document
from proteus_bot.documents.sections import Section, split

_MAX_HEADER = 600
_MAX_HEADER_LINES = 8
_TABLE = re.compile(r"\n(\|.*\n\|[ :|-]*+\n)")
_CSV_PROLOGUE = re.compile(r"\s*(?:sep=.\n)?")
_COMMENT = re.compile(rf"{CODE}|(?P<comment><!--(?s:(?!<!--).)*?-->)")
_ALNUM = re.compile(r"[^\W_]")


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
        if source.lower().endswith((".md", ".markdown", ".mdx")):
            page = _without_comments(page)
        for section, header in cut(page):
            text = header[:_MAX_HEADER].rstrip() + "\n" + page[section.start : section.end]
            yield Passage(
                text.strip(), source, number if document.is_paged else None, section.heading
            )


def _without_comments(markdown: str) -> str:
    """Its author takes them to be unseen."""
    return _COMMENT.sub(lambda found: "" if found["comment"] else found[0], markdown)


def _csv_pieces(text: str) -> Iterator[tuple[Section, str]]:
    """Each section, and the header row that it lacks."""
    start = prologue.end() if (prologue := _CSV_PROLOGUE.match(text)) else 0
    header = _header_at(text, start, max(";\t,", key=text[start : start + _MAX_HEADER].count))
    for section in split(text):
        if _ALNUM.search(text, section.start, section.end):  # a spreadsheet saves empty rows too
            yield section, header if section.start >= start + len(header) else ""


def _markdown_pieces(text: str) -> Iterator[tuple[Section, str]]:
    """Each section, and the header of the table that it begins in."""
    tables = _TABLE.finditer(f"\n{text}")
    latest, coming = "", next(tables, None)
    for section in split(text):
        while coming and coming.start() < section.start:
            latest = max(coming[1], _header_at(text, coming.start(), "|"), key=len)
            coming = next(tables, None)
        has_its_own = coming and coming.start() == section.start
        yield section, latest if text[section.start] == "|" and not has_its_own else ""


def _header_at(text: str, start: int, separator: str) -> str:
    """Down to the first row that is mostly filled, since a title may stand above it."""
    lines = text[start : start + _MAX_HEADER].splitlines(keepends=True)[:_MAX_HEADER_LINES]
    rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    filled = [sum(bool(_ALNUM.search(cell)) for cell in row) for row in rows]
    last = next((at for at, count in enumerate(filled) if 2 * count > max(filled)), 0)
    return "".join(lines[: last + 1])
