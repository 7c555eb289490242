"""Shows the rows that a workbook's filters hide. They are data, and the library leaves them out."""

import re
from collections.abc import Mapping
from posixpath import basename, dirname

_FILTER = re.compile(
    rb"""<(?:\w+:)?autoFilter\b[^>]*?\sref=["']\D*(\d+):\D*(\d+)[^>]*(?<!/)>"""
    rb"(?s:(?!autoFilter>).)*?<(?:\w+:)?filterColumn\b[^>]*(?<!/)>"
)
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
        found = [one for x in owners if b"filterColumn" in x for one in _FILTER.findall(x)]
        if ranges := [range(int(first), int(last) + 1) for first, last in found]:
            changed[name] = _shown(xml, ranges)
    return changed


def _shown(sheet: bytes, ranges: list[range]) -> bytes:
    def show(row: re.Match[bytes]) -> bytes:
        is_filtered = any(int(row[1]) in rows for rows in ranges)
        return _HIDDEN.sub(b"", row[0]) if is_filtered else row[0]

    return _ROW.sub(show, sheet)
