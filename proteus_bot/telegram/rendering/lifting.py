"""Take formulas and the marks of spoilers out of Markdown before it is parsed.

The parser would read a formula's `-` as a bullet, its `=` as a heading and its `*` as italics, and
a spoiler's bars as the edges of cells. Each is swapped for a numbered stand-in, which starts and
ends with punctuation as the original does, so that the emphasis around it works the same.

The finders are slow to compile, so they are imported when an answer first needs them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from proteus_bot.telegram.rendering.lifted import ESCAPED_BARS, Lifted
from proteus_bot.telegram.rendering.shielding import PARSER, hide_pipes, unshield

_STAND_IN = re.compile(r"\{\x03([0-9]+)\}")
_FORMULA_MARKS = ("$", "\\(", "\\[", "\\begin{")
_SPOILER_MARKS = ("||", "\\|\\|", "spoiler", ">!")
_BLANK = "`"
_DELIMITERS = re.compile(r"[$\\|<>]")
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def may_have_spoiler(markdown: str) -> bool:
    if not _has_any(markdown, _SPOILER_MARKS):
        return False
    from proteus_bot.telegram.rendering.spoilers import has_opening

    return has_opening(markdown)


class Lifting:
    """`text` is `markdown` with stand-ins."""

    def __init__(self, markdown: str, is_partial: bool) -> None:
        self.text = self._markdown = markdown
        self.lifted: list[Lifted] = []
        has_spoiler = may_have_spoiler(markdown)
        if not (has_spoiler or _has_any(markdown, _FORMULA_MARKS)):
            return
        from proteus_bot.telegram.rendering.formulas import find_formulas
        from proteus_bot.telegram.rendering.spoilers import find_spoilers

        prose = _without_code(markdown)
        self.lifted += find_formulas(markdown, prose, is_partial)
        if has_spoiler:
            prose = _swap(prose, ((x, "%" * (x.end - x.start)) for x in self.lifted))
            self.lifted += find_spoilers(prose, is_partial)
            self.lifted.sort(key=lambda lifted: lifted.start)
        self.text = _swap(markdown, ((x, f"{{\x03{n}}}") for n, x in enumerate(self.lifted)))

    def parts(self, text: str) -> Iterator[str | Lifted]:
        """Parsed text, divided into what is plain and what was lifted."""
        for index, part in enumerate(_STAND_IN.split(text)):
            yield self.lifted[int(part)] if index % 2 else part

    def as_written(self, text: str) -> str:
        """Parsed text as its author wrote it, for code and addresses."""
        text = unshield(text)
        if not self.lifted:
            return text
        parts = self.parts(text)
        return "".join(p if isinstance(p, str) else self._markdown[p.start : p.end] for p in parts)


def _has_any(text: str, marks: Iterable[str]) -> bool:
    return any(map(text.__contains__, marks))


def _swap(text: str, swaps: Iterable[tuple[Lifted, str]]) -> str:
    parts: list[str] = []
    position = 0
    for lifted, replacement in swaps:
        parts += text[position : lifted.start], replacement
        position = lifted.end
    return "".join([*parts, text[position:]])


def _without_code(markdown: str) -> str:
    """A copy of the same length, with code and the bars around empty cells blanked out."""
    if not _has_any(markdown, ("`", "~~~", "    ", "|")):
        return markdown
    source = markdown.encode()
    # As `shield` does, but with no change of length.
    shielded = hide_pipes(markdown).replace("<", "%").replace("]:", "];")
    events: Iterable[Any] = PARSER.events_with_range(shielded)
    parts: list[str] = []
    position = columns = 0
    for event, span in events:
        if type(event) is str or span["start"] < position:
            continue
        tag = event.get("Start", "")
        if "Table" in tag and type(tag) is dict:
            columns = len(tag["Table"])
            continue
        if not ("Code" in event or "CodeBlock" in tag or tag in ("TableHead", "TableRow")):
            continue
        text = source[span["start"] : span["end"]].decode()
        if tag in ("TableHead", "TableRow"):
            text = _row(text, columns)
        elif tag == {"CodeBlock": "Indented"}:  # it may be a line in the middle of a formula
            text = _DELIMITERS.sub("%", text)
        else:
            text = _BLANK * len(text.rstrip("\n")) + "\n" * (len(text) - len(text.rstrip("\n")))
        parts += source[position : span["start"]].decode(), text
        position = span["end"]
    return "".join([*parts, source[position:].decode()])


def _row(row: str, columns: int) -> str:
    # The parser reports no code in the surplus cells that a formula's or a spoiler's bars make.
    row = re.sub(r"(?<!`)(`++)[^`\n]++\1", lambda code: _BLANK * len(code[0]), row)
    cells = len(_CELL_EDGE.findall(row.strip().removeprefix("|").removesuffix("|"))) + 1
    if cells <= columns and not re.search(r" \|\|\S", row):
        row = row.replace("||", "%%")
    return row.replace("\\|\\|", ESCAPED_BARS)
