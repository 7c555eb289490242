"""Tells a session what became of a part that it has put in an outbox.

The report is posted by the commit that takes the part out, so there is exactly one. Such a part is
neither set aside nor passed to its chat's new id: whoever asked decides what follows.
"""

from dataclasses import dataclass
from typing import Literal

from proteus_bot.chat import Chat
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post


@dataclass(frozen=True, slots=True)
class Delivery:
    """With no `error` and no `moved_to`, it was sent."""

    token: str
    made: str = ""
    """The id of the message or the topic that it has made."""
    error: str | None = None
    moved_to: Chat | None = None
    kind: Literal["delivery"] = "delivery"


_DELIVERY: Codec[Delivery] = Codec(Delivery)


@dataclass(frozen=True, slots=True)
class ReportTo:
    """The session to tell, and what it calls the part."""

    session: str
    token: str

    def post(self, made: str = "", error: str | None = None, moved_to: Chat | None = None) -> Post:
        return Post(self.session, _DELIVERY.encode(Delivery(self.token, made, error, moved_to)))
