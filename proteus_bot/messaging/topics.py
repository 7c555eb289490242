"""The conversations of a chat, and the erasures that they must all take part in.

`/forget` puts a mark in each conversation's mailbox, in the write that stores the command. What is
ahead of a mark is erased, and what is behind it waits until that is done. These records steer
that, so they lie outside the scope that is erased.

A private chat's topics are listed as they are written to. A group's are found by their sessions,
since format version 1 did not list them.
"""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Control, Origin, post_to, session_of
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY, scan_all
from proteus_bot.store import Put, SessionStore, Writes
from proteus_bot.store.base import DEDUPE_SECONDS

_TOPIC = "topic/"
_ERASURE = "erasure/"
_AWAITED = "awaited/"
_HOOKS = "hooks/"
_ASKED = "erasures-asked"
_NOTED = "noted"
_NOTED_SECONDS = 3600.0

MOST_ERASURES = 20
"""Under way in one chat. Their marks are not capped like other entries."""

HooksOutcome = Literal["failing", "failed", "done"]


@dataclass(frozen=True, slots=True)
class Erasure:
    """One `/forget`, from when it is asked for until it is done."""

    id: str
    asked_at: float
    topics: dict[int, str]
    """Those that have its mark, besides the main conversation, each with its stamp of then."""


_CODEC: Codec[Erasure] = Codec(Erasure)


def is_private_topic(chat: Chat) -> bool:
    return chat.topic is not None and not chat.is_group


def erasure_id(dedupe: str) -> str:
    return hashlib.sha256(dedupe.encode()).hexdigest()[:32]


async def topics_in_use(store: SessionStore, chat: Chat) -> list[int]:
    """Those of the chat's topics that have a conversation."""
    if chat.channel != TELEGRAM:  # an HTTP session's id may have a colon of its own
        return []
    prefix = f"{session_of(replace(chat, topic=None))}:"
    return sorted(int(session.removeprefix(prefix)) for session in await store.sessions(prefix))


class Topics:
    """One chat's list of topics, and its erasures under way."""

    def __init__(self, store: SessionStore, chat: Chat) -> None:
        self._store, self._chat, self._scope = store, chat, f"topics:{chat.key}"

    def listing(self) -> Writes:
        """Goes with whatever is posted to a conversation. Its stamp differs each time, so that an
        erasure can tell a topic that was written to since."""
        if not is_private_topic(self._chat):
            return Writes()
        stamp = secrets.token_hex(4).encode()
        return Writes.of(Put(self._scope, f"{_TOPIC}{self._chat.topic}", stamp))

    def listing_for_note(self) -> Writes:
        """A note may open a topic while a `/forget` is being stored, which must then list anew."""
        if self._chat.topic is None:
            return Writes()
        stamp = Put(self._scope, _NOTED, secrets.token_hex(4).encode(), _NOTED_SECONDS)
        return Writes.of(self.listing(), stamp)

    async def listed(self, unstored: Iterable[Put] = ()) -> dict[int, str]:
        if self._chat.is_group:
            return dict.fromkeys(await topics_in_use(self._store, self._chat), "")
        # Format version 1 listed them among the chat's data.
        records = [record async for record in ChatData(self._store, self._chat).scan(_TOPIC)]
        records += [record async for record in scan_all(self._store, self._scope, _TOPIC)]
        records += [(put.key, put.value or b"") for put in unstored if put.scope == self._scope]
        return {
            int(key.removeprefix(_TOPIC)): stamp.decode()
            for key, stamp in records
            if key.startswith(_TOPIC)
        }

    async def is_listed(self) -> bool:
        return any(await self._store.get(self._scope, f"{_TOPIC}{self._chat.topic}"))

    async def erasures(self) -> list[Erasure]:
        records = scan_all(self._store, self._scope, _ERASURE)
        return [_CODEC.decode(value) async for _, value in records]

    async def erasure(self, name: str) -> Erasure | None:
        """None once it has ended."""
        [value] = await self._store.get(self._scope, _ERASURE + name)
        return _CODEC.decode(value) if value else None

    async def count_erasures(self, unstored: Iterable[Put]) -> int:
        """Those under way. One whose marks were all set aside stops counting after a day."""
        since = self._store.clock.now() - DAY
        begun = [put for put in unstored if put.scope == self._scope and _ERASURE in put.key]
        return len(begun) + sum(erasure.asked_at > since for erasure in await self.erasures())

    async def first_request(self, dedupe: str, unstored: list[Put]) -> Put | None:
        """The record that this `/forget` has come, or None if it is a redelivery."""
        name = erasure_id(dedupe)
        asked = Put(_ASKED, name, b"1", DEDUPE_SECONDS, expect=None)
        if asked in unstored or any(await self._store.get(_ASKED, name)):
            return None
        return None if await self._store.is_spent(dedupe) else asked  # as by format version 1

    async def begin_erasure(
        self, origin: Origin, name: str, unstored: list[Put], *, is_quiet: bool = False
    ) -> Writes:
        """Its record and its marks, to be written with `unstored`. A quiet one gets no answer.

        The write conflicts if a topic has had a note meanwhile.
        """
        [noted] = await self._store.get(self._scope, _NOTED)
        topics = await self.listed(unstored)
        if self._chat.topic is not None:
            topics.setdefault(self._chat.topic, "")
        erasure = Erasure(name, self._store.clock.now(), topics)
        writes = Writes.of(Put(self._scope, _ERASURE + name, _CODEC.encode(erasure)))
        unchanged = Put(self._scope, _NOTED, None, expect=noted)
        if unchanged not in unstored:
            writes.add(unchanged)
        for topic in (None, *topics):
            there = replace(self._chat, topic=topic)
            quiet = Control(replace(origin, chat=there, receipt=None), "erase", name)
            is_answered = topic == self._chat.topic and not is_quiet
            mark = Control(origin, "forget", name) if is_answered else quiet
            writes.add(post_to(there, mark), Put(self._scope, f"{_AWAITED}{name}/{topic}", b"1"))
        return writes

    def arrival(self, erasure: Erasure) -> Put:
        """Says that this conversation has reached its mark."""
        return Put(self._scope, f"{_AWAITED}{erasure.id}/{self._chat.topic}", None)

    async def absent(self, erasure: Erasure) -> list[Chat]:
        """The conversations that have not reached their marks."""
        prefix = f"{_AWAITED}{erasure.id}/"
        topics = [
            key.removeprefix(prefix) async for key, _ in scan_all(self._store, self._scope, prefix)
        ]
        return [replace(self._chat, topic=None if t == "None" else int(t)) for t in topics]

    async def have_all_arrived(self, erasure: Erasure) -> bool:
        return not await self._store.scan(self._scope, prefix=f"{_AWAITED}{erasure.id}/", limit=1)

    def hooks_record(self, erasure: str, outcome: HooksOutcome) -> Put:
        """How the author's `on_forget` hooks have fared in that erasure."""
        return Put(self._scope, _HOOKS + erasure, outcome.encode(), DAY)

    async def hooks_outcome(self, erasure: str) -> HooksOutcome | None:
        [value] = await self._store.get(self._scope, _HOOKS + erasure)
        return cast(HooksOutcome, value.decode()) if value else None

    async def end_erasure(self, erasure: Erasure) -> Writes:
        """Conflicts if another conversation ends it first, so a chat is erased once."""
        scope = self._scope
        writes = Writes.of(Put(scope, _ERASURE + erasure.id, None, expect=_CODEC.encode(erasure)))
        for topic in (None, *erasure.topics):
            writes.add(Put(scope, f"{_AWAITED}{erasure.id}/{topic}", None))
        if await self.hooks_outcome(erasure.id) == "done":  # a failure stays, for whoever asked
            writes.add(Put(scope, _HOOKS + erasure.id, None))
        stamps = await self._store.get(scope, *(f"{_TOPIC}{topic}" for topic in erasure.topics))
        for (topic, then), stamp in zip(erasure.topics.items(), stamps, strict=True):
            if stamp == then.encode():
                writes.add(Put(scope, f"{_TOPIC}{topic}", None, expect=stamp))
        return writes
