"""What the bot tells a tracer.

No span outlives a claim. Work that goes on later, perhaps elsewhere, stores a `Traceparent` with
its own data, and its next span begins under that.
"""

import operator
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from pydantic import Field

from proteus_bot.llm import Provider, ToolCall, Usage

Traceparent = Annotated[str, Field(exclude_if=operator.not_)]
"""A span's place in its trace, with the sampler's decision. An empty one is not stored."""
Scope = AbstractContextManager[None]

_NOTHING = nullcontext()


class Tracer:
    """Opens spans, and adds to the current one. This one does nothing, and `SpanTracer` does it."""

    def traceparent(self) -> str:
        """Of the current span."""
        return ""

    def under(self, traceparent: str) -> Scope:
        """Makes that span the current one. With an empty one, no span is."""
        return _NOTHING

    def agent(self, name: str, session: str = "") -> Scope:
        return _NOTHING

    def tool(self, name: str, call: ToolCall, call_id: str) -> Scope:
        """`name` is empty for a tool that does not exist."""
        return _NOTHING

    def send(self, traceparent: str, channel: str, chat: str) -> Scope:
        return _NOTHING

    def work(self, name: str, session: str) -> Scope:
        """For what the conventions have no name for, such as a handler."""
        return _NOTHING

    def model(self, ready: Provider, chosen: Provider, session: str) -> Provider:
        """`ready`, with a span for each call. It asks `chosen`."""
        return ready

    def fail(self, cause: Exception | str) -> None:
        """A string is a kind of failure, and never a message."""

    def note_usage(self, usage: Usage) -> None: ...

    def note_ending(self, reason: str) -> None: ...

    def note_result(self, outcome: str, result: str) -> None: ...


NO_TRACER = Tracer()
