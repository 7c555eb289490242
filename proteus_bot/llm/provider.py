"""The two calls that every model host answers, and what goes in and comes out."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from proteus_bot.llm.messages import Message, ToolCall, text_tokens

Finish = Literal["done", "tools", "truncated", "refused"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    @cached_property
    def tokens(self) -> int:
        """An estimate of its size in a prompt."""
        return text_tokens(repr(self))


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    system: str = ""
    role: str = ""
    """A second part of the system prompt, cached apart: a specialist's role."""
    tools: Sequence[ToolSpec] = ()
    allow_calls: bool = True
    """False forbids calls but still lists the tools, which keeps them in the host's cache."""
    spares_cache: bool = False
    """Calls are not forbidden after all where that would lose the history's cache."""
    max_tokens: int | None = None
    temperature: float | None = None
    schema: dict[str, Any] | None = None
    """A JSON schema for the answer, passed on where the host can enforce one."""
    cache: bool = True
    cache_key: str = ""
    """Names a conversation that will go on, so that a host keeps its prompt at hand for longer."""
    caches_long: bool = False
    """The history too is worth keeping for longer, at the host's price for that."""
    text_interval: float = 0
    """A stream may gather its later text for this many seconds, as it is shown no more often."""


@dataclass(frozen=True, slots=True)
class Usage:
    """`input_tokens` includes the tokens read from and written to the host's cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0
    """Those of the written ones that are kept for an hour, at a higher price."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.long_cache_write_tokens + other.long_cache_write_tokens,
        )


@dataclass(frozen=True, slots=True)
class Response:
    message: Message
    finish: Finish = "done"
    usage: Usage = field(default_factory=Usage)
    refused_tools: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The request's tools that were left out because the host refuses them, with its words."""
    model: str = field(default="", compare=False)
    """The name of the one that was asked."""

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return self.message.tool_calls


@dataclass(slots=True)
class TextDelta:
    text: str


@dataclass(slots=True)
class Restarted:
    """The answer begins again: drop the text that it has streamed so far."""

    is_new_call: bool = field(default=True, compare=False, repr=False)
    """False if the same call only corrects its text, which costs nothing more."""


@dataclass(slots=True)
class Completed:
    response: Response


StreamEvent = TextDelta | Restarted | Completed


class Provider(Protocol):
    async def complete(self, request: Request) -> Response: ...

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Text as it is written. The last event is `Completed`."""
        ...


class Transcriber(Protocol):
    async def transcribe(self, audio: bytes, filename: str) -> str:
        """The words spoken in `audio`. The extension of `filename` tells its format."""
        ...
