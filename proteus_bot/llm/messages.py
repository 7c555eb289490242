"""What is said to and by a model, in a form that belongs to no vendor and can be stored."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self


@dataclass(frozen=True, slots=True)
class Media:
    """A picture or a PDF. History keeps only `ref`; `data` is filled in for each request."""

    mime_type: str
    data: bytes | None = field(default=None, repr=False)
    ref: str | None = None
    name: str | None = None


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None
    """What the model wrote, when that was no JSON object. `arguments` is then empty."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A host's opaque state. It goes back only to `origin`, after the same `fingerprint`."""

    origin: str
    fingerprint: str
    data: Any = field(repr=False)


@dataclass(frozen=True, slots=True)
class Message:
    """A `tool` message holds the results of all the calls of the message before it."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    media: tuple[Media, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    reasoning: Reasoning | None = None

    @classmethod
    def user(cls, text: str, *media: Media) -> Self:
        return cls("user", text, media)

    @classmethod
    def assistant(cls, text: str = "", *tool_calls: ToolCall) -> Self:
        return cls("assistant", text, tool_calls=tool_calls)

    @classmethod
    def tool(cls, *results: ToolResult) -> Self:
        return cls("tool", results=results)
