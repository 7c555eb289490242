"""Gives one claimed session to its handler, and commits whatever comes of that.

A session earns strikes when its handler raises, and when its holder dies. With too many, the item
at fault is set aside. Progress clears them, and an outage of the store earns none.
"""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from proteus_bot import logs
from proteus_bot.redaction import redact
from proteus_bot.runtime.backoff import backoff
from proteus_bot.runtime.channel import ChannelMissing
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.observer import Observer
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.store import LeaseLost, Release, StoreUnavailable
from proteus_bot.store.base import lane_of

log = logging.getLogger(__name__)

_MAX_STRIKES = 6
_STRIKES_FOR_RAISING = 2  # a death counts 1, since it also hits sessions that are not at fault
_DEATHS_BEFORE_DELAY = 3  # then a random delay parts the culprit from its bystanders
_HAND_BACK_SECONDS = 2.0


class Handler(Protocol):
    async def handle(self, hold: Hold) -> Release:
        """Does some of the session's work. What it leaves staged is committed with the release."""
        ...

    def give_up(self, hold: Hold, reason: str) -> None:
        """Sets aside what keeps failing, and tells whoever waits for it."""
        set_aside(hold, hold.items[:1], reason)


@dataclass(frozen=True)
class Lane:
    """One kind of session. Each has its own room, so a press never waits for a turn."""

    handler: Handler
    limit: int = 1024
    standing: Sequence[str] = ()
    """Sessions that must always exist. Each holds one empty item, which is never consumed."""
    is_endless: bool = False
    """Its handler never returns, so it earns no strikes and is not waited for at a stop."""


@dataclass(frozen=True, slots=True)
class Serving:
    lane: Lane
    hold: Hold
    observer: Observer
    follows_a_death: bool

    async def run(self) -> None:
        logs.session_id.set(self.hold.session)
        try:
            await self._serve()
        except LeaseLost:
            log.warning("Lost the lease, so the work here is dropped")
        except asyncio.CancelledError:
            await self._hand_back()
            raise

    async def _serve(self) -> None:
        hold = self.hold
        try:
            await hold.commit(await self._attempt())
        except LeaseLost:
            raise
        except (StoreUnavailable, ChannelMissing):
            hold.discard()
            await hold.commit(Release(hold.now() + 1, waiting=True))
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and _is_cancelled():
                raise
            log.exception("The handler failed")
            reason = redact(f"{type(error).__name__}: {error}")
            await hold.commit(self._strike(_STRIKES_FOR_RAISING, reason))

    async def _attempt(self) -> Release:
        hold = self.hold
        if self.follows_a_death and not self.lane.is_endless:
            release = self._strike(1, "The process kept dying while it handled this.")
            if hold.lease.strikes + 1 >= _DEATHS_BEFORE_DELAY:
                return release
            await hold.commit()
        release = await self.lane.handler.handle(hold)
        hold.forgive()
        return release

    def _strike(self, weight: int, reason: str) -> Release:
        hold = self.hold
        hold.discard()
        if self.lane.is_endless:
            return Release(hold.now() + 1, waiting=True)
        strikes = hold.staged.strikes = hold.lease.strikes + weight
        if strikes < _MAX_STRIKES:
            return Release(hold.now() + backoff(strikes, first=0.1), waiting=True)
        log.error("Set aside after repeated failures: %s", reason)
        self.observer.set_aside(lane_of(hold.session))
        try:
            self.lane.handler.give_up(hold, reason)
        except Exception:
            log.exception("Its sender could not be told")
            hold.discard()
            set_aside(hold, hold.items[:1], reason)
        hold.forgive()
        return Release(hold.now() if hold.items else None)

    async def _hand_back(self) -> None:
        """If this fails, the lease simply runs out."""
        hold = self.hold
        if not hold.is_released:
            hold.discard()
            with contextlib.suppress(TimeoutError, LeaseLost):
                async with asyncio.timeout(_HAND_BACK_SECONDS):
                    await hold.commit(Release(hold.now()))


def _is_cancelled() -> bool:
    """False if an author's code only let out the cancellation of some other task."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
