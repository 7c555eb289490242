"""What a conversation's mailbox can hold. Channels turn what they receive into these."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from proteus_bot.chat import TELEGRAM, Chat, User, as_chat
from proteus_bot.llm import Message
from proteus_bot.messaging import format1
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post

LANE = "chat"
QUERY_LANE = "query"

ControlAction = Literal["new", "stop", "forget"]
WaitEnding = Literal["answered", "expired", "withdrawn"]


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
    """The channel's number for the message. A later one in the chat has a higher one."""
    receipt: Receipt | None = None


@dataclass(frozen=True, slots=True)
class SentFile:
    """A file that came with a message. The channel fetches it by `ref`."""

    ref: str
    name: str
    mime_type: str
    size: int = 0
    is_speech: bool = False
    seconds: int = 0
    is_photo: bool = False
    """The channel has made it a picture that any host takes."""
    is_optional: bool = False
    """The sender only points at it, so it is left out with no word if it cannot be taken."""


@dataclass(frozen=True, slots=True)
class Incoming:
    """A message for the model."""

    origin: Origin
    text: str
    sent_at: float
    attachments: tuple[SentFile, ...] = ()
    settle: float = 0.0
    """More of the same may follow within this many seconds: an album, or a split paste."""
    is_addressed: bool = True
    """If not, it is read only together with a message that is."""
    follows: float = 0.0
    """It belongs with its sender's message of up to this many seconds before: a forward."""
    formatted: str = ""
    """The text with its formatting as Markdown, if it has any. Guards get `text`."""
    edits: float = 0.0
    """For an edit: when the message was first sent."""
    is_live: bool = False
    """A location whose newest position the channel keeps at `location_key`."""
    answers: str | None = None
    """`FLOW:N` if it replies to that question. Empty if it can answer none: it replies to another
    of the bot's messages, or has come too late for one."""
    quotes: int = 0
    """The number of the person's message that it replies to, whose words and files it carries."""
    quotes_elsewhere: bool = False
    """It quotes a person's message in another topic or chat."""
    raw: str = ""
    """The JSON that it came as, for the author's code."""
    kind: Literal["message"] = "message"


@dataclass(frozen=True, slots=True)
class Pressed:
    """The message that has the button."""

    message_id: int
    has_text: bool
    """If not, its words are a caption."""


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call of one of the bot's handlers: a command, a button or another update."""

    origin: Origin
    handler: str
    """`command:NAME`, `button:NAME` or `update:TYPE`."""
    argument: str | dict[str, Any]
    money: Literal["paid", "refunded"] | None = None
    """Set if the update says that money has moved."""
    raw: str = ""
    """A command's message, as in `Incoming`."""
    pressed: Pressed | None = None
    is_taken: bool = False
    """A filter has taken it from the model. Like a command, it has a rate and can be stopped."""
    kind: Literal["invocation"] = "invocation"

    @property
    def is_update(self) -> bool:
        return self.handler.startswith("update:") and not self.is_taken

    @property
    def update_type(self) -> str | None:
        return update_type_of(self.handler)


@dataclass(frozen=True, slots=True)
class Control:
    """An order to the conversation itself. `erase` is `forget` as other topics get it."""

    origin: Origin
    action: ControlAction | Literal["erase"]
    erasure: str = ""
    """For `forget` and `erase`: the id of the erasure whose place in the mailbox this marks."""
    kind: Literal["control"] = "control"


@dataclass(frozen=True, slots=True)
class Wake:
    """Ends one wait of parked work. Every wait gets exactly one."""

    wait: str
    ending: WaitEnding
    value: Any = None
    """The answer, as JSON."""
    by: User | None = None
    caller: Origin | None = None
    """Whoever answered with a receipt, and waits for what comes of it."""
    kind: Literal["wake"] = "wake"

    @property
    def receipt(self) -> Receipt | None:
        return self.caller.receipt if self.caller else None


@dataclass(frozen=True, slots=True)
class AddTurns:
    """Whole turns that happened elsewhere, such as a goal's report, to add to the history."""

    turns: list[list[Message]] = field(default_factory=list)
    come_first: bool = False
    is_next: bool = False
    """The chat's own work made them, so they belong in its place, ahead of the mail that waits."""
    kind: Literal["turns"] = "turns"


@dataclass(frozen=True, slots=True)
class Moved:
    """The chat has a new id. The old one's conversation hands over, and the new one's waits."""

    old: Chat
    new: Chat
    kind: Literal["moved"] = "moved"


@dataclass(frozen=True, slots=True)
class Flushed:
    """The outbox has dealt with all that it held when this erasure asked."""

    erasure: str
    kind: Literal["flushed"] = "flushed"


@dataclass(frozen=True, slots=True)
class Asking:
    """News of a flow, for the conversation that routes its answers."""

    flow: str
    user: str
    state: Literal["asking", "refused", "resent", "closing", "working", "away", "overtaken"]
    """Its question is being sent this moment; that send has surely not arrived; it is being sent
    once more; it wants the last answers to that; it has none open; it sleeps or has ended. The last
    names no flow: staff have written below the open questions."""
    question: int = 0
    is_unprompted: bool = False
    """It is asked of a caller, and not as an outcome, so they may not have seen it."""
    takes_many: bool = False
    """It stays open after an answer, as for a list of files."""
    is_repeat: bool = False
    """It follows a try at an answer, so the person has the question in sight."""
    kind: Literal["asking"] = "asking"


Entry = Incoming | Invocation | Control | Wake | AddTurns | Moved | Flushed | Asking
ENTRY: Codec[Entry] = Codec(Annotated[Entry, Field(discriminator="kind")], upgrade=format1.entry)


def in_language(origin: Origin, language: str | None) -> Origin:
    """With None, as it is."""
    if language in (None, origin.user.language):
        return origin
    return replace(origin, user=replace(origin.user, language=language))


def update_type_of(handler: str) -> str | None:
    kind, name, *_ = handler.split(":")
    return name if kind == "update" else None


def location_key(user: User) -> str:
    return f"location/{user.id}"


def session_of(chat: Chat) -> str:
    """The id of the chat's conversation."""
    return f"{LANE}:{chat.key}" if chat.topic is None else f"{LANE}:{chat.key}:{chat.topic}"


def chat_of(session_id: str) -> Chat:
    """The chat that a session is named after. Only Telegram's have topics and subscribers."""
    _, channel, rest = session_id.split(":", 2)
    if channel != TELEGRAM:
        return Chat(rest, channel=channel)
    name, _, topic = rest.partition(":")
    name, _, subscriber = name.partition("#")
    number = int(topic) if topic else None
    if subscriber:
        return Chat(int(name), number, subscriber=int(subscriber))
    return as_chat(int(name), number) if name.lstrip("-").isdigit() else Chat(name, number)


def post_to(chat: Chat, entry: Entry, dedupe: str | None = None, cap: int | None = None) -> Post:
    sender = str(entry.origin.user.id) if cap is not None and hasattr(entry, "origin") else ""
    return Post(session_of(chat), ENTRY.encode(entry), dedupe, sender, cap)
