"""What a conversation's mailbox can hold. Channels turn what they receive into these."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from proteus_bot.agent import Chat, User
from proteus_bot.llm import Message
from proteus_bot.runtime.codec import Codec
from proteus_bot.store import Post

LANE = "chat"


@dataclass(frozen=True, slots=True)
class Receipt:
    """Names a caller who waits for the outcome, on whichever replica."""

    id: str
    streams: bool = False


@dataclass(frozen=True, slots=True)
class Origin:
    """Who wrote, and where the answer goes."""

    user: User
    chat: Chat
    message_id: int = 0
    """Rises within a chat."""
    receipt: Receipt | None = None


@dataclass(frozen=True, slots=True)
class Attachment:
    ref: str
    name: str
    mime_type: str
    size: int = 0
    is_speech: bool = False


@dataclass(frozen=True, slots=True)
class Incoming:
    origin: Origin
    text: str
    sent_at: float
    attachments: tuple[Attachment, ...] = ()
    settle: float = 0.0
    """More of the same may follow within this many seconds: an album, or a split paste."""
    is_addressed: bool = True
    """If not, it is read only together with a message that is."""
    kind: Literal["message"] = "message"


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call of one of the bot's handlers: a command, a button or another update."""

    origin: Origin
    handler: str
    argument: str | dict[str, Any]
    kind: Literal["invocation"] = "invocation"

    @property
    def is_update(self) -> bool:
        return self.handler.startswith("update:")


@dataclass(frozen=True, slots=True)
class Control:
    """`erase` is the silent form of `forget`, sent to the chat's other topics."""

    origin: Origin
    action: Literal["new", "stop", "forget", "erase"]
    kind: Literal["control"] = "control"


Ruling = Literal["approved", "denied", "expired", "withdrawn"]


@dataclass(frozen=True, slots=True)
class Verdict:
    approval: str
    ruling: Ruling
    by: User | None = None
    caller: Origin | None = None
    """Whoever decided it with a receipt, and waits for what comes of it."""
    kind: Literal["verdict"] = "verdict"

    @property
    def receipt(self) -> Receipt | None:
        return self.caller.receipt if self.caller else None


@dataclass(frozen=True, slots=True)
class Recollection:
    """Whole turns that happened elsewhere, such as a goal's report, to add to the history."""

    turns: list[list[Message]] = field(default_factory=list)
    come_first: bool = False
    kind: Literal["recollection"] = "recollection"


@dataclass(frozen=True, slots=True)
class Moved:
    """The chat has a new id."""

    old: Chat
    new: Chat
    kind: Literal["moved"] = "moved"


Entry = Incoming | Invocation | Control | Verdict | Recollection | Moved
ENTRY: Codec[Entry] = Codec(Annotated[Entry, Field(discriminator="kind")])


def session_of(chat: Chat) -> str:
    return f"{LANE}:{chat.key}" if chat.topic is None else f"{LANE}:{chat.key}:{chat.topic}"


def channel_of(session: str) -> str:
    return session.split(":", 2)[1]


def post_to(chat: Chat, entry: Entry, dedupe: str | None = None, cap: int | None = None) -> Post:
    sender = str(entry.origin.user.id) if cap is not None and hasattr(entry, "origin") else ""
    return Post(session_of(chat), ENTRY.encode(entry), dedupe, sender, cap)
