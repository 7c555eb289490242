"""Gives one claimed session to its processor, and commits whatever comes of that.

A session earns strikes when its processor raises, and when its holder dies. With too many, the item
at fault is set aside. Progress clears them, and an `Interruption`, such as an outage, earns none.
"""

import asyncio
import contextlib
from dataclasses import dataclass

from proteus_bot import logs
from proteus_bot.backoff import backoff
from proteus_bot.errors import Interruption
from proteus_bot.logs import get_logger
from proteus_bot.redaction import redact
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, LaneObserver
from proteus_bot.store import LeaseLost, Release
from proteus_bot.store.base import lane_of

log = get_logger(__name__)

_MAX_STRIKES = 6
_STRIKES_FOR_RAISING = 2  # a death counts 1, since it also hits sessions that are not at fault
_DEATHS_BEFORE_DELAY = 3  # then a random delay parts the culprit from its bystanders
_HAND_BACK_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Processing:
    """One try at a session's work, from its claim to its release."""

    lane: Lane
    session: HeldSession
    observer: LaneObserver
    follows_a_death: bool

    async def run(self) -> None:
        session = self.session
        logs.session_id.set(session.id)
        try:
            await self._process_or_strike()
        except LeaseLost:
            log.warning("Lost the lease, so the work here is dropped")
        except Interruption:
            session.discard()
            with contextlib.suppress(LeaseLost):
                await session.commit(Release(session.now() + 1, waiting=True))
        except asyncio.CancelledError:
            await self._hand_back()
            raise
        finally:
            session.is_released = True

    async def _process_or_strike(self) -> None:
        try:
            await self.session.commit(await self._process())
        except Interruption:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and _is_cancelled():
                raise
            log.exception("The session's work failed")
            reason = redact(f"{type(error).__name__}: {error}")
            await self.session.commit(await self._strike(_STRIKES_FOR_RAISING, reason))

    async def _process(self) -> Release:
        session = self.session
        if self.follows_a_death and not self.lane.is_endless:
            strikes = session.lease.strikes + 1
            release = await self._strike(1, "The process kept dying while it handled this.")
            if strikes >= _DEATHS_BEFORE_DELAY:
                return release
            await session.commit()
        release = await self.lane.processor.process(session)
        session.stage_strikes(0)
        return release

    async def _strike(self, weight: int, reason: str) -> Release:
        session = self.session
        session.discard()
        if self.lane.is_endless:
            return Release(session.now() + 1, waiting=True)
        if (strikes := session.lease.strikes + weight) < _MAX_STRIKES:
            session.stage_strikes(strikes)
            return Release(session.now() + backoff(strikes, first=0.1), waiting=True)
        log.error("Set aside after repeated failures: %s", reason)
        self.observer.set_aside(lane_of(session.id))
        try:
            await self.lane.processor.give_up(session, reason)
        except Interruption:
            raise
        except Exception:
            log.exception("Its sender could not be told")
            session.discard()
            self.lane.processor.set_aside(session, session.items[:1], reason)
        session.stage_strikes(0)
        return Release(session.now() if session.items else None)

    async def _hand_back(self) -> None:
        """If this fails, the lease simply runs out."""
        session = self.session
        if not (session.is_released or session.is_lost):
            session.discard()
            with contextlib.suppress(TimeoutError, LeaseLost):
                async with asyncio.timeout(_HAND_BACK_SECONDS):
                    await session.commit(Release(session.now()))


def _is_cancelled() -> bool:
    """False if something, such as a provider, only let out the cancellation of another task."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
