"""What the author holds of a broadcast."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass

from proteus_bot.backoff import backoff
from proteus_bot.features.broadcasts import records
from proteus_bot.messaging.copies import session_for
from proteus_bot.sessions.records import nudge
from proteus_bot.store import SessionStore, StoreUnavailable, Writes


@dataclass(frozen=True, slots=True)
class BroadcastCounts:
    """Chats, and not messages. The five counts after `total` add up to it."""

    total: int
    sent: int
    blocked: int
    """The bot is blocked or was removed, or there is no such chat."""
    failed: int
    """The message was refused for good."""
    skipped: int
    """Left out by a cancel or a `/forget`, or as a group's second id."""
    waiting: int
    is_done: bool
    is_cancelled: bool
    error: str | None
    """The reason for the latest failure."""


class Broadcast:
    """A handle on a stored broadcast. It works on any replica, whenever its bot is running."""

    def __init__(self, key: str, broadcast: str, store: Callable[[], SessionStore]) -> None:
        self.key, self._id, self._store = key, broadcast, store

    def __repr__(self) -> str:
        return f"Broadcast(key={self.key!r})"

    async def counts(self) -> BroadcastCounts:
        """As they stand now. Raises `LookupError` a year after the end."""
        tally, content = await records.read(self._store(), self._id)
        if tally is None or tally.id != self._id:
            raise LookupError(f"The broadcast {self.key!r} is no longer in the store.")
        rest = tally.total - tally.sent - tally.blocked - tally.failed
        skipped = rest if tally.is_done else tally.skipped
        return BroadcastCounts(
            total=tally.total,
            sent=tally.sent,
            blocked=tally.blocked,
            failed=tally.failed,
            skipped=skipped,
            waiting=rest - skipped,
            is_done=tally.is_done,
            is_cancelled=tally.is_cancelled or not (content or tally.is_done),
            error=tally.error,
        )

    async def wait(self) -> BroadcastCounts:
        """Until no chat is waiting, through any outage. Giving up on this cancels nothing."""
        looks = itertools.count(1)
        while True:
            with contextlib.suppress(StoreUnavailable):
                if (counts := await self.counts()).is_done:
                    return counts
            await asyncio.sleep(backoff(next(looks), first=0.01, longest=0.5))

    async def cancel(self) -> None:
        """Once this returns, no further chat is begun. One that has some parts gets the rest."""
        await self._store().write(
            Writes.of(records.closing(self._id), nudge(session_for(self._id)))
        )
