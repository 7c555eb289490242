"""The tools with which a model searches and reads its conversation's shelf."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from proteus_bot.agent import Context, Tool, ToolError
from proteus_bot.chat import File
from proteus_bot.documents.allowance import Allowance
from proteus_bot.documents.excerpts import PAGE, page_mark
from proteus_bot.documents.files import Files, Unreadable
from proteus_bot.documents.search import best_matches
from proteus_bot.documents.sections import split
from proteus_bot.documents.shelf import CHUNK_CHARS, Label, Shelf, text_in
from proteus_bot.llm import Media
from proteus_bot.llm.messages import beginning_of
from proteus_bot.messaging.channel import FileUnavailable
from proteus_bot.messaging.headers import escape_headers, when

NAMES = frozenset({"search_shelf", "read_shelf"})
_MATCHES = 5
_LISTED = 30
_READ_TOKENS = 3000

Chunks = Sequence[tuple[Label, int, bytes]]


@dataclass(frozen=True, slots=True)
class ShelfAccess:
    """The `deps` of these tools."""

    shelf: Shelf
    files: Files
    searching: Allowance


@cache
def shelf_tools() -> list[Tool]:
    return [Tool.of(f, effects=["reads"], idempotent=True) for f in (search_shelf, read_shelf)]


async def search_shelf(ctx: Context[ShelfAccess], query: str = "", id: str = "") -> str:
    """Search this chat's older messages, files and results by keywords, or one part by its id."""
    shelf = ctx.deps.shelf
    labels = [await _label(shelf, id)] if id else await shelf.labels()
    if query.strip():
        async with ctx.deps.searching.holding(sum(label.chars for label in labels)):
            if found := await asyncio.to_thread(_search, query, await shelf.chunks(labels)):
                return "\n\n".join(found)
    listed = "\n".join(f"[{_about(label)}]" for label in labels[:_LISTED])
    return f"Nothing matches. The newest parts:\n{listed}" if labels else "The shelf is empty."


async def read_shelf(
    ctx: Context[ShelfAccess], id: str, start: int = 0, page: int = 0
) -> str | list[str | File]:
    """Read or see a part that is on the shelf, from a character or a page on."""
    shelf = ctx.deps.shelf
    label = await _label(shelf, id)
    file = label.file
    if file and not (file.pages or label.chars):
        return [await _picture(ctx.deps.files, file, 0)]
    if page and label.chars:
        start = await _start_of(page, shelf, label)
    if label.chars and not 0 <= start < label.chars:
        raise ToolError(f"That part has {label.chars} characters, counted from 0.")
    text = beginning_of(await shelf.read(label, start), _READ_TOKENS)
    end = start + len(text)
    rest = f"[Goes on at start={end}, of {label.chars}]" if end < label.chars else "[End of it]"
    shown = f"[{_about(label)}]\n{_safe(label, text)}\n{rest}"
    if file and file.pages and (page or not label.chars):
        return [shown, await _picture(ctx.deps.files, file, page or 1)]
    return shown


async def _label(shelf: Shelf, part_id: str) -> Label:
    if (label := await shelf.label(part_id.strip())) is None:
        raise ToolError("There is no such part on this chat's shelf, or not any more.")
    return label


def _about(label: Label) -> str:
    return f"Part {label.id}: {label.title}, kept since {when(label.at)}"


def _safe(label: Label, text: str) -> str:
    """Old turns have our own headers, and were escaped when they came."""
    return text if label.kind == "turns" else escape_headers(text)


async def _picture(files: Files, file: Media, page: int) -> File:
    try:
        picture = await files.load(await files.page(file, page) if page else file)
    except (Unreadable, FileUnavailable):
        raise ToolError("That picture cannot be fetched now.") from None
    return File(picture.name or "", picture.data or b"", is_photo=True)


async def _start_of(page: int, shelf: Shelf, label: Label) -> int:
    for _, start, chunk in await shelf.chunks([label]):
        if (at := (await asyncio.to_thread(text_in, chunk)).find(page_mark(page))) >= 0:
            return start + at
    raise ToolError(f"That part has no page {page}.")


def _search(query: str, chunks: Chunks) -> list[str]:
    places: list[tuple[int, int, int]] = []

    def sections() -> Iterator[str]:
        for number, (_, _, chunk) in enumerate(chunks):
            for section in split(text := text_in(chunk)):
                if section.start < CHUNK_CHARS:
                    places.append((number, section.start, section.end))
                    yield f"{section.heading}\n{text[section.start : section.end]}"

    found = []
    for match in best_matches(query, sections(), _MATCHES):
        number, start, end = places[match]
        label, offset, chunk = chunks[number]
        text = text_in(chunk)
        pages = PAGE.findall(text, 0, start + len(page_mark(10**6)))
        where = f"start={offset + start}" + (f", page {pages[-1]}" if pages else "")
        found.append(f"[{_about(label)}, {where}]\n{_safe(label, text[start:end].strip())}")
    return found
