"""What the four wires share: one path from a request to its events, buffered or streamed.

A wire supplies `_body` and `_write`, which write the request, and an `Answer` to read the events.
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
    LLMError,
    Message,
    Request,
    Response,
    ServerError,
    StreamError,
    StreamEvent,
    TextDelta,
    ToolSpec,
    TransportError,
)
from proteus_bot.llm.errors import may_be_refusal
from proteus_bot.llm.markup import corrections
from proteus_bot.logs import get_logger
from proteus_bot.providers import history
from proteus_bot.providers.answer import Answer
from proteus_bot.providers.body import Body
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.endpoint import NETWORK_ERRORS, Endpoint
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.frames import Frames
from proteus_bot.providers.history_writer import HistoryWriter, items, joined
from proteus_bot.providers.quirks import COMPLAINTS, Quirks
from proteus_bot.providers.reasoning import Stamps
from proteus_bot.providers.tool_schemas import portable
from proteus_bot.providers.toolbox import BROKEN_GRAMMAR, Listing, Refusal, Toolbox

log = get_logger(__name__)

_MAX_PAUSES = 8
# With no cap of its own, which a budget for thinking could exceed. Its answer is not waited for.
_PROBE = Request([Message.user("Say OK.")], cache=False)
# What reading an event of the wrong shape raises. Events are not validated first, for speed.
_MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError)


class _Encoded(NamedTuple):
    data: bytes
    has_reasoning: bool
    tools: Listing


@dataclass(kw_only=True, eq=False)
class Adapter(Endpoint, ABC):
    max_tokens: int | None = None
    """The output cap for requests that set none."""
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    """Merged into every request. None as a value removes a field."""
    quirks: Quirks = field(default_factory=Quirks, repr=False)
    coalesce: float = 0.1
    """Seconds between reads while text trickles in. 0 reads every chunk as it comes."""

    provider_name: ClassVar[str] = "openai"
    """Whose wire it speaks, as traces name it."""
    _answer: ClassVar[type[Answer]]
    _history_field: ClassVar[str] = "messages"
    _media: ClassVar[frozenset[str]] = history.IMAGES | {history.PDF}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._origin = f"{self.model} at {self._url.with_query(None)}"
        self._reading: set[Body] = set()
        self._issuer = blake2b(self._origin.encode(), digest_size=4).hexdigest()
        self._toolbox = Toolbox(self._tool)
        self._stamps = Stamps(self._origin)
        self._history = HistoryWriter(
            self._write, self._unbound, self._stamps, self._issuer, self._media
        )

    @abstractmethod
    def _body(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        """The request without its model, history and tools. Fields that are None are left out."""

    @abstractmethod
    def _write(self, messages: list[Message], quirks: Quirks) -> list[Json]:
        """Some exchanges of the history."""

    def _opening(self, request: Request, quirks: Quirks) -> list[Json]:
        """The instructions, on a wire that takes them at the head of the history."""
        return []

    def _mark_end(self, latest: list[Json], request: Request, quirks: Quirks) -> None:
        """Asks for the history to be cached, on a wire that needs that."""

    def _tool(self, spec: ToolSpec) -> Json:
        return {"type": "function", "function": function_of(spec)}

    def _prefix_mark(self, request: Request, quirks: Quirks) -> Json:
        """What the last tool needs, on a wire that caches only when it is asked to."""
        return {}

    def _unbound(self, data: Any) -> Any:
        """The part of a message's stored reasoning that stays valid whatever comes before it."""
        return None

    async def complete(self, request: Request) -> Response:
        *_, last = [event async for event in self._exchange(request, stream=False)]
        assert isinstance(last, Completed)
        return last.response

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        return self._exchange(request, stream=True)

    async def _exchange(self, request: Request, stream: bool) -> AsyncGenerator[StreamEvent, None]:
        if request.spares_cache:  # hosts bind the history's cache to `tool_choice`
            request = replace(request, allow_calls=True)
        answer, shown, asked = self._answer(), [], request
        live = stream and not self.quirks.starts_in_thought
        patience = request.text_interval if self.coalesce else 0
        for pauses in range(_MAX_PAUSES):
            try:
                reply, sent = await self._send(asked, stream)
                if not pauses:
                    starts_run = not sent.has_reasoning
                frames = Frames()
                with Body(reply, self.timeout, self.coalesce, self._reading) as body:
                    while not answer.ended:
                        text = await self._read(body, frames, answer, stream, patience)
                        if text and live:
                            body.text_has_begun()
                            shown.append(text)
                            yield TextDelta(text)
                    await body.drain()
            except Failure as failure:
                raise self._translate(failure) from None
            response = self._finish(answer, request, sent.tools, stream, starts_run)
            if not answer.resume():
                break
            asked = replace(request, messages=[*request.messages, response.message])
        for event in corrections("".join(shown), response.text):
            yield event
        yield Completed(response)

    async def _read(
        self, body: Body, frames: Frames, answer: Answer, stream: bool, patience: float
    ) -> str:
        """Takes in one read from the network, and gives the text that it brought."""
        try:
            chunk = await body.read(patience)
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

    def _finish(
        self, answer: Answer, request: Request, tools: Listing, stream: bool, starts_run: bool
    ) -> Response:
        if answer.finish is None:
            raise self._unreadable("it ended early, or the base URL is not a model's API", stream)
        try:
            response = answer.response(self._issuer)
            if data := answer.reasoning():
                message = self._stamps.stamped(
                    response.message, data, request, tools.digest, first=starts_run
                )
                response = replace(response, message=message)
        except _MISSHAPEN as error:
            raise self._unreadable(str(error), stream) from None
        if answer.screen.had_unopened_thought != self.quirks.starts_in_thought:
            self.quirks = replace(self.quirks, starts_in_thought=answer.screen.had_unopened_thought)
        return replace(response, refused_tools=tools.refused, model=self.model)

    def _unreadable(self, cause: str, stream: bool) -> StreamError | ServerError:
        message = f"The model's answer cannot be read: {self._redact(cause)}"
        return StreamError(message) if stream else ServerError(message)

    async def _send(
        self, request: Request, stream: bool
    ) -> tuple[aiohttp.ClientResponse, _Encoded]:
        """Sends the request, and again without each tool that the host turns out to refuse."""
        while True:
            tools = self._toolbox.listing(request.tools)
            try:
                sent = await self._negotiate(request, tools, stream)
            except Failure as failure:
                if not await self._toolbox.blame(self._refusal(failure), tools, self._probe):
                    raise
            else:
                if request.allow_calls:  # or the tools may not have been sent
                    self._toolbox.accept(tools)
                return sent

    async def _probe(self, tools: Listing) -> Refusal | None:
        """What the host says against the shortest request that has these tools."""
        try:
            reply, _ = await self._negotiate(_PROBE, tools, stream=True)
        except Failure as failure:
            return self._refusal(failure)
        reply.close()
        return None

    def _refusal(self, failure: Failure) -> Refusal:
        """Raises the failure again, unless a tool can be its cause."""
        error = self._translate(failure)
        if not (
            (_is_refusal(error) and error.status in (400, 422)) or failure.says(BROKEN_GRAMMAR)
        ):
            raise failure
        return Refusal(failure.text, str(error), len(self._hosted_tools()))

    async def _negotiate(
        self, request: Request, tools: Listing, stream: bool
    ) -> tuple[aiohttp.ClientResponse, _Encoded]:
        """Sends the request, and again with a change for each complaint that has a known cure."""
        quirks, untried = self.quirks, list(COMPLAINTS)
        learned: dict[str, Any] = {}
        sent = self._encode(request, tools, quirks, stream)
        while True:
            try:
                reply = await self._post(sent.data)
                break
            except Failure as failure:
                error = self._translate(failure)
                if error.retryable and not may_be_refusal(error):
                    raise
                possible = (c for c in untried if _is_refusal(error) or c.disguised)
                for complaint in (c for c in possible if failure.says(c.pattern)):
                    changed = replace(quirks, **complaint.change)
                    if (encoded := self._encode(request, tools, changed, stream)) != sent:
                        break
                else:
                    raise
            untried.remove(complaint)
            quirks, sent = changed, encoded
            learned |= complaint.change if complaint.lasting else {}
        if learned:
            log.info("Adjusted to the host of %s: %s", self.model, learned)
            self.quirks = replace(self.quirks, **learned)
        return reply, sent._replace(data=b"")  # which would stay in memory while the answer comes

    def _encode(self, request: Request, tools: Listing, quirks: Quirks, stream: bool) -> _Encoded:
        replay = (
            self._stamps.replayable(request, tools.digest) if quirks.replay_reasoning else set()
        )
        request = replace(request, tools=tools.specs)
        body = self._fields(request, quirks, stream)
        parts = [dumps(body | {self._history_field: []})[:-2]]  # its last field, left open
        earlier, latest = self._history.write(request, quirks, replay)
        self._mark_end(latest, request, quirks)
        parts += joined(items(self._opening(request, quirks)), earlier, items(latest)), b"]"
        mark = self._prefix_mark(request, quirks)
        listed = [*map(dumps, self._hosted_tools()), *tools.encoded(mark)]
        # Where calls cannot be forbidden, the only way to get none is to list no tools.
        if listed and (request.allow_calls or "tool_choice" in body):
            parts += b',"tools":[', b",".join(listed), b"]"
        return _Encoded(b"".join([*parts, b"}"]), bool(replay), tools)

    def _fields(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        """All but the history and the tools, with the author's extra ones."""
        body = {"model": self.model} | self._body(request, quirks, stream)
        body = _merge(body, self.extra_body or {})
        refused = () if quirks.thinking else ("think", "thinking")
        for name in (self._history_field, "tools", *refused):
            body.pop(name, None)
        return body

    def _hosted_tools(self) -> Sequence[Json]:
        return (self.extra_body or {}).get("tools") or ()


def _is_refusal(error: LLMError) -> bool:
    return type(error) is BadRequestError and not error.retryable


def function_of(spec: ToolSpec, schema_field: str = "parameters") -> Json:
    description = {"description": spec.description} if spec.description else {}
    return {"name": spec.name, **description, schema_field: portable(spec.parameters)}


def forbids_calls(request: Request, quirks: Quirks) -> bool:
    return bool(request.tools) and not request.allow_calls and quirks.tool_choice


def cache_key_of(request: Request, quirks: Quirks) -> str | None:
    return request.cache_key if request.cache_key and request.cache and quirks.cache_keys else None


def _merge(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    merged = dict(body)
    for name, value in extra.items():
        both_objects = isinstance(value, Mapping) and isinstance(body.get(name), Mapping)
        merged[name] = _merge(body[name], value) if both_objects else value
    return {name: value for name, value in merged.items() if value is not None}
