"""What is stored about a hand-off, and what its session's mailbox can hold."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from proteus_bot.chat import Chat, User
from proteus_bot.messaging.deliveries import Delivery
from proteus_bot.messaging.entries import Incoming, Origin
from proteus_bot.messaging.take_overs import Diverted, Withheld
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post

TOOL = "hand_off"
CASE_KEY = "hand-off"
"""Among the customer's chat's data."""

_TAG = re.compile(r"#h[0-9a-f]{10}\b")


def new_tag() -> str:
    """Random, so that no customer can write one, and none is used twice."""
    return f"#h{secrets.token_hex(5)}"


def tag_in(text: str) -> str | None:
    """The one that it begins with, as all that the bot writes about a hand-off does."""
    return found[0] if (found := _TAG.match(text)) else None


def has_tag(text: str) -> bool:
    """Anywhere, since the apps put a name and a date ahead of what is copied."""
    return bool(_TAG.search(text))


def topic_key(topic: Chat) -> str:
    return f"topic/{topic.id}/{topic.topic}"


def message_key(group: Chat, message_id: int | str) -> str:
    """For a copy that can carry no tag, such as a sticker. Its value is the tag."""
    return f"message/{group.id}/{message_id}"


@dataclass(frozen=True, slots=True)
class ForStaff:
    """One send that waits for its turn."""

    kind: Literal["opening", "words", "notice", "closeForumTopic", "reopenForumTopic"]
    text: str = ""
    entities: list[dict[str, Any]] = field(default_factory=list)
    copies: int = 0
    """The id of a customer's message, whose caption `text` then is."""
    tag: str = ""
    """Set for a copy that takes no caption."""
    source: Incoming | None = None
    """On the last send of a customer's message, for the model should staff never get it."""


@dataclass(frozen=True, slots=True)
class Line:
    """One message, as the model will be told of it."""

    speaker: Literal["Staff", "User"]
    text: str
    key: str = ""
    """For staff's: the key of its copy in the customer's outbox."""


@dataclass(slots=True)
class Case:
    """A chat's latest hand-off. It outlasts its end, so that the next one has the same topic."""

    tag: str
    user: User
    chat: Chat
    """With the topic that the customer last wrote in."""
    deadline: float | None = None
    """None once it has ended."""
    opening: ForStaff | None = None
    place: Chat | None = None
    """The topic, or the group that has the reply chain."""
    has_topic: bool = False
    """The place is this customer's alone."""
    root: int = 0
    """The opening's id there, once it is sent."""
    queue: list[ForStaff] = field(default_factory=list)
    sending: str = ""
    """The token of what is in the group's outbox: the queue's first, or the order for a topic."""
    sending_since: float = 0.0
    making_topic_in: Chat | None = None
    failures: int = 0
    failed_at: float = 0.0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0
    has_reply: bool = False
    withheld: list[Withheld] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Begin:
    tag: str
    user: User
    chat: Chat
    summary: str
    kind: Literal["begin"] = "begin"


@dataclass(frozen=True, slots=True)
class End:
    """The author's order."""

    tag: str
    kind: Literal["end"] = "end"


Action = Literal["say", "edit", "done", "note", "unsay"]
"""The last is an edit into what no customer may get."""


@dataclass(frozen=True, slots=True)
class FromStaff:
    """It is for the hand-off with that `tag`, or with none for whichever has its topic."""

    action: Action
    origin: Origin
    tag: str | None
    message: dict[str, Any]
    kind: Literal["staff"] = "staff"

    @property
    def album(self) -> str | None:
        return self.message.get("media_group_id")


Mail = Begin | End | FromStaff | Delivery | Diverted
MAIL: Codec[Mail] = Codec(Annotated[Mail, Field(discriminator="kind")])
CASE: Codec[Case] = Codec(Case, sparse=True)


def mail_to(session: str, mail: Mail, dedupe: str | None = None) -> Post:
    return Post(session, MAIL.encode(mail), dedupe)
