"""The queue of updates that the bot has not confirmed, and `getUpdates` on it."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from proteus_bot.testing.telegram.records import Json, Refusal
from proteus_bot.testing.telegram.waiting import Signal

_OFF_BY_DEFAULT = {"chat_member", "message_reaction", "message_reaction_count"}
_LIFETIME = 24 * 3600
_CALLBACK_LIFETIME = 150
_MAX_BATCH = 100
_MAX_TIMEOUT = 50
_OFFSET_SLACK = 10  # an offset further than this beyond the queue confirms nothing
_OTHER_POLL = (
    "terminated by other getUpdates request; make sure that only one bot instance is running"
)


@dataclass(slots=True)
class Update:
    id: int
    kind: str
    body: Json
    expires_at: float


@dataclass(slots=True)
class _Poll:
    conflict: str | None = None


class UpdateQueue:
    def __init__(self, now: Callable[[], float]) -> None:
        self.pending: OrderedDict[int, Update] = OrderedDict()
        self.next_id = 100_001
        self.allowed: list[str] = []
        self.on_push: Callable[[Update], None] | None = None
        self._now = now
        self._poll: _Poll | None = None
        self._changed = Signal()

    @property
    def is_polled(self) -> bool:
        return self._poll is not None

    def allow(self, kinds: object) -> None:
        """Take `allowed_updates`, which keeps its old value if omitted or malformed."""
        if isinstance(kinds, list):
            self.allowed = kinds

    def allows(self, kind: str) -> bool:
        return kind in self.allowed if self.allowed else kind not in _OFF_BY_DEFAULT

    def push(self, body: Json) -> None:
        kind = next((name for name in body if name != "update_id"), "")
        if not self.allows(kind):
            return
        update_id = body.get("update_id", self.next_id)
        self.next_id = max(self.next_id, update_id + 1)
        lifetime = _CALLBACK_LIFETIME if kind == "callback_query" else _LIFETIME
        update = Update(update_id, kind, {"update_id": update_id, **body}, self._now() + lifetime)
        self.pending[update_id] = update
        self._changed.notify()
        if self.on_push:
            self.on_push(update)

    def is_live(self, update: Update) -> bool:
        """Whether the update still awaits delivery. An expired one is dropped."""
        if update.expires_at < self._now():
            self.pending.pop(update.id, None)
        return update.id in self.pending

    def confirm(self, offset: int) -> None:
        if offset < 0:
            while len(self.pending) > -offset:
                self.pending.popitem(last=False)
        elif offset <= self.next_id + _OFFSET_SLACK:
            while self.pending and next(iter(self.pending)) < offset:
                self.pending.popitem(last=False)

    async def poll(self, limit: int, timeout: float) -> list[Json]:
        self.end_poll(_OTHER_POLL)
        self._poll = poll = _Poll()
        limit = min(max(limit, 1), _MAX_BATCH)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(timeout, _MAX_TIMEOUT)):
                    await self._changed.until(lambda: poll.conflict or self.pending)
        finally:
            if self._poll is poll:
                self._poll = None
        if poll.conflict:
            raise Refusal(409, f"Conflict: {poll.conflict}")
        batch = list(islice(self.pending.values(), limit))
        return [update.body for update in batch if self.is_live(update)]

    def end_poll(self, conflict: str) -> None:
        if self._poll:
            self._poll.conflict = conflict
            self._poll = None
            self._changed.notify()
