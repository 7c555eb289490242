"""What the four wires share: one path from a request to its events, buffered or streamed.

A wire supplies `_body`, which writes the request, and an `Answer`, which reads the events.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any, ClassVar, NamedTuple

import aiohttp

from proteus_bot.llm import (
    BadRequestError,
    Completed,
    Message,
    Request,
    Response,
    Restarted,
    ServerError,
    StreamError,
    StreamEvent,
    TextDelta,
    ToolSpec,
    TransportError,
)
from proteus_bot.logs import get_logger
from proteus_bot.providers import history, reasoning
from proteus_bot.providers.answer import Answer
from proteus_bot.providers.body import Body
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.endpoint import NETWORK_ERRORS, Endpoint
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.frames import Frames
from proteus_bot.providers.quirks import COMPLAINTS, Quirks
from proteus_bot.providers.schemas import inlined

log = get_logger(__name__)

_MAX_PAUSES = 8
_MAX_TOOL_SETS = 128
# What reading an event of the wrong shape raises. Events are not validated first, for speed.
_MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError)


class _Tools(NamedTuple):
    specs: Sequence[ToolSpec]  # held so that its id is not given to another object
    encoded: bytes
    digest: bytes


class _Encoded(NamedTuple):
    data: bytes
    has_reasoning: bool


@dataclass(kw_only=True, eq=False)
class Adapter(Endpoint, ABC):
    max_tokens: int | None = None
    """The output cap for requests that set none."""
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    """Merged into every request. None as a value removes a field."""
    quirks: Quirks = field(default_factory=Quirks, repr=False)
    coalesce: float = 0.1
    """Seconds between reads while text trickles in. 0 reads every chunk as it comes."""

    _answer: ClassVar[type[Answer]]
    _media: ClassVar[frozenset[str]] = history.IMAGES | {history.PDF}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._origin = f"{self.model} at {self._url.with_query(None)}"
        self._reading: set[Body] = set()
        self._tool_sets: dict[tuple[int, bool], _Tools] = {}

    @abstractmethod
    def _body(
        self, request: Request, messages: list[Message], quirks: Quirks, stream: bool
    ) -> Json:
        """The request without its model and tools. Fields that are None are left out."""

    def _tool(self, spec: ToolSpec) -> Json:
        return {"type": "function", "function": function_of(spec)}

    def _tool_list(self, specs: Sequence[ToolSpec], cache: bool) -> list[Json]:
        return [self._tool(spec) for spec in specs]

    async def complete(self, request: Request) -> Response:
        *_, last = [event async for event in self._exchange(request, stream=False)]
        assert isinstance(last, Completed)
        return last.response

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        return self._exchange(request, stream=True)

    async def _exchange(self, request: Request, stream: bool) -> AsyncGenerator[StreamEvent, None]:
        answer, shown, asked = self._answer(), [], request
        live = stream and not self.quirks.starts_in_thought
        for pauses in range(_MAX_PAUSES):
            try:
                reply, has_reasoning = await self._negotiate(asked, stream)
                if not pauses:
                    starts_run = not has_reasoning
                frames = Frames()
                with Body(reply, self.timeout, self.coalesce, self._reading) as body:
                    while not answer.ended:
                        text = await self._read(body, frames, answer, stream)
                        if text and live:
                            body.text_has_begun()
                            shown.append(text)
                            yield TextDelta(text)
                    await body.drain()
            except Failure as failure:
                raise self._translate(failure) from None
            response = self._finish(answer, request, stream, starts_run)
            if not answer.resume():
                break
            asked = replace(request, messages=[*request.messages, response.message])
        for event in _corrections("".join(shown), response.text):
            yield event
        yield Completed(response)

    async def _read(self, body: Body, frames: Frames, answer: Answer, stream: bool) -> str:
        """Takes in one read from the network, and gives the text that it brought."""
        try:
            chunk = await body.read()
            answer.feed(frames.feed(chunk))
            answer.ended |= not chunk
            return answer.take_text()
        except NETWORK_ERRORS as error:
            if answer.finish is None:
                message = f"The model's answer broke off: {self._redact(str(error))}"
                raise (StreamError if stream else TransportError)(message) from None
            answer.ended = True
            return ""
        except _MISSHAPEN as error:
            raise self._unreadable(str(error), stream) from None

    def _finish(self, answer: Answer, request: Request, stream: bool, starts_run: bool) -> Response:
        if answer.finish is None:
            raise self._unreadable("it ended early, or the base URL is not a model's API", stream)
        try:
            response = answer.response()
            if data := answer.reasoning():
                digest = self._tools(request, self.quirks).digest
                message = reasoning.stamped(
                    response.message, data, request, self._origin, digest, first=starts_run
                )
                response = replace(response, message=message)
        except _MISSHAPEN as error:
            raise self._unreadable(str(error), stream) from None
        if answer.had_unopened_thought != self.quirks.starts_in_thought:
            self.quirks = replace(self.quirks, starts_in_thought=answer.had_unopened_thought)
        return response

    def _unreadable(self, cause: str, stream: bool) -> StreamError | ServerError:
        message = f"The model's answer cannot be read: {self._redact(cause)}"
        return StreamError(message) if stream else ServerError(message)

    async def _negotiate(
        self, request: Request, stream: bool
    ) -> tuple[aiohttp.ClientResponse, bool]:
        """Sends the request, and again with a change for each complaint that has a known cure."""
        quirks, untried = self.quirks, list(COMPLAINTS)
        learned: dict[str, Any] = {}
        sent = self._encode(request, quirks, stream)
        while True:
            try:
                reply = await self._post(sent.data)
                break
            except Failure as failure:
                error = self._translate(failure)
                if type(error) is not BadRequestError or error.retryable:
                    raise
                for complaint in (c for c in untried if failure.says(c.pattern)):
                    changed = replace(quirks, **complaint.change)
                    if (encoded := self._encode(request, changed, stream)) != sent:
                        break
                else:
                    raise
            untried.remove(complaint)
            quirks, sent = changed, encoded
            learned |= complaint.change if complaint.lasting else {}
        if learned:
            log.info("Adjusted to the host of %s: %s", self.model, learned)
            self.quirks = replace(self.quirks, **learned)
        return reply, sent.has_reasoning

    def _encode(self, request: Request, quirks: Quirks, stream: bool) -> _Encoded:
        tools, replay = self._tools(request, quirks), set[int]()
        if quirks.replay_reasoning:
            replay = reasoning.replayable(request, self._origin, tools.digest)
        messages = history.tidy(request, quirks, replay, self._media)
        body = {"model": self.model} | self._body(request, messages, quirks, stream)
        body = _merge(body, self.extra_body or {})
        for name in ("tools",) if quirks.thinking else ("tools", "think", "thinking"):
            body.pop(name, None)
        data = dumps(body)
        # Where calls cannot be forbidden, the only way to get none is to list no tools.
        if tools.encoded and (request.allow_calls or "tool_choice" in body):
            data = b'%b,"tools":%b}' % (data[:-1], tools.encoded)
        return _Encoded(data, bool(replay))

    def _tools(self, request: Request, quirks: Quirks) -> _Tools:
        specs, cache = request.tools, request.cache and quirks.cache_control
        if known := self._tool_sets.get((id(specs), cache)):
            return known
        listed = [*(self.extra_body or {}).get("tools", ()), *self._tool_list(specs, cache)]
        unordered = sorted(dumps([spec.name, spec.description, spec.parameters]) for spec in specs)
        tools = _Tools(
            specs, dumps(listed) if listed else b"", blake2b(b"".join(unordered)).digest()
        )
        if isinstance(specs, tuple):  # a list may change
            if len(self._tool_sets) >= _MAX_TOOL_SETS:
                self._tool_sets.clear()
            self._tool_sets[id(specs), cache] = tools
        return tools


def function_of(spec: ToolSpec, schema_field: str = "parameters") -> Json:
    description = {"description": spec.description} if spec.description else {}
    return {"name": spec.name, **description, schema_field: inlined(spec.parameters)}


def forbids_calls(request: Request, quirks: Quirks) -> bool:
    return bool(request.tools) and not request.allow_calls and quirks.tool_choice


def _merge(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    merged = dict(body)
    for name, value in extra.items():
        both_objects = isinstance(value, Mapping) and isinstance(body.get(name), Mapping)
        merged[name] = _merge(body[name], value) if both_objects else value
    return {name: value for name, value in merged.items() if value is not None}


def _corrections(shown: str, final: str) -> list[StreamEvent]:
    """The events that turn the text streamed so far into the final text."""
    if not final.startswith(shown):
        return [Restarted(is_new_call=False), *_corrections("", final)]
    return [TextDelta(final[len(shown) :])] if final != shown else []
