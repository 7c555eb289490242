"""An Excel workbook as Markdown, a big one a slice of rows at a time.

The library takes up to 2 KB a cell. Those that take less lose number formats and show hidden rows.
So it gets the workbook with each long sheet cut short by a marked row, and then the slices that
belong in that row's place.
"""

import re
import secrets
from collections.abc import Iterator, Mapping
from io import BytesIO
from zipfile import ZipFile

import anydoc

from proteus_bot.documents.reading.content import CannotRead
from proteus_bot.documents.reading.filters import unfiltered
from proteus_bot.documents.reading.limits import MAX_UNPACKED_BYTES

_SLICE_BYTES = 4 << 20  # about 120,000 cells
_FIRST_BYTES = 64 << 10  # enough rows to tell whether the first is a header

_ROWS_BEGIN = re.compile(rb"<(\w+:|)sheetData>")
_ROW_NUMBER = re.compile(rb"""[^>]*?\sr=["'](\d+)""")
_FILLED_COLUMN = re.compile(rb"""<(?:\w+:)?c\b(?:[^>]*?\sr=["']([A-Z]+))?[^>]*+(?<!/)>""")
_STRING = re.compile(rb"(?s)<(?:\w+:)?si\b[^>]*?(?:/>|>.*?</(?:\w+:)?si>)")
_STRING_CELL = re.compile(rb"""(\st=["']s["'][^>]*>\s*<(?:\w+:)?v>)(\d+)""")
_RULE = re.compile(r"(?m)^\| --- .*\n")


def workbook_to_markdown(data: bytes) -> str:
    parts = _parts(data)
    parts |= (shown := unfiltered(parts))
    if sum(map(len, parts.values())) <= 2 * _SLICE_BYTES:
        return _converted(parts) if shown else anydoc.to_markdown_bytes(data, "xlsx")
    sheets = {name: _Sheet(at) for name, xml in parts.items() if (at := _ROWS_BEGIN.search(xml))}
    slices = {name: sheet.slices() for name, sheet in sheets.items()}
    markdown = _converted(parts | {name: next(slices[name]) for name in sheets})
    emptied = parts | {name: sheet.holding(b"") for name, sheet in sheets.items()}
    strings = _Strings(parts)
    for name, sheet in sheets.items():
        marked_row = re.compile(rf"(?m)^.*{sheet.mark}.*\n?")
        if sheet.mark in markdown:  # or it is short, or hidden
            tables = (_converted(emptied | strings.for_only(name, xml)) for xml in slices[name])
            rows = "".join(marked_row.sub("", _rows_of(table)) for table in tables)
            markdown = rows.join(marked_row.split(markdown))
    return markdown


class _Strings:
    """The table of texts that all sheets share, which is too long to be read for each slice."""

    def __init__(self, parts: Mapping[str, bytes]) -> None:
        self._name = next((name for name in parts if name.endswith("sharedStrings.xml")), "")
        xml = parts.get(self._name, b"")
        self._all: list[bytes] = _STRING.findall(xml)
        if self._all:
            self._head = xml[: xml.index(self._all[0])]
            self._tail = xml[xml.rindex(self._all[-1]) + len(self._all[-1]) :]

    def for_only(self, name: str, sheet: bytes) -> dict[str, bytes]:
        """That sheet, and a table with no texts but its own."""
        if not self._all:
            return {name: sheet}
        used: dict[int, int] = {}
        sheet = _STRING_CELL.sub(
            lambda cell: b"%b%d" % (cell[1], used.setdefault(int(cell[2]), len(used))), sheet
        )
        table = b"".join(self._all[number] for number in used)
        return {name: sheet, self._name: self._head + table + self._tail}


class _Sheet:
    def __init__(self, rows_begin: re.Match[bytes]) -> None:
        self.mark = secrets.token_hex(8)
        self._xml, self._prefix = rows_begin.string, rows_begin[1]
        self._start = rows_begin.end()
        # Rows after the last value only have a format, and may reach the sheet's very end.
        last = max(self._xml.rfind(self._tagged(end)) for end in ("</{0}v>", "</{0}is>"))
        row_end = self._tagged("</{0}row>")
        self._end = self._xml.index(row_end, last) + len(row_end) if last > 0 else self._start

    def slices(self) -> Iterator[bytes]:
        """Those of a long sheet each end with a marked row, which keeps their columns in line."""
        xml, row_end = self._xml, self._tagged("</{0}row>")
        if xml.find(row_end, self._start + _FIRST_BYTES, self._end) < 0:
            yield xml[: self._end] + xml[xml.rindex(self._tagged("</{0}sheetData>")) :]
            return
        found = {cell[1] or b"A" for cell in _FILLED_COLUMN.finditer(xml, self._start, self._end)}
        start, size = self._start, _FIRST_BYTES
        while start < self._end:
            cut = xml.find(row_end, start + size, self._end)
            rows = xml[start : self._end if cut < 0 else cut + len(row_end)]
            yield self.holding(rows + self._marked_row(self._last_number(rows) + 1, found))
            start, size = start + len(rows), _SLICE_BYTES

    def holding(self, rows: bytes) -> bytes:
        return self._xml[: self._start] + rows + self._tagged("</{0}sheetData></{0}worksheet>")

    def _last_number(self, rows: bytes) -> int:
        row = self._tagged("<{0}row")
        numbered = _ROW_NUMBER.match(rows, rows.rfind(row))
        return int(numbered[1]) if numbered else rows.count(row)

    def _marked_row(self, number: int, columns: set[bytes]) -> bytes:
        cell = '<{0}c r="{1}{2}" t="inlineStr"><{0}is><{0}t>{3}</{0}t></{0}is></{0}c>'
        cells = b"".join(self._tagged(cell, x.decode(), number, self.mark) for x in columns)
        return self._tagged('<{0}row r="{1}">{2}</{0}row>', number, cells.decode())

    def _tagged(self, template: str, *values: object) -> bytes:
        """Some programs write a namespace's prefix before each tag."""
        return template.format(self._prefix.decode(), *values).encode()


def _parts(data: bytes) -> dict[str, bytes]:
    if not data.startswith(b"PK"):  # Excel before 2007
        return {}
    with ZipFile(BytesIO(data)) as archive:
        parts = [x for x in archive.infolist() if x.filename.endswith((".xml", ".rels"))]
        size = sum(part.file_size for part in parts)
        if size > MAX_UNPACKED_BYTES:
            raise CannotRead("too_large", f"It unpacks to over {MAX_UNPACKED_BYTES >> 20} MB.")
        return {x.filename: archive.read(x) for x in parts}


def _converted(parts: Mapping[str, bytes]) -> str:
    with ZipFile(file := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return anydoc.to_markdown_bytes(file.getvalue(), "xlsx")


def _rows_of(markdown: str) -> str:
    """Those of its one table, without the sheet's heading and the rule below the first."""
    return _RULE.sub("", "".join(re.findall(r"(?m)^\|.*\n", markdown)), count=1)
