"""Shares a channel's send rate, over all replicas, by rank.

A live send books the next free slot. Bulk queues at a gate of its own, and takes a slot only while
few are booked, so a live send never has more than a moment of bulk ahead of it.
"""

import asyncio
import math
from dataclasses import dataclass, field, replace

from proteus_bot.chat import Chat
from proteus_bot.messaging.channel import Pace, Rank
from proteus_bot.sessions.fairness import Served
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore, Throttle

_LONGEST_SLEEP = 2.0  # for a longer wait the session is let go
_HEAD_START = 1.0  # it is claimed again this long before its slot
_SLOT_TOLERANCE = 0.25
_LONGEST_LEAD = {"live": math.inf, "bulk": 0.2, "spare": 0.5}  # how far ahead a rank may book
_BULK_SHARE = 0.1  # of the rate, however many people are waiting


class NotYet(Exception):
    def __init__(self, until: float) -> None:
        self.until = until


@dataclass(slots=True)
class Bookings:
    """When a chat may send next, and for whom. It is the state of its outbox."""

    not_before: float = 0.0
    slot_at: float = 0.0
    failures: int = 0
    bulk_at: float = 0.0
    served: Served = field(default_factory=dict)
    owes_gap: bool = False
    """The last send left no gap behind it, so the next leaves two."""


@dataclass(frozen=True, slots=True)
class Pacer:
    """For one chat's next send. Its waits raise `NotYet` if they are too long to sleep through."""

    store: SessionStore
    session: HeldSession
    chat: Chat
    pace: Pace
    booked: Bookings

    async def wait(self, rank: Rank, *, is_preview: bool, is_paired: bool) -> None:
        """If `is_paired`, the chat's next send may follow this one at once."""
        now, booked = self.session.now, self.booked
        gaps = 2 if booked.owes_gap else 0 if is_paired else 1
        # The chat's own has no patience: booking the shared one far ahead would stall everyone.
        # To Telegram, all of a channel's direct messages are one chat.
        own = Throttle(replace(self.chat, subscriber=None).key, gaps * self.pace.chat, patience=0)
        while booked.slot_at < now() - _SLOT_TOLERANCE:
            if rank == "bulk":
                await self._wait_among_bulk()
            patience = 0 if is_preview else _LONGEST_LEAD[rank]
            slot = await self.store.reserve(own, self._shared(patience))
            if not slot.granted and rank == "bulk":
                share = Throttle(f"{self.chat.channel}/share", self.pace.overall / _BULK_SHARE, 0)
                slot = await self.store.reserve(own, share, self._shared(math.inf))
            if slot.granted:
                booked.slot_at, booked.owes_gap = now() + slot.wait, not gaps
            elif is_preview or rank == "spare" or slot.wait > _LONGEST_SLEEP:
                raise NotYet(now() + slot.wait)
            else:
                await asyncio.sleep(slot.wait)
        await self._sleep_until(booked.slot_at)
        booked.slot_at = booked.bulk_at = 0.0

    def _shared(self, patience: float) -> Throttle:
        return Throttle(self.chat.channel, self.pace.overall, patience)

    async def _wait_among_bulk(self) -> None:
        if not self.booked.bulk_at:
            queue = Throttle(f"{self.chat.channel}/bulk", self.pace.overall, math.inf)
            wait = (await self.store.reserve(queue)).wait
            self.booked.bulk_at = self.session.now() + wait
        await self._sleep_until(self.booked.bulk_at)
        self.booked.bulk_at = 0.0

    async def _sleep_until(self, moment: float) -> None:
        if (wait := moment - self.session.now()) > _LONGEST_SLEEP:
            raise NotYet(moment - _HEAD_START)
        if wait > 0:
            await asyncio.sleep(wait)
