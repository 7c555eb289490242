"""A chat that people have taken over from the model.

A take-over is one record among the chat's data. Every commit that holds the model's words expects
that record to be absent, so none lands after it, on any replica. What the model would have read or
said goes to the chat's session in `LANE` instead.

A `when=` filter could take new messages. It cannot reach a turn that is under way or parked, or a
goal's report, and it is not atomic with them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from proteus_bot.chat import Chat
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Incoming
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post, Put, SessionStore, Signal

LANE = "hand-off"
ROUTES = "hand-offs"
"""The scope in which a tag, a topic or a message of the staff group leads to its session."""
_KEY = _TOPIC = "take-over"


@dataclass(frozen=True, slots=True)
class Unanswered:
    """A message that was for the model, or that a flow has taken though it may be for staff."""

    message: Incoming
    taken_for: str = ""
    """The flow's question."""
    kind: Literal["unanswered"] = "unanswered"


@dataclass(frozen=True, slots=True)
class Untold:
    """The calls of a turn that has ended with no answer: each tool's name, and its result."""

    results: list[tuple[str, str]]
    kind: Literal["untold"] = "untold"


@dataclass(frozen=True, slots=True)
class Withheld:
    """What the model has written on its own, as Markdown."""

    chat: Chat
    text: str
    occasion: str
    kind: Literal["withheld"] = "withheld"


Diverted = Unanswered | Untold | Withheld
_DIVERTED: Codec[Diverted] = Codec(Diverted)


def session_for(chat: Chat) -> str:
    return f"{LANE}:{chat.key}"


async def has_hand_offs(store: SessionStore) -> bool:
    """Open or lately ended. Here, so that a bot can ask without importing the feature."""
    return bool(await store.sessions(f"{LANE}:") or await store.scan(ROUTES, limit=1))


def divert(chat: Chat, entry: Diverted) -> Post:
    return Post(session_for(chat), _DIVERTED.encode(entry))


class TakeOvers:
    """Until a feature that serves `LANE` calls `enable`, it costs nothing and finds none."""

    def __init__(self, store: SessionStore) -> None:
        self._store, self.is_enabled = store, False
        self._watchers: dict[Callable[[], None], bytes] = {}

    def enable(self) -> None:
        self.is_enabled = True
        self._store.on_signal(self._hear)

    async def of(self, chat: Chat) -> str | None:
        """The id of the take-over that the chat is under."""
        value = await ChatData(self._store, chat).get(_KEY) if self.can_be(chat) else None
        return value.decode() if value else None

    def can_be(self, chat: Chat) -> bool:
        return self.is_enabled and not chat.is_group

    def change(self, chat: Chat, old: str | None, new: str | None) -> Put:
        """Its write conflicts unless the chat is under `old`."""
        value, expected = (one.encode() if one else None for one in (new, old))
        return ChatData(self._store, chat).put(_KEY, value, expect=expected)

    def signal(self, chat: Chat) -> Signal:
        """Lossy, so it only spares a wait and a preview."""
        return Signal(_TOPIC, chat.key.encode())

    @contextmanager
    def watching(self, chat: Chat, callback: Callable[[], None]) -> Iterator[None]:
        self._watchers[callback] = chat.key.encode()
        try:
            yield
        finally:
            del self._watchers[callback]

    def _hear(self, signal: Signal) -> None:
        if signal.topic == _TOPIC:
            for callback in [one for one, key in self._watchers.items() if key == signal.body]:
                callback()
