"""Cuts a text into pieces that are small enough to rank and to show to a model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# About 300 tokens: a token is some four letters, and little over one character of Chinese.
_MAX_LETTERS = 1200
_LETTERS_A_WIDE_CHAR = 3
_WIDE_RUN = re.compile(r"[\u2e80-\U0010ffff]+")
_MAX_TITLE = 120
_FENCE_OR_HEADING = re.compile(r"^ {0,3}(`{3,}+(?!.*`)|~{3,}|#{1,6}(?=[ \t]))(.*)", re.MULTILINE)
_UP_TO_LAST_BREAK = [
    re.compile(f".*(?:{mark})", re.DOTALL)
    for mark in (r"\n\r?\n", r"\n", r"[.!?…؟۔।։።]\s|[。！？]", r"\s", r"[,;，、；]")
]


@dataclass(frozen=True, slots=True)
class Section:
    """`text[start:end]`. The first section under a heading begins with that heading's line."""

    start: int
    end: int
    heading: str
    """The headings above it, such as "Returns > Damaged goods"."""


def headings(text: str) -> Iterator[tuple[int, int, str]]:
    """The offset, level and title of each Markdown heading."""
    fence = ""
    for line in _FENCE_OR_HEADING.finditer(text):
        mark, rest = line[1], line[2].strip()
        if fence:
            if mark.startswith(fence) and not rest:
                fence = ""
        elif mark[0] != "#":
            fence = mark
        elif title := _without_closing_marks(rest):
            yield line.start(), len(mark), title[:_MAX_TITLE]


def split(text: str) -> Iterator[Section]:
    """Cuts at headings, then between paragraphs, lines, sentences or words, in that order."""
    path: dict[int, str] = {}
    start = body = 0
    for offset, level, title in headings(text):
        # A heading with only a subheading under it says too little to stand alone.
        if text[body:offset].strip() or level <= max(path, default=0):
            yield from _pieces(text, start, offset, " > ".join(path.values()))
            start = offset
        path = {above: name for above, name in path.items() if above < level} | {level: title}
        body = text.find("\n", offset)
    yield from _pieces(text, start, len(text), " > ".join(path.values()))


def _without_closing_marks(title: str) -> str:
    bare = title.rstrip("#")
    return title if bare[-1:].strip() else bare.rstrip()  # "C#" keeps its own


def _pieces(text: str, start: int, end: int, heading: str) -> Iterator[Section]:
    while start < end:
        stop = _reach(text, start, min(end, start + _MAX_LETTERS))
        if stop < end:
            # Near the end it aims for the middle, so as not to leave a scrap.
            room = min(stop - start, (end - start) * 2 // 3)
            stop = _last_break(text, start + room // 2, start + room)
        if not text[start:stop].isspace():
            yield Section(start, stop, heading)
        start = stop


def _reach(text: str, start: int, end: int) -> int:
    """How far a section may go, which is less where characters are wide."""
    limit = start + _MAX_LETTERS
    for run in _WIDE_RUN.finditer(text, start, end):
        if run.start() >= limit:
            break
        fitting = min(len(run[0]), (limit - run.start()) // _LETTERS_A_WIDE_CHAR)
        limit -= fitting * (_LETTERS_A_WIDE_CHAR - 1)
    return min(limit, end)


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _UP_TO_LAST_BREAK:
        if found := pattern.match(text, earliest, latest):
            return found.end()
    return latest
