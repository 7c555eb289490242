"""A conversation's shelf: what has left its prompt, or was too long to enter it.

Each part has a label, and its text in compressed chunks. All are among the chat's records, and a
chat's topics share one quota. Only the holder of the conversation changes its shelf.
"""

import asyncio
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal

from proteus_bot.chat import Chat
from proteus_bot.llm import Media
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Put, SessionStore, Writes

Kind = Literal["file", "result", "turns"]

CHUNK_CHARS = 250_000
READ_CHARS = 12_000
"""A chunk also holds this much of the next, so that no read needs two."""
MAX_PARTS = 2000
_LARGEST_SHARE = 0.75  # so that no one file can push out all of the old turns
_LABELS, _TEXTS = "shelf/label/", "shelf/text/"


def id_for(content: str) -> str:
    """The same for the same, so that work which is done again adds nothing."""
    return blake2b(content.encode(errors="replace"), digest_size=5).hexdigest()


@dataclass(frozen=True, slots=True)
class Part:
    """One thing for the shelf. A picture has no text. It and a PDF can be fetched as `file`."""

    id: str
    kind: Kind
    title: str
    text: str = field(default="", repr=False)
    file: Media | None = None


@dataclass(frozen=True, slots=True)
class Label:
    """What is known of a stored part without reading it."""

    id: str
    kind: Kind
    title: str
    at: float
    chars: int
    size: int
    file: Media | None = None

    @property
    def chunks(self) -> range:
        return range(-(-self.chars // CHUNK_CHARS))


_LABEL: Codec[Label] = Codec(Label, sparse=True)


@dataclass(frozen=True)
class Shelves(ChatKeeper):
    """All of a bot's. A part lasts `seconds`, and a chat's parts take up to `quota` bytes."""

    store: SessionStore
    seconds: float
    quota: int

    def of(self, chat: Chat) -> "Shelf":
        return Shelf(self, chat)

    async def move(self, old: Chat, new: Chat) -> Writes:
        """A copy. The old conversation empties its own as it hands over."""
        return await self.of(old).copy_to(self.of(new))


class Shelf:
    """One conversation's. Its changes are returned, for the caller to stage or write."""

    def __init__(self, shelves: Shelves, chat: Chat) -> None:
        self._shelves, self._data = shelves, ChatData(shelves.store, chat)
        self._place = f"{chat.topic or 0}/"

    async def add(self, parts: Sequence[Part]) -> tuple[Writes, set[str]]:
        """Also the ids of those that fit. To make room the oldest go, and old turns last."""
        stored, writes = await self._labels(""), Writes()
        new: dict[str, tuple[Label, list[bytes]]] = {}
        for part in parts:
            if (key := self._place + part.id) in stored and not part.text:
                continue  # the one that is there may have the file's text
            chunks = await _compressed(part.text)
            size, now = sum(map(len, chunks)), self._shelves.store.clock.now()
            if size <= self._shelves.quota * _LARGEST_SHARE:
                label = Label(part.id, part.kind, part.title, now, len(part.text), size, part.file)
                new[key] = stored[key], _ = label, chunks
        for key in _evicted(stored, set(new), self._shelves.quota):
            writes.add(*self._removal(key, stored.pop(key)))
        for key, (label, chunks) in new.items():
            if key in stored:
                writes.add(*self._puts(label, chunks))
        return writes, {part.id for part in parts if self._place + part.id in stored}

    async def labels(self) -> list[Label]:
        """The newest first."""
        return sorted((await self._labels(self._place)).values(), key=lambda label: -label.at)

    async def label(self, part_id: str) -> Label | None:
        value = await self._data.get(_LABELS + self._place + part_id)
        return _LABEL.decode(value) if value else None

    async def read(self, label: Label, start: int) -> str:
        """Up to `READ_CHARS` of its text."""
        number, start = divmod(start, CHUNK_CHARS)
        chunk = await self._data.get(_text_key(self._place + label.id, number))
        return text_in(chunk)[start : start + READ_CHARS] if chunk else ""

    async def chunks(self, labels: Sequence[Label]) -> list[tuple[Label, int, bytes]]:
        """Each with its part, and where in that it starts. `text_in` opens one."""
        places = {
            _text_key(self._place + label.id, number): (label, number * CHUNK_CHARS)
            for label in labels
            for number in label.chunks
        }
        return [(*places[key], chunk) async for key, chunk in self._data.each_of(list(places))]

    async def emptying(self) -> Writes:
        labels = await self._labels(self._place)
        return Writes.of(*(put for one in labels.items() for put in self._removal(*one)))

    async def copy_to(self, other: "Shelf") -> Writes:
        writes = Writes()
        for label in await self.labels():
            writes.add(*other._puts(label, [chunk for *_, chunk in await self.chunks([label])]))
        return writes

    async def _labels(self, place: str) -> dict[str, Label]:
        records = self._data.scan(_LABELS + place)
        return {key.removeprefix(_LABELS): _LABEL.decode(value) async for key, value in records}

    def _puts(self, label: Label, chunks: Sequence[bytes]) -> list[Put]:
        key, shelves = self._place + label.id, self._shelves
        left = max(label.at + shelves.seconds - shelves.store.clock.now(), 1)
        texts = [self._data.put(_text_key(key, n), chunk, left) for n, chunk in enumerate(chunks)]
        return [self._data.put(_LABELS + key, _LABEL.encode(label), left), *texts]

    def _removal(self, key: str, label: Label) -> list[Put]:
        keys = [_LABELS + key, *(_text_key(key, number) for number in label.chunks)]
        return [self._data.put(one, None) for one in keys]


def text_in(chunk: bytes) -> str:
    return zlib.decompress(chunk).decode()


def _text_key(key: str, number: int) -> str:
    return f"{_TEXTS}{key}/{number}"


async def _compressed(text: str) -> list[bytes]:
    def compress() -> list[bytes]:
        starts = range(0, len(text), CHUNK_CHARS)
        chunks = (text[start : start + CHUNK_CHARS + READ_CHARS] for start in starts)
        return [zlib.compress(chunk.encode(errors="replace"), 3) for chunk in chunks]

    return await asyncio.to_thread(compress) if len(text) > CHUNK_CHARS // 4 else compress()


def _evicted(labels: dict[str, Label], new: set[str], quota: int) -> list[str]:
    """The keys of the parts that must go."""
    order = sorted(labels, key=lambda k: (k in new, labels[k].kind == "turns", labels[k].at))
    size, count = sum(label.size for label in labels.values()), 0
    while size > quota or len(order) - count > MAX_PARTS:
        size -= labels[order[count]].size
        count += 1
    return order[:count]
