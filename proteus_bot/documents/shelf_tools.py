"""The tools with which a model searches and reads its conversation's shelf."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from threading import Event

from proteus_bot.agent import Context, Tool, ToolError
from proteus_bot.chat import File
from proteus_bot.documents.allowance import Allowance
from proteus_bot.documents.excerpts import PAGE, page_mark, quoted
from proteus_bot.documents.files import Files, Unreadable
from proteus_bot.documents.shelf import CHUNK_CHARS, Label, Shelf, text_in
from proteus_bot.llm import Media
from proteus_bot.llm.messages import beginning_of
from proteus_bot.messaging.channel import FileUnavailable
from proteus_bot.messaging.headers import escape_headers, when

NAMES = frozenset({"search_shelf", "read_shelf"})
SEARCHED_CHARS = 30_000_000
_MATCHES = 5
_LISTED = 30
_HEAD_CHARS = 250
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
    searched = _within_reach(labels)
    found = await _matches(query, searched, ctx.deps) if query.strip() else []
    if not labels:
        return "The shelf is empty."
    if not found:
        found = [f"Nothing matches. The newest parts:\n{_listed(labels)}"]
    if len(searched) < len(labels):
        ids = {label.id for label in searched}
        skipped = [label for label in labels if label.id not in ids]
        found.append(f"Not searched, for their size. Search each by its id:\n{_listed(skipped)}")
    return "\n\n".join(found)


async def read_shelf(
    ctx: Context[ShelfAccess], id: str, start: int = 0, page: int = 0
) -> str | list[str | File]:
    """Read or see a part that is on the shelf, from a character on. `page` shows a PDF's too."""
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


def _within_reach(labels: Sequence[Label]) -> list[Label]:
    """The quota counts compressed bytes, and so does not bound the time that a search takes."""
    kept, left = [], SEARCHED_CHARS
    for label in labels:
        if label.chars <= left:
            kept.append(label)
            left -= label.chars
    return kept


async def _matches(query: str, labels: Sequence[Label], access: ShelfAccess) -> list[str]:
    is_over = Event()
    async with access.searching.holding(sum(label.chars for label in labels)):
        chunks = await access.shelf.chunks(labels)
        try:
            return await asyncio.to_thread(_search, query, chunks, is_over)
        finally:
            is_over.set()  # a thread cannot be cancelled


def _listed(labels: Sequence[Label]) -> str:
    return "\n".join(f"[{_about(label)}]" for label in labels[:_LISTED])


def _about(label: Label) -> str:
    return f"Part {label.id}: {label.title}, kept since {when(label.at)}"


def _safe(label: Label, text: str) -> str:
    """Old turns have our own headers, and were escaped when they came."""
    return text if label.kind == "turns" else escape_headers(text)


async def _picture(files: Files, file: Media, page: int) -> File | str:
    try:
        picture = await files.load(await files.page(file, page) if page else file)
    except (Unreadable, FileUnavailable):
        return "[Its picture cannot be fetched now.]"
    return File(picture.name or "", picture.data or b"", is_photo=True)


async def _start_of(page: int, shelf: Shelf, label: Label) -> int:
    for _, start, chunk in await shelf.chunks([label]):
        if (at := (await asyncio.to_thread(text_in, chunk)).find(page_mark(page))) >= 0:
            return start + at
    raise ToolError(f"That part has no page {page}.")


def _search(query: str, chunks: Chunks, is_over: Event) -> list[str]:
    from proteus_bot.documents.search import best_matches  # both are slow to import
    from proteus_bot.documents.sections import split

    places: list[tuple[int, int, int]] = []

    def sections() -> Iterator[str]:
        for number, (_, _, chunk) in enumerate(chunks):
            if is_over.is_set():
                return
            for section in split(text := text_in(chunk)):
                if section.start < CHUNK_CHARS:
                    places.append((number, section.start, section.end))
                    yield f"{section.heading}\n{text[section.start : section.end]}"

    found = []
    firsts = {label.id: chunk for label, offset, chunk in chunks if not offset}
    for match in best_matches(query, sections(), _MATCHES):
        number, start, end = places[match]
        label, offset, chunk = chunks[number]
        text = text_in(chunk)
        pages = PAGE.findall(text, 0, start + len(page_mark(10**6)))
        where = f"start={offset + start}" + (f", page {pages[-1]}" if pages else "")
        if offset + start and label.kind != "turns" and (first := firsts.pop(label.id, None)):
            where += f". It begins {quoted(text_in(first)[:_HEAD_CHARS])}"  # a table's header, say
        found.append(f"[{_about(label)}, {where}]\n{_safe(label, text[start:end].strip())}")
    return found
