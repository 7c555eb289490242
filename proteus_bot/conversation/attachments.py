"""Decides how a file enters a prompt: as itself, as its text, or as excerpts from the shelf."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from proteus_bot.documents import excerpts
from proteus_bot.documents.files import Files, Unreadable
from proteus_bot.documents.loading import REQUEST_BYTES, Shown, bytes_in
from proteus_bot.documents.reading import Document, Picture
from proteus_bot.documents.shelf import Part, Shelf, id_for
from proteus_bot.llm import Media, Message
from proteus_bot.llm.messages import CHARS_A_TOKEN, text_tokens
from proteus_bot.messaging.entries import SentFile

_EXCERPT_TOKENS = 2000
_SCANNED_PAGES = 10
_FIRST_ONLY = "[File {} has more pages or frames, and you see only the first. Say so.]"
_TEXT_ONLY = "[File {} also holds pictures, which you cannot see. Say so if they may matter.]"
_PICTURE_TOKENS = Media("").tokens

Shelve = Callable[[Sequence[Part]], Awaitable[set[str]]]
"""Stores parts, and gives the ids of those that fit."""
IsAbove = Callable[[str], bool]
"""Whether the history has that text already."""


@dataclass(frozen=True, slots=True)
class Attachments:
    """Its methods raise `Unreadable`. `room` is in tokens, for all but a picture."""

    files: Files
    shelve: Shelve

    async def show(
        self,
        channel: str,
        file: SentFile,
        beside: Sequence[Media],
        room: float,
        is_above: IsAbove,
    ) -> Shown:
        media = Media(file.mime_type, ref=f"{channel}:{file.ref}", name=file.name, size=file.size)
        spare_bytes = REQUEST_BYTES - bytes_in(beside)
        if file.is_photo:
            shown = Shown(media=[await self.files.photo(media)])
        else:
            shown = await self._show(media, room, spare_bytes, is_above)
        if beside and bytes_in(shown.media) > spare_bytes:
            raise Unreadable(lambda texts: texts.files_too_large, megabytes=REQUEST_BYTES >> 20)
        return shown

    async def unfold(self, pdf: Media) -> Shown:
        """For a host that takes no PDFs. It needs no more room than the PDF did."""
        return await self._show(pdf, pdf.tokens, 0, lambda text: False)

    async def restore(self, shelf: Shelf, part_id: str) -> Shown:
        """What a stub stands for, for a model that cannot call a tool to read it."""
        if (label := await shelf.label(part_id)) is None:
            return Shown()
        if label.file:
            return Shown(media=[label.file])
        text = ""
        while more := len(text) < label.chars and await shelf.read(label, len(text)):
            text += more
        return Shown(bulk=excerpts.whole_file(label.title, text), title=label.title)

    async def _show(self, file: Media, room: float, spare_bytes: int, is_above: IsAbove) -> Shown:
        async with self.files.open(file) as (file, document):
            if isinstance(document, Picture):
                note = _FIRST_ONLY.format(excerpts.quoted(file.name)) if document.has_more else ""
                return Shown(note, media=[file])
            part = _part_for(file, document)
            if file.pages and file.tokens <= room and file.size <= spare_bytes:
                await self.shelve([part])  # to be searched, once the PDF has left the prompt
                return Shown(media=[file])
            scanned = document.scanned[:_SCANNED_PAGES]
            scanned = scanned[: int(room * 0.8 // _PICTURE_TOKENS)]
            room -= len(scanned) * _PICTURE_TOKENS
            fits = len(part.text) <= room * CHARS_A_TOKEN and text_tokens(part.text) <= room
            if fits and len(scanned) == len(document.scanned):
                shown = Shown(bulk=excerpts.whole_file(part.title, part.text), title=part.title)
            else:
                shown = await self._excerpts(part, document, min(room / 2, _EXCERPT_TOKENS))
            if document.omits_pictures:
                shown = replace(
                    shown, text=f"{shown.text}\n{_TEXT_ONLY.format(part.title)}".lstrip()
                )
            written = shown.added_to(Message("user")).text  # excerpts alone do not tell files apart
            if not scanned and is_above(written) and await self.shelve([part]):  # as in a reply
                what = f"File {part.title} was shown above, and"
                return Shown(excerpts.stub(what, part.id), is_stub=True)
        if not scanned:
            return shown
        note = f"[Pictures of these pages of {part.title} are attached: {list(scanned)}]"
        pictures = [await self.files.page(file, number) for number in scanned]
        return replace(shown, text=f"{shown.text}\n{note}".lstrip(), media=pictures)

    async def _excerpts(self, part: Part, document: Document, tokens: float) -> Shown:
        if not await self.shelve([part]):
            raise Unreadable(lambda texts: texts.file_too_long, name=part.title)
        pages = f"{len(document.pages)} pages and " if document.is_paged else ""
        what = f"File {part.title}, of {pages}{len(part.text)} characters,"
        bulk = await asyncio.to_thread(excerpts.outline_and_beginning, part.text, tokens)
        return Shown(excerpts.stub(what, part.id), bulk=bulk, is_stub=True)


def _part_for(file: Media, document: Document) -> Part:
    title, text = excerpts.quoted(file.name), excerpts.text_of(document)
    return Part(id_for(file.ref or ""), "file", title, text, file if file.pages else None)
