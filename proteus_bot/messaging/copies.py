"""One chat's copy of a broadcast, as its outbox sees it.

The commit that takes a copy's last part out of the outbox also reports to the broadcast's session.
So each copy is reported exactly once, whatever becomes of it.
"""

from dataclasses import dataclass
from typing import Literal

from proteus_bot.chat import Chat
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post

LANE = "broadcast"
SCOPE = "broadcasts"

Outcome = Literal["sent", "blocked", "failed", "skipped", "moved"]


@dataclass(frozen=True, slots=True)
class Report:
    """What became of one copy."""

    outcome: Outcome
    window: int
    error: str | None = None
    moved_to: Chat | None = None


REPORT: Codec[Report] = Codec(Report, sparse=True)


@dataclass(frozen=True, slots=True)
class Copy:
    """Marks a part as belonging to a broadcast."""

    broadcast: str
    window: int
    """The number of the window that it was handed out in."""
    entry: str = ""
    """Encoded, what the chat's conversation gets once the last part is sent."""
    is_first: bool = False
    is_last: bool = False

    def report(
        self, outcome: Outcome, error: str | None = None, moved_to: Chat | None = None
    ) -> Post:
        report = Report(outcome, self.window, error, moved_to)
        return Post(session_for(self.broadcast), REPORT.encode(report))


def session_for(broadcast: str) -> str:
    return f"{LANE}:{broadcast}"


def message_key(broadcast: str) -> str:
    """In `SCOPE`. A copy is begun only while this record exists, so deleting it cancels."""
    return f"message/{broadcast}"
