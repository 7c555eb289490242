"""Telegram has no tables: a narrow one becomes a monospace grid, any other a record a row."""

from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import category, east_asian_width

from proteus_bot.telegram.rendering.formatted import Formatted
from proteus_bot.telegram.rendering.writer import Writer

Row = list[Formatted]

_MAX_GRID_WIDTH = 60
_MAX_LABEL_LENGTH = 60  # labels are repeated for every row
_DIVIDER = " | "


def write_table(out: Writer, rows: list[Row], alignments: Sequence[str]) -> None:
    """Write `rows`, of which the first is the header and all have a cell for each alignment."""
    widths = [max(_width(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    is_narrow = sum(widths) + len(_DIVIDER) * (len(widths) - 1) <= _MAX_GRID_WIDTH
    if is_narrow and all(map(_is_plain, rows)):
        out.code(_grid(rows, widths, alignments), "pre")
        return
    header, *body = rows
    labels = [cell.text.replace("\n", " ") for cell in header]
    if not body or _needs_entities(header) or max(map(len, labels)) > _MAX_LABEL_LENGTH:
        body, labels = rows, []
    for row in body:
        _write_record(out, row, labels)


def _is_plain(row: Row) -> bool:
    return not _needs_entities(row) and not any("\n" in cell.text for cell in row)


def _needs_entities(row: Row) -> bool:
    return any(e["type"] in ("text_link", "spoiler") for cell in row for e in cell.entities)


def _grid(rows: list[Row], widths: list[int], alignments: Sequence[str]) -> str:
    lines = [_DIVIDER.join(map(_pad, row, widths, alignments)).rstrip() for row in rows]
    lines.insert(1, "-+-".join("-" * width for width in widths))
    return "\n".join(lines)


def _pad(cell: Formatted, width: int, alignment: str) -> str:
    spare = width - _width(cell.text)
    left = {"Right": spare, "Center": spare // 2}.get(alignment, 0)
    return " " * left + cell.text + " " * (spare - left)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in visible)


def _write_record(out: Writer, row: Row, labels: list[str]) -> None:
    for cell, label in zip_longest(row, labels):
        if label:
            out.open("bold")
            out.write(f"{label}:")
            out.close("bold")
            out.write(" " if cell.text else "")
        out.append(cell)
        out.gap(1)
    out.gap(2)
