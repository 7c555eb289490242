"""The tracer that makes OpenTelemetry spans, named by the GenAI semantic conventions."""

import traceback
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from proteus_bot.errors import Interruption
from proteus_bot.llm import Completed, Provider, Request, Response, StreamEvent, ToolCall, Usage
from proteus_bot.llm.recovery import first_asked, model_of
from proteus_bot.tracing import content
from proteus_bot.tracing.tracer import Scope, Tracer

_W3C = TraceContextTextMapPropagator()
_HEADERS = ("traceparent", "tracestate")
_OPERATION, _CONVERSATION = "gen_ai.operation.name", "gen_ai.conversation.id"


class SpanTracer(Tracer):
    """Without `with_content`, its spans hold nothing that a user, a model or a tool has written."""

    def __init__(self, provider: trace.TracerProvider, with_content: bool) -> None:
        self._tracer, self._with_content = provider.get_tracer("proteus_bot"), with_content

    def traceparent(self) -> str:
        headers: dict[str, str] = {}
        _W3C.inject(headers)
        return " ".join(headers[name] for name in _HEADERS if name in headers)

    def under(self, traceparent: str) -> Scope:
        headers = dict(zip(_HEADERS, traceparent.split(" ", 1), strict=False))
        return _attached(_W3C.extract(headers, context.Context()))

    def agent(self, name: str, session: str = "") -> Scope:
        attributes = {_OPERATION: "invoke_agent", "gen_ai.agent.name": name, _CONVERSATION: session}
        return self._span(f"invoke_agent {name}", attributes)

    @contextmanager
    def tool(self, name: str, call: ToolCall, call_id: str) -> Iterator[None]:
        attributes = {
            _OPERATION: "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
            "proteus.call.id": call_id,
        }
        with self._span(f"execute_tool {name}".rstrip(), attributes):
            if self._shows_content():
                _note({"gen_ai.tool.call.arguments": content.arguments_of(call)})
            yield

    @contextmanager
    def send(self, traceparent: str, channel: str, chat: str) -> Iterator[None]:
        attributes = {
            "messaging.system": channel,
            "messaging.operation.name": "send",
            "messaging.operation.type": "send",
            "messaging.destination.name": chat,
        }
        with self.under(traceparent), self._span("send", attributes, SpanKind.CLIENT):
            yield

    def work(self, name: str, session: str) -> Scope:
        return self._span(name, {_CONVERSATION: session})

    def model(self, ready: Provider, chosen: Provider, session: str) -> Provider:
        first = first_asked(chosen)
        url = getattr(first, "base_url", None)
        attributes = {
            _OPERATION: "chat",
            _CONVERSATION: session,
            "gen_ai.provider.name": getattr(first, "provider_name", type(first).__name__),
            "gen_ai.request.model": model_of(first),
            "server.address": urlsplit(url.strip()).hostname if isinstance(url, str) else None,
        }
        return _TracedModel(ready, self, attributes)

    @contextmanager
    def chat(self, attributes: Mapping[str, Any], request: Request) -> Iterator[None]:
        asked = {
            "gen_ai.request.max_tokens": request.max_tokens,
            "gen_ai.request.temperature": request.temperature,
        }
        name = f"chat {attributes['gen_ai.request.model']}"
        with self._span(name, {**attributes, **asked}, SpanKind.CLIENT):
            if self._shows_content():
                _note(content.of_request(request))
            yield

    def note_response(self, response: Response) -> None:
        reasons = [content.FINISH_REASONS[response.finish]]
        _note({"gen_ai.response.model": response.model, "gen_ai.response.finish_reasons": reasons})
        self.note_usage(response.usage)
        if self._shows_content():
            _note(content.of_response(response))

    def fail(self, cause: Exception | str) -> None:
        span, message = trace.get_current_span(), None
        kind = cause if isinstance(cause, str) else type(cause).__name__
        if isinstance(cause, Exception) and self._shows_content():
            message = content.shown(str(cause))
            details = {
                "exception.type": kind,
                "exception.message": message,
                "exception.stacktrace": content.shown("".join(traceback.format_exception(cause))),
            }
            span.add_event("exception", details)
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, message)

    def note_usage(self, usage: Usage) -> None:
        counts = {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        }
        if usage.total_tokens:  # or the host has not said
            _note(counts)

    def note_ending(self, reason: str) -> None:
        _note({"proteus.stop_reason": reason})

    def note_result(self, outcome: str, result: str) -> None:
        _note({"proteus.call.outcome": outcome})
        if self._shows_content():
            _note({"gen_ai.tool.call.result": content.shown(result)})

    def _shows_content(self) -> bool:
        return self._with_content and trace.get_current_span().is_recording()

    @contextmanager
    def _span(
        self, name: str, attributes: Mapping[str, Any], kind: SpanKind = SpanKind.INTERNAL
    ) -> Iterator[None]:
        """Not `start_as_current_span`, which would record an exception's message."""
        span = self._tracer.start_span(name, kind=kind, attributes=_known(attributes))
        token = context.attach(trace.set_span_in_context(span))
        try:
            yield
        except BaseException as error:
            if isinstance(error, Exception) and not isinstance(error, Interruption):
                self.fail(error)
            else:
                span.set_attribute("proteus.interrupted", True)
            raise
        finally:
            context.detach(token)
            span.end()


@dataclass(frozen=True, slots=True)
class _TracedModel:
    provider: Provider
    tracer: SpanTracer
    attributes: Mapping[str, Any]

    async def complete(self, request: Request) -> Response:
        with self.tracer.chat(self.attributes, request):
            response = await self.provider.complete(request)
            self.tracer.note_response(response)
        return response

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Its span stays current between events, so the task that reads it must close it."""
        completed = None
        with self.tracer.chat({**self.attributes, "gen_ai.request.stream": True}, request):
            async with aclosing(self.provider.stream(request)) as events:
                async for event in events:
                    if isinstance(event, Completed):
                        completed = event
                    yield event
            if completed:  # only now, as the provider may have had a span of its own open
                self.tracer.note_response(completed.response)


@contextmanager
def _attached(new: context.Context) -> Iterator[None]:
    token = context.attach(new)
    try:
        yield
    finally:
        context.detach(token)


def _note(attributes: Mapping[str, Any]) -> None:
    trace.get_current_span().set_attributes(_known(attributes))


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value not in (None, "")}
