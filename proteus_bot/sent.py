"""What a person has sent, as the author's code sees it."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NotRequired

from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict  # pydantic refuses that of typing before Python 3.12

FILE_NAME = re.compile(r"file-[0-9a-f]{8}")
"""What the model calls a file. It means something only in the file's own chat."""
SCHEMA_MARK = "is_attachment"

_known: ContextVar[Mapping[str, "Attachment"] | None] = ContextVar("files", default=None)
_met: ContextVar[dict[str, "Attachment"] | None] = ContextVar("met", default=None)


class Attachment:
    """A file that someone has sent. As a tool's parameter, the model names one of this chat."""

    def __init__(
        self,
        name: str,
        mime_type: str,
        size: int,
        file_id: str,
        fetch: Callable[[], Awaitable[bytes]],
    ) -> None:
        """The sender chooses `name` and `mime_type`. `file_id` is Telegram's, to send it on by."""
        self.name, self.mime_type, self.size, self.file_id = name, mime_type, size, file_id
        self._fetch = fetch

    async def read(self) -> bytes:
        """Downloads it. Raises a `ToolError` that says why it cannot."""
        return await self._fetch()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attachment) and self.file_id == other.file_id

    def __hash__(self) -> int:
        return hash(self.file_id)

    def __repr__(self) -> str:
        return f"Attachment({self.name!r}, {self.mime_type!r}, size={self.size})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            _named,
            metadata={SCHEMA_MARK: True},
            serialization=core_schema.plain_serializer_function_ser_schema(as_name),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"type": "string", "description": "The id of a file in this chat, as file-1a2b3c4d."}


class Contact(TypedDict):
    """A shared contact. It is the sender's own only if `user_id` is theirs."""

    phone_number: str
    first_name: str
    last_name: NotRequired[str]
    user_id: NotRequired[int]
    vcard: NotRequired[str]


class Location(TypedDict):
    """A shared point on the map."""

    latitude: float
    longitude: float
    horizontal_accuracy: NotRequired[float]
    live_period: NotRequired[int]
    heading: NotRequired[int]
    proximity_alert_radius: NotRequired[int]


@dataclass(frozen=True, slots=True)
class UserMessage:
    """One message. `contact`, `location` and `raw` are as in the Bot API."""

    text: str = ""
    """Or its caption, as it was written."""
    files: tuple[Attachment, ...] = ()
    contact: Contact | None = None
    location: Location | None = None
    reply_to: "UserMessage | None" = None
    raw: dict[str, Any] = field(default_factory=dict, repr=False)
    """Empty for a message that did not come from Telegram."""


def name_of_file(file: Attachment) -> str:
    return f"file-{hashlib.sha256(file.file_id.encode()).hexdigest()[:8]}"


def as_name(file: object) -> str:
    """Its form in JSON. Within `collecting`, the file is noted under that name."""
    if not isinstance(file, Attachment):
        raise TypeError(f"JSON cannot hold a {type(file).__name__}.")
    if (met := _met.get()) is not None:
        met[name_of_file(file)] = file
    return name_of_file(file)


@contextmanager
def collecting() -> Iterator[dict[str, Attachment]]:
    met: dict[str, Attachment] = {}
    token = _met.set(met)
    try:
        yield met
    finally:
        _met.reset(token)


@contextmanager
def knowing(files: Mapping[str, Attachment]) -> Iterator[None]:
    """Within it, these names pass validation as an `Attachment`, at any depth of an argument."""
    token = _known.set(files)
    try:
        yield
    finally:
        _known.reset(token)


def _named(value: object) -> Attachment:
    file = (_known.get() or {}).get(value) if isinstance(value, str) else value
    if not isinstance(file, Attachment):
        raise ValueError(
            "This chat has no file with that id. Give the id that it was shown with, which begins "
            "with file-, or ask the user to send it"
        )
    return file
