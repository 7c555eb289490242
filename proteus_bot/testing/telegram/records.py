"""What the simulator keeps and tests read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Method = Callable[[Json], Any]

QUERY_IS_TOO_OLD = "query is too old and response timeout expired or query ID is invalid"


class Refusal(Exception):
    """The Bot API's answer to a call that fails."""

    def __init__(self, code: int, description: str, **parameters: int) -> None:
        super().__init__(description)
        self.code = code
        self.description = description
        self.parameters = parameters


def bad_request(reason: str, **parameters: int) -> Refusal:
    return Refusal(400, f"Bad Request: {reason}", **parameters)


def too_many_requests(seconds: int) -> Refusal:
    return Refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def present(**fields: Any) -> Json:
    """The fields that have a value: Telegram leaves out the rest."""
    return {name: value for name, value in fields.items() if value}


@dataclass(slots=True)
class Call:
    """A request from the bot. `status` is None until it is answered."""

    method: str
    params: Json
    at: float
    status: int | None = None
    description: str = ""


@dataclass(frozen=True, slots=True)
class User:
    id: int
    name: str
    username: str | None = None
    language_code: str | None = None
    is_bot: bool = False
    phone_number: str | None = None  # the bot learns it only from a shared contact

    def to_json(self) -> Json:
        optional = present(username=self.username, language_code=self.language_code)
        return {"id": self.id, "is_bot": self.is_bot, "first_name": self.name, **optional}


@dataclass(frozen=True, slots=True)
class File:
    """An attachment. `kind` is its field in a message, such as "photo" or "document"."""

    kind: str
    data: bytes = field(repr=False)
    name: str | None = None
    mime_type: str | None = None
    size: int = 0
    id: str = ""
    duration: int = 1

    def to_json(self) -> Json:
        return {"file_id": self.id, "file_unique_id": f"unique-{self.id}", "file_size": self.size}


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    data: str | None = None
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """One frame of a streamed answer."""

    id: int
    text: str
    entities: list[Json]
    can_stop: bool
    at: float


@dataclass(slots=True, eq=False)
class ChatMessage:
    """A message as it stands now: an edit changes it in place.

    `text` is the caption if there is a file. `params` holds the bot's latest send or edit, and
    `fields` the rest of the message's Bot API form.
    """

    id: int
    sender: User
    text: str
    entities: list[Json] = field(default_factory=list)
    keyboard: list[list[Json]] = field(default_factory=list)
    file: File | None = None
    thread_id: int | None = None
    reply_to: "ChatMessage | None" = field(default=None, repr=False)
    edits: int = 0
    deleted: bool = False
    pinned: bool = False
    reaction: str | None = None  # the bot's
    params: Json = field(default_factory=dict, repr=False)
    fields: Json = field(default_factory=dict, repr=False)

    @property
    def rows(self) -> list[list[Button]]:
        return [
            [
                Button(button["text"], button.get("callback_data"), button.get("url"))
                for button in row
            ]
            for row in self.keyboard
        ]

    @property
    def buttons(self) -> list[Button]:
        return [button for row in self.rows for button in row]

    @property
    def invoice(self) -> Json | None:
        """Its `title`, `description`, `currency` and `total_amount`, if it is an invoice."""
        return self.fields.get("invoice")

    def to_json(self, *, with_reply: bool = True) -> Json:
        message = {"message_id": self.id, "from": self.sender.to_json()}
        if self.file:
            message |= present(caption=self.text, caption_entities=self.entities)
        else:
            message |= present(text=self.text, entities=self.entities)
        if self.keyboard:
            message["reply_markup"] = {"inline_keyboard": self.keyboard}
        message |= self.fields
        if not with_reply:
            message.pop("reply_to_message", None)
        elif self.reply_to:
            message["reply_to_message"] = self.reply_to.to_json(with_reply=False)
        return message

    def __str__(self) -> str:
        notes = [f"[{button.label}]" for button in self.buttons]
        if self.file:
            notes.append(f"<{self.file.name or self.file.kind}>")
        if self.invoice:
            notes.append(f"<invoice: {self.invoice['title']}>")
        notes += (f"<{kind}>" for kind in ("contact", "location", "dice") if kind in self.fields)
        if self.deleted:
            notes.append("(deleted)")
        return " ".join([f"{self.sender.name}: {self.text!r}", *notes])
