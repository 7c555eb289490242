"""Shares a channel's send rate, over all replicas, by rank.

A live send books the next free slot. The ranks below it each queue at a gate of their own, so none
waits for another's end. They take a slot only while few are booked, so a live send never has more
than a moment of them ahead of it.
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
# How far ahead a rank may book. With equal leads, the phase of two gates would pick the winner.
_LONGEST_LEAD = {"live": math.inf, "notice": 0.35, "routine": 0.2, "bulk": 0.1, "spare": 0.5}
_QUEUED_RANKS = ("notice", "routine", "bulk")
_LEAST_SHARE = 0.1  # of the rate for each of those, however much of a higher rank is waiting


class NotYet(Exception):
    def __init__(self, until: float) -> None:
        self.until = until


async def longest_wait(store: SessionStore, channel: str, rank: Rank) -> float:
    """How long those who queue at that rank's gate now could take, at its least share."""
    return (await store.reserve(Throttle(_gate(channel, rank), 0, 0))).wait / _LEAST_SHARE


def _gate(channel: str, rank: Rank) -> str:
    return f"{channel}/{rank}"


@dataclass(slots=True)
class Bookings:
    """When a chat may send next, and for whom. It is the state of its outbox."""

    not_before: float = 0.0
    slot_at: float = 0.0
    failures: int = 0
    place: tuple[Rank, float] | None = None
    """The queue that it stands in, and when it will be at the front."""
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
            if rank in _QUEUED_RANKS:
                await self._queue(rank)
            patience = 0 if is_preview else _LONGEST_LEAD[rank]
            slot = await self.store.reserve(own, self._shared(patience))
            if not slot.granted and rank in _QUEUED_RANKS:
                gap = self.pace.overall / _LEAST_SHARE
                share = Throttle(f"{self.chat.channel}/{rank}/share", gap, 0)
                slot = await self.store.reserve(own, share, self._shared(math.inf))
            if slot.granted:
                booked.slot_at, booked.owes_gap = now() + slot.wait, not gaps
            elif is_preview or rank == "spare" or slot.wait > _LONGEST_SLEEP:
                raise NotYet(now() + slot.wait)
            else:
                await asyncio.sleep(slot.wait)
        await self._sleep_until(booked.slot_at)
        booked.slot_at, booked.place = 0.0, None

    def _shared(self, patience: float) -> Throttle:
        return Throttle(self.chat.channel, self.pace.overall, patience)

    async def _queue(self, rank: Rank) -> None:
        if not (self.booked.place and self.booked.place[0] == rank):
            gate = Throttle(_gate(self.chat.channel, rank), self.pace.overall, math.inf)
            wait = (await self.store.reserve(gate)).wait
            self.booked.place = rank, self.session.now() + wait
        await self._sleep_until(self.booked.place[1])
        self.booked.place = None

    async def _sleep_until(self, moment: float) -> None:
        if (wait := moment - self.session.now()) > _LONGEST_SLEEP:
            raise NotYet(moment - _HEAD_START)
        if wait > 0:
            await asyncio.sleep(wait)
