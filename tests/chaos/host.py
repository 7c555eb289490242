"""The model's host. It logs each request with what it bills for it, and it can be down."""

import asyncio
import socket
import time
from collections import deque
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace

from proteus_bot.agent.history import request_tokens
from proteus_bot.llm import RateLimitError, ServerError, TextDelta, Usage
from proteus_bot.testing import FakeModel, ModelServer
from tests.chaos.files import marks_in_files, pages_of
from tests.chaos.script import MARK, customer_of, question_of, words_of

OUTAGES = ("503", "refused", "429")
THOUGHT_TOKENS = 1500  # more than the bot reserves for an answer, so that a cap can be passed
PICTURE_TOKENS, PAGE_TOKENS = 1200, 2500


@dataclass
class Call:
    at: float
    user: int
    marks: set[str]
    """All that the request holds, in its words, calls, results and files."""
    step: tuple[str, bool] | None
    """The same for a call that is made again. None for a summary."""
    input_tokens: int = 0
    output_tokens: int = 0


class Host:
    """A provider for `ModelServer`. An attempt that fails before its first word is free."""

    def __init__(self, step):
        self.calls = []
        self._model = FakeModel(default=step, pace=0.03)
        self._model.requests = deque(maxlen=0)
        self._server = ModelServer(self)
        self._server.bodies = deque(maxlen=0)
        self._outage = None

    @asynccontextmanager
    async def serving(self):
        """Gives the variables that point a bot here."""
        with socket.socket() as keeper:  # or another program could get the port in an outage
            keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            keeper.bind(("127.0.0.1", 0))
            self._server.port = keeper.getsockname()[1]
            async with self._server:
                yield self._server.env()

    async def be_down(self, how, seconds):
        self._outage = how
        if how == "refused":
            await self._server.__aexit__()
        await asyncio.sleep(seconds)
        if how == "refused":
            await self._server.__aenter__()
        self._outage = None

    async def complete(self, request):
        call = self._receive(request)
        return self._bill(call, request, await self._model.complete(request))

    async def stream(self, request):
        call, characters = self._receive(request), 0
        async with aclosing(self._model.stream(request)) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    characters += len(event.text)
                    call.input_tokens = call.input_tokens or _input_tokens(request)
                    call.output_tokens = characters // 4
                    yield event
                else:
                    yield replace(event, response=self._bill(call, request, event.response))

    def _receive(self, request):
        first = MARK.search(words_of(question_of(request)))
        step = first and (first[0], bool(request.messages[-1].results))
        self.calls.append(call := Call(time.time(), customer_of(request), _marks(request), step))
        if self._outage == "429":
            raise RateLimitError("Slow down", retry_after=1)
        if self._outage:
            raise ServerError("Unavailable", status=503)
        return call

    def _bill(self, call, request, response):
        thoughts = THOUGHT_TOKENS if "ponder" in question_of(request).text else 0
        call.input_tokens = _input_tokens(request)
        call.output_tokens = response.usage.output_tokens + thoughts
        return replace(response, usage=Usage(call.input_tokens, call.output_tokens))


def _marks(request):
    marks = set(MARK.findall(request.system))
    for message in request.messages:
        words = f"{message.text} {message.tool_calls} {message.results}"
        marks.update(MARK.findall(words), marks_in_files(message))
    return marks


def _input_tokens(request):
    """Words count as the bot estimates them, and files as its manual says.

    So the input of a call is no more than its reservation should be.
    """
    files = [media for message in request.messages for media in message.media]
    words = replace(request, messages=[replace(m, media=()) for m in request.messages])
    return request_tokens(words) + sum(
        pages_of(file.data) * PAGE_TOKENS or PICTURE_TOKENS for file in files
    )
