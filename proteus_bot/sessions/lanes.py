"""What the engine is given to run: lanes, each with the processor of its sessions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Item, Release


class Processor(ABC):
    """Does the work of one lane's sessions."""

    @abstractmethod
    async def process(self, session: HeldSession) -> Release:
        """Does some of the session's work. What it leaves staged is committed with the release."""

    async def give_up(self, session: HeldSession, reason: str) -> None:
        """Ends the work that keeps failing, and tells whoever waits for it."""
        self.set_aside(session, session.items[:1], reason)

    def set_aside(self, session: HeldSession, items: Sequence[Item], reason: str) -> None:
        """Moves items out of the mailbox, to where an operator can replay them."""
        session.consume(items)
        session.stage(*(record_for(session, item, reason) for item in items))


@dataclass(frozen=True)
class Lane:
    """One kind of session. Each has its own `limit`, so a press never waits for a turn."""

    processor: Processor
    limit: int = 1024
    """Sessions that one process holds at a time."""
    standing: Sequence[str] = ()
    """Sessions that must always exist. Each holds one empty item, which is never consumed."""
    is_endless: bool = False
    """Its processor never returns, so it earns no strikes and is not waited for at a stop."""
    slots: int = 0
    """Besides those, the sessions that may be at slow work. See `HeldSession.take_slot`."""


class LaneObserver:
    """Hears what the engine measures. This one drops it all."""

    def waited(self, lane: str, seconds: float) -> None: ...

    def set_aside(self, lane: str) -> None: ...
