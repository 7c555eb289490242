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
_SEQUEL = "sequel"  # a topic of its own, since an older replica would take it for a stop


class Stopped(Exception):
    """A person has stopped the turn."""


class Continued(Exception):
    """More of the turn's question has come, such as the forward that it was a comment on."""


@dataclass(frozen=True, slots=True)
class Stop:
    """An order to stop one turn: by its `number` from a button, or by a later `command`."""

    session: str
    number: int | None = None
    command: Origin | None = None
    at: float | None = None
    continues: float | None = None
    """Then `command` is a sequel to its sender's message, if that came since this time."""

    def interrupts(self, turn: LiveTurn) -> bool:
        if self.continues is not None and not (
            self.command
            and self.command.user.id == turn.origin.user.id
            and turn.can_restart(self.continues)
        ):
            return False
        return self.hits(turn.origin, turn.number)

    def error(self) -> Exception:
        return Stopped() if self.continues is None else Continued()

    def hits(self, origin: Origin, number: int | None) -> bool:
        if self.session != session_of(origin.chat):
            return False
        if self.command is None:
            return self.number == number
        may_stop = self.command.user.id == origin.user.id or self.command.user.is_owner
        return may_stop and origin.message_id < self.command.message_id

    def signal(self) -> Signal:
        return Signal(_TOPIC if self.continues is None else _SEQUEL, _STOP.encode(self))


_STOP: Codec[Stop] = Codec(Stop)


@dataclass(slots=True)
class _Running:
    turn: LiveTurn
    scope: asyncio.Timeout
    stop: Stop | None = None


class Stops:
    """The turns under way in this process, and the stops that may hit them."""

    def __init__(self, store: SessionStore) -> None:
        self._running: dict[str, _Running] = {}
        self._recent: deque[Stop] = deque(maxlen=32)  # a stop can overtake its turn's claim
        store.on_signal(self._receive)

    @asynccontextmanager
    async def stoppable(self, turn: LiveTurn, since: float) -> AsyncIterator[None]:
        """Cancels the body and raises `Stopped`, if a stop hits the turn.

        `since` is when its cause arrived. An edit or a verdict starts a turn for an old message,
        which a `/stop` from before must not hit.
        """
        later = (stop for stop in self._recent if stop.at is None or stop.at > since)
        if stop := next((stop for stop in later if stop.interrupts(turn)), None):
            self._recent.remove(stop)
            raise stop.error()
        session = session_of(turn.origin.chat)
        try:
            async with asyncio.timeout(None) as scope:
                self._running[session] = running = _Running(turn, scope)
                yield
        except TimeoutError:
            if running.stop:
                raise running.stop.error() from None
            raise
        finally:
            if self._running.get(session) is running:
                del self._running[session]

    def _receive(self, signal: Signal) -> None:
        if signal.topic not in (_TOPIC, _SEQUEL):
            return
        stop = _STOP.decode(signal.body)
        if stop.session not in self._running:
            self._recent.append(stop)
            return
        running = self._running[stop.session]
        if stop.interrupts(running.turn) and not running.stop:
            running.stop = stop
            running.scope.reschedule(0)
