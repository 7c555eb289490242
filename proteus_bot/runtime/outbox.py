"""A chat's outgoing messages: stored first, then sent in order, with a commit after each."""

import asyncio
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from proteus_bot.agent import Chat
from proteus_bot.runtime.backoff import backoff
from proteus_bot.runtime.channel import (
    Card,
    Channel,
    ChatGone,
    ChatMoved,
    Part,
    Reply,
    TryLater,
    Undeliverable,
)
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import Moved, post_to
from proteus_bot.runtime.observer import Observer
from proteus_bot.runtime.records import DAY, chat_scope
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.store import Item, Post, Put, Release, SessionStore, Throttle

log = logging.getLogger(__name__)

LANE = "outbox"
SENT = "sent/"
"""In a chat's scope: the ids of the messages that a later part may replace."""
_LONGEST_SLEEP = 2.0  # for a longer wait the session is let go
_HEAD_START = 1.0  # it is claimed again this long before its slot
_SLOT_TOLERANCE = 0.25
_KEY_LIFETIME = 8 * DAY  # outlasts any approval


@dataclass(slots=True)
class _State:
    not_before: float = 0.0
    slot_at: float = 0.0
    failures: int = 0


_PART: Codec[Part] = Codec(Part, sparse=True)
_STATE: Codec[_State] = Codec(_State)


def post_of(part: Part, dedupe: str | None = None) -> Post:
    return Post(f"{LANE}:{part.chat.key}", _PART.encode(part), dedupe)


class Outbox(Handler):
    def __init__(
        self, store: SessionStore, channels: Mapping[str, Channel], observer: Observer
    ) -> None:
        self._store, self._channels, self._observer = store, channels, observer

    def posts(self, chat: Chat, outgoing: Reply | Card, dedupe: str | None = None) -> list[Post]:
        parts = self._channels[chat.channel].prepare(chat, outgoing)
        return [post_of(part, dedupe and f"{dedupe}:{n}") for n, part in enumerate(parts)]

    async def handle(self, hold: Hold) -> Release:
        state = _STATE.decode(hold.lease.state) if hold.lease.state else _State()
        for item in hold.items:
            if hold.staged.consume:
                await hold.commit()
            part = _PART.decode(item.body)
            try:
                if not (part.is_preview and item is not hold.items[-1]):
                    await self._send(hold, part, state)
            except _LetGo as wait:
                if not part.is_preview:
                    hold.staged.state = _STATE.encode(state)
                    return Release(wait.until, waiting=True)
            except Undeliverable as error:
                self._give_up_on(hold, item, part, error)
            except ChatGone as error:
                log.info("Dropped %d messages: %s", len(hold.items), error)
                self._observer.delivery_failed(is_final=True)
                hold.consume(hold.items)
                break
            except ChatMoved as moved:
                _forward(hold, part.chat, moved.chat)
                break
            state.failures = 0
            if item.id not in hold.staged.consume:
                hold.consume([item])
        is_barred = state.not_before > hold.now()
        hold.staged.state = _STATE.encode(state) if is_barred else b""
        return Release(state.not_before if is_barred else None)

    async def _send(self, hold: Hold, part: Part, state: _State) -> None:
        if state.not_before > hold.now():
            raise _LetGo(state.not_before)
        channel, scope, key = self._channels[part.chat.channel], chat_scope(part.chat), part.key
        [replaces] = await self._store.get(scope, SENT + key) if key else [None]
        if not part.payload and not replaces:
            return
        await self._wait_for_slot(hold, channel, part, state)
        await hold.confirm()
        try:
            sent = await channel.deliver(
                part, replaces.decode() if replaces else None, state.failures
            )
        except TryLater as error:
            state.failures += 1
            wait = backoff(state.failures) if error.seconds is None else error.seconds
            log.warning("A send failed, and the chat waits %.1f s: %s", wait, error)
            self._observer.delivery_failed(is_final=False)
            state.not_before = hold.now() + wait
            raise _LetGo(state.not_before) from None
        if key:
            hold.staged.puts.append(Put(scope, SENT + key, sent.encode() or None, _KEY_LIFETIME))

    async def _wait_for_slot(self, hold: Hold, channel: Channel, part: Part, state: _State) -> None:
        pace = channel.pace(part.chat)
        if pace is None:
            return
        # The chat's own has no patience: booking the shared one far ahead would stall everyone.
        own = Throttle(part.chat.key, pace.chat, patience=0)
        shared = Throttle(part.chat.channel, pace.overall, 0 if part.is_preview else math.inf)
        while state.slot_at < hold.now() - _SLOT_TOLERANCE:
            slot = await self._store.reserve(own, shared)
            if slot.granted:
                state.slot_at = hold.now() + slot.wait
            elif part.is_preview or slot.wait > _LONGEST_SLEEP:
                raise _LetGo(hold.now() + slot.wait)
            else:
                await asyncio.sleep(slot.wait)
        wait = state.slot_at - hold.now()
        if wait > _LONGEST_SLEEP:
            raise _LetGo(state.slot_at - _HEAD_START)
        state.slot_at = 0.0
        if wait > 0:
            await asyncio.sleep(wait)

    def _give_up_on(self, hold: Hold, item: Item, part: Part, error: Undeliverable) -> None:
        if not part.is_preview:
            log.error("A message was refused for good, and is set aside: %s", error)
            self._observer.delivery_failed(is_final=True)
            set_aside(hold, [item], str(error), part.chat)


class _LetGo(Exception):
    def __init__(self, until: float) -> None:
        self.until = until


def _forward(hold: Hold, old: Chat, new: Chat) -> None:
    hold.consume(hold.items)
    hold.staged.posts.append(post_to(old, Moved(old, new)))
    for item in hold.items:
        hold.staged.posts.append(post_of(replace(_PART.decode(item.body), chat=new)))
