"""What the bot asks of a channel, and what it gives one to show."""

import io
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import with_config

from proteus_bot.agent.events import Progress
from proteus_bot.agent.state import StopReason
from proteus_bot.chat import Buttons, Chat, File, Keyboard, User
from proteus_bot.errors import Interruption
from proteus_bot.logs import get_logger
from proteus_bot.messaging.cards import Approval, Card, Press, PressOutcome
from proteus_bot.messaging.copies import Copy
from proteus_bot.messaging.deliveries import ReportTo
from proteus_bot.messaging.entries import Asking, Incoming, Origin, Pressed, Receipt, SentFile
from proteus_bot.sent import Attachment, UserMessage
from proteus_bot.tracing import Traceparent

log = get_logger(__name__)

Failure = Literal["model", "limit", "input", "internal", "closed"]


Rank = Literal["live", "notice", "routine", "bulk", "spare"]
"""Someone waits for it; nobody does; it may be one of many; it is; dropped if it must wait."""


@dataclass(frozen=True, slots=True)
class MethodCall:
    """A call of any method of the channel's service."""

    method: str
    params: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Reply:
    """Something that the bot says, before a channel has rendered it."""

    text: str
    is_markdown: bool = False
    to: Origin | None = None
    """The message that it answers. A caller who holds the receipt gets this as the outcome."""
    preview: str | None = None
    """The key of the preview whose place it takes."""
    buttons: Buttons = ()
    file: File | None = None
    pending: Sequence[Approval] = ()
    failure: Failure | None = None
    stop_reason: StopReason | None = None
    notifies: User | None = None
    """Someone who is named in a plain text, and is to be alerted to it."""
    keyboard: Keyboard | None = None
    edits: Pressed | None = None
    """The message whose place it takes."""
    key: str | None = None
    """A later reply with the same key takes the place of its last message."""
    removes_buttons: bool = False
    """It is no message, and only takes the buttons off the one at `key`."""
    asks: Asking | None = None
    """It is a flow's question."""
    call: MethodCall | None = None
    """It is no message, but this."""
    forces_reply: bool = False
    """Opens a reply to it for whoever it `notifies`."""


@with_config(ser_json_bytes="base64", val_json_bytes="base64")
@dataclass(frozen=True, slots=True)
class Part:
    """One send. The payload is the channel's own; an empty one removes the message at `key`."""

    chat: Chat
    payload: dict[str, Any]
    file: bytes | None = None
    key: str | None = None
    """Parts with the same key are one message: each replaces the one before."""
    is_preview: bool = False
    """Dropped rather than made to wait."""
    approval: str | None = None
    """For an open card: the approval to tell if it cannot be delivered."""
    rank: Rank = "live"
    asks: Asking | None = None
    """The conversation gets this just before the send, so that no earlier message is an answer."""
    is_call: bool = False
    """It is no message, so it is tried even if messages cannot reach the chat."""
    has_more: bool = False
    """The next part from its asker is of the same message, so nobody may come between."""
    traceparent: Traceparent = ""
    copy: Copy | None = None
    report_to: ReportTo | None = None


@dataclass(frozen=True, slots=True)
class Pace:
    """Seconds between sends."""

    chat: float
    overall: float


@dataclass(slots=True)
class LiveTurn:
    """A turn under way, as a preview sees it."""

    origin: Origin
    number: int
    """What a stop must quote to hit this turn and no other."""
    key: str
    post: Callable[[Part], Awaitable[None]]
    is_held: Callable[[], bool]
    text: io.StringIO = field(default_factory=io.StringIO)
    can_restart: Callable[[int, float], bool] = lambda message_id, since: False
    """Whether it has done nothing yet, and ends before that message but since that time."""
    status_of: Callable[[str], str] = str
    """The line to show while the tool of that name runs."""
    is_retry: bool = False
    """A further try in an outage. If that fails too, no message follows."""

    @property
    def receipt(self) -> Receipt | None:
        return self.origin.receipt

    def tail(self, length: int) -> str:
        self.text.seek(max(self.text.tell() - length, 0))
        return self.text.read()


class Preview(Protocol):
    """Shows a turn while it is under way."""

    def update(self, event: Progress) -> None:
        """Called for every event, after the turn's text has it. It must be quick."""

    async def close(self) -> None:
        """Afterwards nothing more is shown, so the reply comes last."""


class TryLater(Exception):
    """The send failed for now. `seconds` is how long the service asks us to wait."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Undeliverable(Exception):
    """This part is refused for good."""


class ChatGone(Exception):
    """The bot is blocked or was removed."""


class ChatMoved(Exception):
    def __init__(self, chat: Chat) -> None:
        super().__init__(chat.key)
        self.chat = chat


class FileUnavailable(Exception):
    pass


class FileTooLarge(FileUnavailable):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.limit = limit


class Channel(Protocol):
    """The way out to one kind of chat. What comes in, a channel hands to the `Inbox`."""

    needs_access_check: bool
    """False only if the channel has itself made sure of whoever writes, as by a token."""
    text_interval: float = 0
    """How long a preview can do without the newest text. Gathering that saves CPU."""

    @abstractmethod
    def prepare(self, chat: Chat, outgoing: Reply | Card) -> list[Part]:
        """Renders and splits, with no I/O. A reply may be empty, and then need no part."""

    @abstractmethod
    async def deliver(self, part: Part, replaces: str | None, failures: int) -> str:
        """Returns the message's id. Raises `TryLater`, `Undeliverable`, `ChatGone`, `ChatMoved`."""

    @abstractmethod
    def preview(self, turn: LiveTurn) -> Preview: ...

    async def acknowledge(self, press: Press, outcome: PressOutcome) -> None:
        """Tells the presser, and nobody else. Best effort."""

    def words_of(self, chat: Chat, card: Card) -> list[str]:
        """What a reply would quote of each of the card's messages."""
        return []

    def show_waiting(self, chat: Chat) -> None:
        """A sign of life, for some seconds, while a turn waits for a slot. Best effort."""
        return

    def pace(self, chat: Chat) -> Pace | None:
        return None

    async def fetch(self, ref: str, size: int = 0) -> bytes:
        raise FileUnavailable(ref)

    def message_from(
        self, raw: dict[str, Any], attach: Callable[[SentFile], Attachment]
    ) -> UserMessage:
        """For a channel that keeps a message's `raw` form."""
        return UserMessage(raw=raw)

    def without_quote(self, message: Incoming) -> Incoming:
        """With nothing of the message that it quotes."""
        return message

    async def may_have_topics(self, chat: Chat) -> bool:
        """True also if that cannot be told just now."""
        return False

    async def is_admin(self, chat: Chat, user: User) -> bool:
        return False


class ChannelMissing(Interruption):
    """The work is for a channel that this replica lacks. It waits for one that has it."""


class Channels(dict[str, Channel]):
    """This replica's channels, by name. Asking for one that it lacks raises `ChannelMissing`."""

    _has_warned = False

    def __missing__(self, name: str) -> Channel:
        if not self._has_warned:
            self._has_warned = True
            log.warning("Work for %s is left to other replicas, as it is not set up here", name)
        raise ChannelMissing(name)

    def require(self, name: str) -> None:
        """Before any work whose answer could not be given here."""
        _ = self[name]
