"""Reads files without holding up the event loop."""

from typing import Self

from proteus_bot.documents.reading.content import CannotRead, Document, Picture
from proteus_bot.documents.reading.kinds import kind_of
from proteus_bot.documents.reading.pool import Pool
from proteus_bot.documents.reading.text import read_if_plain
from proteus_bot.documents.reading.wire import Job


class Reader:
    """Turns a file into text or a picture, in child processes that it starts when it needs them.

    Its methods raise `CannotRead` and nothing else. Cancelling one stops its conversion.
    """

    def __init__(self) -> None:
        self._pool = Pool()

    async def read(self, data: bytes, name: str = "") -> Document | Picture:
        """The bytes decide the type. The name only breaks a tie."""
        kind = kind_of(data, name)
        if kind == "text" and (document := read_if_plain(data, name)):
            return document
        return await self._pool.run(Job(kind, name), data)

    async def render(self, pdf: bytes, page: int) -> Picture:
        """A picture of that page, counted from 1."""
        picture = await self._pool.run(Job("page", page=page), pdf)
        if not isinstance(picture, Picture):
            raise CannotRead("broken", "The converter gave no picture.")
        return picture

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
