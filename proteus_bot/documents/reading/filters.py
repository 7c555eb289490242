"""Shows the rows that a workbook's filters hide. They are data, and the library leaves them out."""

import re
from collections.abc import Mapping
from posixpath import basename, dirname

_FILTER = re.compile(
    rb"""<(?:\w+:)?autoFilter\b[^>]*?\sref=["'][$A-Z]*(\d*):[$A-Z]*(\d*)[^>]*(?<!/)>"""
    rb"(?s:(?!autoFilter>).)*?<(?:\w+:)?filterColumn\b[^>]*(?<!/)>"
)
_SAVED_VIEWS = re.compile(rb"(?s)<(?:\w+:)?customSheetViews>.*?customSheetViews>")
_LAST_ROW = 1 << 20
_TABLE = re.compile(rb"""tables/([^"'/]+)["']""")
_ROW = re.compile(rb"""<(?:\w+:)?row\b[^>]*?\sr=["'](\d+)[^>]*""")
_HIDDEN = re.compile(rb"""\shidden=["'](?:1|true)["']""")


def unfiltered(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The parts that this changes. Rows outside a filter's range were hidden on purpose."""
    tables = {basename(name).encode(): xml for name, xml in parts.items() if "/tables/" in name}
    changed = {}
    for name, xml in parts.items():
        links = parts.get(f"{dirname(name)}/_rels/{basename(name)}.rels", b"")
        owners = [xml, *(tables.get(table, b"") for table in _TABLE.findall(links))]
        in_force = (_SAVED_VIEWS.sub(b"", one) for one in owners if b"filterColumn" in one)
        found = [rows for one in in_force for rows in _FILTER.findall(one)]
        if ranges := [range(int(top or 1), int(end or _LAST_ROW) + 1) for top, end in found]:
            changed[name] = _shown(xml, ranges)
    return changed


def _shown(sheet: bytes, ranges: list[range]) -> bytes:
    def show(row: re.Match[bytes]) -> bytes:
        is_filtered = any(int(row[1]) in rows for rows in ranges)
        return _HIDDEN.sub(b"", row[0]) if is_filtered else row[0]

    return _ROW.sub(show, sheet)
