"""What is said to and by a model, in a form that belongs to no vendor and can be stored."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

_PICTURE_TOKENS = 1200
_PAGE_TOKENS = 2500  # hosts read a page both as text and as a picture

CHARS_A_TOKEN = 4
"""In ASCII. Other text has fewer."""


def text_tokens(text: str) -> int:
    """About 4 characters a token in ASCII, 1.5 in Cyrillic and 1 in Chinese."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return len(text) // CHARS_A_TOKEN + extra_bytes * 2 // 5


def beginning_of(text: str, tokens: float) -> str:
    """About that many tokens of it."""
    text = text[: max(int(tokens), 0) * CHARS_A_TOKEN]
    while (size := text_tokens(text)) > max(tokens, 0):
        text = text[: int(len(text) * tokens / size)]
    return text


@dataclass(frozen=True, slots=True)
class Media:
    """A picture or a PDF. History keeps only `ref`; `data` is filled in for each request."""

    mime_type: str
    data: bytes | None = field(default=None, repr=False)
    ref: str | None = None
    name: str | None = None
    size: int = 0
    pages: int = 0
    """Of a PDF. Like `size`, it is 0 where it is not known."""

    @property
    def tokens(self) -> int:
        return self.pages * _PAGE_TOKENS or _PICTURE_TOKENS


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None
    """What the model wrote, when that was no JSON object. `arguments` is then empty."""
    issuer: str = field(default="", compare=False, repr=False)
    """A checksum of the host and model that gave the id, and that get it back unchanged."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    is_error: bool = False
    is_unknown: bool = False
    """The call was cut off, and may or may not have taken effect."""
    part: str = ""
    """The id of all of it on the shelf, if `text` is only its beginning."""
    ran_with: str = ""
    """The arguments as JSON, if an approver changed them and the call was then cut off."""


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A host's opaque state. It goes back only to `origin`, after the same `fingerprint`."""

    origin: str
    fingerprint: str
    data: Any = field(repr=False)


@dataclass(frozen=True)
class Message:
    """A `tool` message holds the results of all the calls of the message before it."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    media: tuple[Media, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    reasoning: Reasoning | None = None
    tag: Literal["summary", "unprompted", "note"] | None = None
    """Marks a message that nobody wrote or said. Hosts are not sent it."""
    sources: tuple[tuple[str, int, int], ...] = ()
    """The name of each of a person's messages in `text`, with its start and end. Nor this.

    In a flow's news they are answers, as JSON, and each is named by its question."""
    bulk: tuple[tuple[str, int, int], ...] = ()
    """Likewise what leaves `text` after a pause: files, by their titles, and excerpts with none."""
    stubs: tuple[str, ...] = ()
    """The ids of the parts on the shelf of which `text` shows nothing but a stub."""
    has_stubs: bool = False
    """It has a stub besides those, as for a long file of which it shows excerpts."""

    @cached_property
    def tokens(self) -> int:
        """An estimate of its size in a prompt."""
        total = 5 + text_tokens(self.text) + sum(media.tokens for media in self.media)
        for call in self.tool_calls:
            total += 15 + text_tokens(str(call.arguments))
        for result in self.results:
            total += 10 + text_tokens(result.text)
        return total

    @classmethod
    def user(cls, text: str, *media: Media) -> Self:
        return cls("user", text, media)

    @classmethod
    def assistant(cls, text: str = "", *tool_calls: ToolCall) -> Self:
        return cls("assistant", text, tool_calls=tool_calls)

    @classmethod
    def tool(cls, *results: ToolResult) -> Self:
        return cls("tool", results=results)
