"""The chats that broadcasts have still to reach, in pages.

A record for each chat, listed in its `ChatData`, would make a million chats two million records.
So all pages share one scope, which an erasure searches. A page shrinks as it is handed out, and
every change to one is a compare-and-set.
"""

import asyncio
import math
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field

from pydantic_core import from_json, to_json

from proteus_bot.chat import NOWHERE, TELEGRAM, Chat, as_chat
from proteus_bot.features.broadcasts.records import is_older
from proteus_bot.messaging.entries import chat_of, session_of
from proteus_bot.sessions.records import scan_all
from proteus_bot.store import Put, SessionStore, Writes

MAX_CHATS = 1_000_000
_SCOPE = "broadcast-lists"
_PAGE_CHATS = 200
_PAGES_AT_ONCE = 50

Chats = Iterable[Chat | int] | AsyncIterable[Chat | int]
_Entry = int | str
"""A Telegram chat's id if that says it all, and otherwise the id of the chat's conversation."""


@dataclass(slots=True)
class Audience:
    """A list that has been read and checked, without its duplicates, and is not stored yet."""

    total: int = 0
    pages: list[bytes] = field(default_factory=list)
    samples: dict[str, Chat] = field(default_factory=dict)
    """One chat of each channel."""

    def writes(self, broadcast: str) -> Iterable[Writes]:
        for start in range(0, len(self.pages), _PAGES_AT_ONCE):
            pages = enumerate(self.pages[start : start + _PAGES_AT_ONCE], start)
            yield Writes.of(*(Put(_SCOPE, f"{broadcast}/{n:05}", page) for n, page in pages))


async def gather(chats: Chats) -> Audience:
    audience, position = Audience(), 0
    seen: set[_Entry] = set()
    page: list[_Entry] = []
    async for given in _each(chats):
        chat = _checked(given, position)
        if not (position := position + 1) % _PAGE_CHATS:
            await asyncio.sleep(0)  # a long list must not hold up answers
        if (entry := _entry_of(chat)) in seen:
            continue
        if len(seen) == MAX_CHATS:
            raise ValueError(
                f"Nothing was sent: a broadcast takes at most {MAX_CHATS:,} chats. "
                "Split the list, and give each part a key of its own."
            )
        seen.add(entry)
        page.append(entry)
        audience.samples.setdefault(chat.channel, chat)
        if len(page) == _PAGE_CHATS:
            audience.pages.append(to_json(page))
            page.clear()
    if page:
        audience.pages.append(to_json(page))
    audience.total = len(seen)
    return audience


async def take(store: SessionStore, broadcast: str, most: int) -> tuple[list[Chat | None], Writes]:
    """The next chats, and the change that takes them off the list. None is an erased one."""
    for key, page in await store.scan(_SCOPE, prefix=f"{broadcast}/", limit=1):
        entries = from_json(page)
        rest = to_json(entries[most:]) if entries[most:] else None
        chats = [None if entry is None else _chat_in(entry) for entry in entries[:most]]
        return chats, Writes.of(Put(_SCOPE, key, rest, expect=page))
    return [], Writes()


async def deletions(store: SessionStore, broadcast: str) -> list[Put]:
    """For some of its pages. There are none once all are gone."""
    pages = await store.scan(_SCOPE, prefix=f"{broadcast}/", limit=_PAGES_AT_ONCE)
    return [Put(_SCOPE, key, None) for key, _ in pages]


async def strike_off(
    store: SessionStore, chats: Sequence[Chat], asked_at: float = math.inf, only: str = ""
) -> Writes:
    """Takes chats, with their topics, off the lists begun before `asked_at`, or `only` off one."""
    writes, traces = Writes(), [(chat, to_json(str(chat.id))[1:-1]) for chat in chats]
    async for key, page in scan_all(store, _SCOPE, only):
        if (found := [chat for chat, trace in traces if trace in page]) and is_older(key, asked_at):
            entries = from_json(page)
            kept = [None if any(_is_of(one, chat) for chat in found) else one for one in entries]
            if kept != entries:
                writes.add(Put(_SCOPE, key, to_json(kept), expect=page))
    return writes


async def _each(chats: Chats) -> AsyncIterator[object]:
    if isinstance(chats, AsyncIterable):
        async for chat in chats:
            yield chat
    elif isinstance(chats, Iterable) and not isinstance(chats, str | bytes):
        for chat in chats:
            yield chat
    else:
        raise TypeError(f"A broadcast takes a list of chats, and not {type(chats).__name__}.")


def _checked(given: object, position: int) -> Chat:
    if isinstance(given, bool) or not isinstance(given, Chat | int):
        raise TypeError(
            f"Nothing was sent: item {position} of the chats is of type {type(given).__name__}. "
            "Each must be a Chat, or a chat's id as an int."
        )
    chat = as_chat(given)
    if chat.channel == TELEGRAM and (str(chat.id) == str(NOWHERE.id) or ":" in str(chat.id)):
        raise ValueError(
            f"Nothing was sent: item {position} of the chats is {chat.id}, which is no chat."
        )
    return chat


def _entry_of(chat: Chat) -> _Entry:
    if chat.channel == TELEGRAM and not isinstance(chat.id, int):
        chat = chat_of(session_of(chat))  # "7" and 7 are one chat
    is_plain = chat.channel == TELEGRAM and chat.topic is None and chat.subscriber is None
    return chat.id if is_plain and isinstance(chat.id, int) else session_of(chat)


def _is_of(entry: _Entry | None, chat: Chat) -> bool:
    if isinstance(entry, str):
        return chat_of(entry).key == chat.key
    return entry == chat.id and chat.key == f"{TELEGRAM}:{entry}"


def _chat_in(entry: _Entry) -> Chat:
    return as_chat(entry) if isinstance(entry, int) else chat_of(entry)
