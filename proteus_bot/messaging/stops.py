"""Stopping a turn under way, on whichever replica runs it, and never a later one."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from proteus_bot.messaging.channel import LiveTurn
from proteus_bot.messaging.entries import Origin, session_of
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import SessionStore, Signal

_TOPIC = "stop"


class Stopped(Exception):
    """A person has stopped the turn."""


@dataclass(frozen=True, slots=True)
class Stop:
    """An order to stop one turn: by its `number` from a button, or by a later `command`."""

    session: str
    number: int | None = None
    command: Origin | None = None
    at: float | None = None

    def hits(self, origin: Origin, number: int | None) -> bool:
        if self.session != session_of(origin.chat):
            return False
        if self.command is None:
            return self.number == number
        may_stop = self.command.user.id == origin.user.id or self.command.user.is_owner
        return may_stop and origin.message_id < self.command.message_id

    def signal(self) -> Signal:
        return Signal(_TOPIC, _STOP.encode(self))


_STOP: Codec[Stop] = Codec(Stop)


class Stops:
    """The turns under way in this process, and the stops that may hit them."""

    def __init__(self, store: SessionStore) -> None:
        self._running: dict[str, tuple[LiveTurn, asyncio.Timeout]] = {}
        self._recent: deque[Stop] = deque(maxlen=32)  # a stop can overtake its turn's claim
        store.on_signal(self._receive)

    @asynccontextmanager
    async def stoppable(self, turn: LiveTurn, since: float) -> AsyncIterator[None]:
        """Cancels the body and raises `Stopped`, if a stop hits the turn.

        `since` is when its cause arrived. An edit or a verdict starts a turn for an old message,
        which a `/stop` from before must not hit.
        """
        later = (stop for stop in self._recent if stop.at is None or stop.at > since)
        if any(stop.hits(turn.origin, turn.number) for stop in later):
            raise Stopped
        session = session_of(turn.origin.chat)
        try:
            async with asyncio.timeout(None) as scope:
                self._running[session] = turn, scope
                yield
        except TimeoutError:
            if scope.expired():
                raise Stopped from None
            raise
        finally:
            if self._running.get(session) == (turn, scope):
                del self._running[session]

    def _receive(self, signal: Signal) -> None:
        if signal.topic != _TOPIC:
            return
        stop = _STOP.decode(signal.body)
        if stop.session not in self._running:
            self._recent.append(stop)
            return
        turn, scope = self._running[stop.session]
        if stop.hits(turn.origin, turn.number) and not scope.expired():
            scope.reschedule(0)
