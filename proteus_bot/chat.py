"""Who is talking, where, and what a message can carry. Every layer shares these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

TELEGRAM = "telegram"


@dataclass(frozen=True, slots=True)
class User:
    """Whoever asks. Telegram's ids are numbers, and all others are text, such as `http:SESSION`."""

    id: int | str
    name: str = ""
    username: str | None = None
    language: str | None = None
    is_owner: bool = False
    is_anonymous: bool = False
    """Writes as a group or a channel, so the person is unknown."""


@dataclass(frozen=True, slots=True)
class Chat:
    """A place to talk in: a chat of one channel, and the topic within it if it has topics."""

    id: int | str
    topic: int | None = None
    channel: str = TELEGRAM
    is_group: bool = False
    subscriber: int | None = None
    """In a Telegram channel's direct messages, whose they are. Each is a private chat to us."""
    thread: tuple[int, ...] = field(default=(), compare=False)
    """In a reply thread, such as a post's comments: the message at hand, then the thread's first.

    Only a reply to one of them lands in the thread. It is no conversation of its own.
    """

    @property
    def key(self) -> str:
        """Names the chat among all channels. Its topics and threads share it."""
        whose = "" if self.subscriber is None else f"#{self.subscriber}"
        return f"{self.channel}:{self.id}{whose}"

    def __repr__(self) -> str:
        """Stored checksums take it in, so it stays the same for the same chat."""
        whose = "" if self.subscriber is None else f", subscriber={self.subscriber}"
        place = f"id={self.id!r}, topic={self.topic}, channel={self.channel!r}"
        return f"Chat({place}, is_group={self.is_group}{whose})"


@dataclass(frozen=True, slots=True)
class Button:
    """An inline button. It opens `url`, or goes to the `@bot.button(name)` handler with `data`."""

    label: str
    name: str = ""
    data: str = ""
    url: str | None = None

    def __post_init__(self) -> None:
        if bool(self.name) == bool(self.url):
            raise ValueError(f"Give the button {self.label!r} either a handler's name or a url=.")


Buttons = Sequence[Button | dict[str, Any] | Sequence[Button | dict[str, Any]]]
"""Each item is a row. A dict is a button of any other kind, as the Bot API has it."""
Keyboard = Sequence[str | dict[str, Any] | Sequence[str | dict[str, Any]]]
"""Likewise for a reply keyboard, whose keys send their text. An empty one removes it."""


@dataclass(frozen=True, slots=True)
class File:
    """A file to send, or one that a tool returns for the model to see."""

    name: str
    data: bytes = field(repr=False)
    is_photo: bool = False


NOWHERE = Chat(0)
"""The chat of work that has none. Nothing is sent there, and nobody can be asked there."""
NOBODY = User(0)
"""The sender of an update that has none."""


def has_group_limits(chat: Chat) -> bool:
    """To Telegram, a channel's direct messages are a supergroup too."""
    return chat.is_group or chat.subscriber is not None


def as_chat(chat: Chat | int, topic: int | None = None) -> Chat:
    """A number is a Telegram chat's id."""
    return Chat(chat, topic, is_group=chat < 0) if isinstance(chat, int) else chat


def rule_behind(user: User) -> str:
    """The attention rule that a goal acts for, or "". Such a user's `name` is the objective."""
    kind, _, name = str(user.id).partition(":")
    return name if kind == "rule" else ""


def is_person(user: User) -> bool:
    """False for a job, an attention rule and `NOBODY`, which have no access to lose."""
    return user.id != NOBODY.id and not str(user.id).startswith(("job:", "rule:"))
