"""A model that follows a script, for testing agents and bots with no host."""

import asyncio
import inspect
import itertools
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from pydantic import BaseModel

from proteus_bot.llm import (
    BadRequestError,
    Completed,
    Message,
    Request,
    Response,
    StreamError,
    StreamEvent,
    TextDelta,
    ToolCall,
    Usage,
)
from proteus_bot.llm.messages import CHARS_A_TOKEN

Answer: TypeAlias = str | ToolCall | Sequence[str | ToolCall] | BaseModel | Response
Step: TypeAlias = (
    "Answer | Hold | Cut | BaseException | Callable[[Request], Step | Awaitable[Step]]"
)

_WORD = re.compile(r"\S+\s*|\s+")


def calls(tool: str, /, **arguments: Any) -> ToolCall:
    """A step that calls `tool`. A list of these makes parallel calls."""
    return ToolCall("", tool, arguments)


@dataclass
class Hold:
    """A step that stops after `after` words, by default half of them, until `release()`."""

    answer: Answer
    after: int | None = None
    _reached: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)

    async def reached(self) -> None:
        """Waits until the model has come to the stop."""
        await self._reached.wait()

    def release(self) -> None:
        self._released.set()

    async def _interrupt(self) -> None:
        self._reached.set()
        await self._released.wait()


@dataclass
class Cut:
    """A step that breaks off after `after` words, by default half, like a dropped connection."""

    answer: Answer
    after: int | None = None

    async def _interrupt(self) -> None:
        raise StreamError("FakeModel cut its answer off, as its script says.")


class FakeModel:
    """A provider that takes the next step of its script for each request.

    A step is an answer's text, `calls(...)`, a list of those, a pydantic model, a `Response`, a
    `Hold`, a `Cut`, an exception to raise, or a function from the `Request` to a step.
    `default` is the step once the script is used up, and `pace` the seconds between words.
    """

    def __init__(self, *script: Step, default: "Step | None" = None, pace: float = 0) -> None:
        self.default = default
        self.pace = pace
        self.requests: list[Request] = []
        self._script = deque(script)
        self._call_numbers = itertools.count(1)

    def queue(self, *script: Step) -> None:
        self._script.extend(script)

    async def complete(self, request: Request) -> Response:
        async for event in self.stream(request):
            if isinstance(event, Completed):
                response = event.response
        return response

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        request = replace(request, messages=tuple(request.messages))  # the caller's list may grow
        self.requests.append(request)
        _check_pairing(request.messages)
        step = await self._next_step(request)
        response = self._respond(step.answer if isinstance(step, Hold | Cut) else step, request)
        words = _WORD.findall(response.text)
        stop = len(words)
        if isinstance(step, Hold | Cut):
            stop = min(stop, (stop + 1) // 2 if step.after is None else step.after)
        for at in range(len(words) + 1):
            if at == stop and isinstance(step, Hold | Cut):
                await step._interrupt()
            if at < len(words):
                await asyncio.sleep(self.pace if at else 0)
                yield TextDelta(words[at])
        yield Completed(response)

    async def _next_step(self, request: Request) -> Answer | Hold | Cut:
        step: Any = self._script.popleft() if self._script else self.default
        if step is None:
            last = request.messages[-1] if request.messages else None
            raise AssertionError(
                f"FakeModel has no step left for request {len(self.requests)}, which ends with "
                f"{last!r:.300}. Add one with queue(...), or set default=."
            )
        while callable(step) or inspect.isawaitable(step):
            if isinstance(step, type) and issubclass(step, BaseException):
                raise step
            step = step(request) if callable(step) else await step
        if isinstance(step, BaseException):
            raise step
        if not isinstance(step, str | ToolCall | list | tuple | BaseModel | Response | Hold | Cut):
            raise TypeError(f"{step!r} is no step. Give FakeModel a str, or calls(...).")
        return step

    def _respond(self, answer: Answer, request: Request) -> Response:
        if isinstance(answer, Response):
            return answer
        if isinstance(answer, BaseModel):
            answer = answer.model_dump_json(by_alias=True)
        parts = [answer] if isinstance(answer, str | ToolCall) else answer
        tool_calls = [
            replace(part, id=part.id or f"call_{next(self._call_numbers)}")
            for part in parts
            if isinstance(part, ToolCall)
        ]
        message = Message.assistant("".join(p for p in parts if isinstance(p, str)), *tool_calls)
        prompt = _tokens(request.system, request.role, *request.tools, *request.messages)
        return Response(message, "tools" if tool_calls else "done", Usage(prompt, _tokens(message)))


def _tokens(*parts: object) -> int:
    """About four characters each, as with real hosts."""
    characters = 0
    for part in parts:
        if isinstance(part, Message):
            characters += 16 + len(part.text) + 3000 * len(part.media)
            characters += sum(len(f"{call.name}{call.arguments}") for call in part.tool_calls)
            characters += sum(len(result.text) for result in part.results)
        else:
            characters += len(str(part))
    return characters // CHARS_A_TOKEN


def _check_pairing(messages: Sequence[Message]) -> None:
    waiting: list[str] = []
    for message in (*messages, Message.user("")):
        answered = sorted(result.call_id for result in message.results)
        if answered != waiting:
            raise BadRequestError(
                f"Each tool call must be followed by its result, but the calls {waiting} are "
                f"followed by results for {answered}.",
                status=400,
            )
        waiting = sorted(call.id for call in message.tool_calls)
