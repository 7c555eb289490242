"""Gives one claimed session to its processor, and commits whatever comes of that.

A session earns strikes when its processor raises, and when its holder dies. With too many, the item
at fault is set aside. Progress clears them, and an `Interruption`, such as an outage, earns none.
The last strikes for deaths are earned only by a session that ran alone (`suspects.py`).
"""

import asyncio
import contextlib
import random
from dataclasses import dataclass, field

from proteus_bot import logs
from proteus_bot.backoff import backoff
from proteus_bot.errors import Interruption
from proteus_bot.logs import get_logger
from proteus_bot.redaction import redact
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, LaneObserver
from proteus_bot.sessions.strikes import Strikes
from proteus_bot.sessions.suspects import ALONE, Suspects
from proteus_bot.store import LeaseLost, Release
from proteus_bot.store.base import lane_of

log = get_logger(__name__)

_MOST_RAISES = 3
_MOST_DEATHS = ALONE + 2
_HAND_BACK_SECONDS = 2.0


@dataclass(slots=True)
class Processing:
    """One try at a session's work, from its claim to its release."""

    lane: Lane
    session: HeldSession
    observer: LaneObserver
    suspects: Suspects
    follows_a_death: bool
    _strikes: Strikes = field(default_factory=Strikes)
    """The session's, without the one that it takes in advance when it runs alone."""

    async def run(self) -> None:
        session = self.session
        logs.session_id.set(session.id)
        self._strikes = Strikes.of(session.lease.strikes)
        try:
            await self._process_or_strike()
        except LeaseLost:
            log.warning("Lost the lease, so the work here is dropped")
        except Interruption:
            self._discard()
            with contextlib.suppress(LeaseLost):
                await session.commit(Release(session.now() + 1, waiting=True))
        except asyncio.CancelledError:
            await self._hand_back()
            raise
        finally:
            session.is_released = True
            self.suspects.dismiss(session)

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
            await self.session.commit(await self._strike(reason))

    async def _process(self) -> Release:
        session = self.session
        if self.follows_a_death and not self.lane.is_endless:
            if self._strikes.deaths >= _MOST_DEATHS:
                return await self._give_up("The process kept dying while it handled this.")
            if self._strikes.deaths < ALONE:
                self._strikes = self._strikes.plus(deaths=1)
                await self._commit_strikes(self._strikes)
        if not self.suspects.admit(session):
            return Release(session.now() + random.uniform(0.2, 1), waiting=True)
        if self._strikes.deaths >= ALONE:  # now, since a takeover cannot tell whether it had begun
            await self._commit_strikes(self._strikes.plus(deaths=1))
        release = await self.lane.processor.process(session)
        keeps_strikes = session.is_postponed and not session.is_consuming
        session.stage_strikes(self._earned().stored if keeps_strikes else 0)
        return release

    async def _commit_strikes(self, strikes: Strikes) -> None:
        self.session.stage_strikes(strikes.stored)
        await self.session.commit()

    def _discard(self) -> None:
        self.session.discard()
        self.session.stage_strikes(self._earned().stored)

    def _earned(self) -> Strikes:
        """Without one that was taken in advance, and none if there has been progress since."""
        return min(self._strikes, Strikes.of(self.session.lease.strikes))

    async def _strike(self, reason: str) -> Release:
        session = self.session
        self._discard()
        if self.lane.is_endless:
            return Release(session.now() + 1, waiting=True)
        if (strikes := self._earned().plus(raises=1)).raises >= _MOST_RAISES:
            return await self._give_up(reason)
        session.stage_strikes(strikes.stored)
        return Release(session.now() + backoff(2 * strikes.raises, first=0.1), waiting=True)

    async def _give_up(self, reason: str) -> Release:
        session = self.session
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
            self._discard()
            with contextlib.suppress(TimeoutError, LeaseLost):
                async with asyncio.timeout(_HAND_BACK_SECONDS):
                    await session.commit(Release(session.now()))


def _is_cancelled() -> bool:
    """False if something, such as a provider, only let out the cancellation of another task."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
