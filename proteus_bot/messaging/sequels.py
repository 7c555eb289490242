"""A message that belongs to the one before it, as a forward does to its comment.

That one's turn has begun by then, since no ordinary message is held back. So it begins again.
"""

from dataclasses import dataclass

from proteus_bot.messaging.channel import LiveTurn
from proteus_bot.messaging.entries import Origin, session_of
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Signal

TOPIC = "sequel"


class Continued(Exception):
    """More of the turn's question has come."""


@dataclass(frozen=True, slots=True)
class Sequel:
    """It continues its sender's message, if that came since this time."""

    origin: Origin
    since: float

    @property
    def session(self) -> str:
        return session_of(self.origin.chat)

    def continues(self, turn: LiveTurn) -> bool:
        own, earlier = self.origin, turn.origin
        is_theirs = (self.session, own.user.id) == (session_of(earlier.chat), earlier.user.id)
        return is_theirs and turn.can_restart(own.message_id, self.since)

    def signal(self) -> Signal:
        return Signal(TOPIC, SEQUEL.encode(self))


SEQUEL: Codec[Sequel] = Codec(Sequel)
