"""One life of a connection to an MCP server: its start, its end, and whether it has hung.

A server that does one thing at a time is as silent during a slow call as one that has hung. So
silence counts against it only once every call that it was given has had its time.
"""

import asyncio
import math
from contextlib import AbstractAsyncContextManager

import anyio
from mcp import Client, types

from proteus_bot.agent.arguments import Arguments
from proteus_bot.redaction import redact
from proteus_bot.tasks import cancel

START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
SILENCE_SECONDS = 20
_TICKS = 20


class Connection:
    """The SDK's client must be entered and left by one task, which no caller lives to be."""

    def __init__(self, connect: AbstractAsyncContextManager[Client]) -> None:
        self._client: Client | None = None
        self._failure = "closed"
        self._settled, self._idle = asyncio.Event(), asyncio.Event()
        self._idle.set()
        self._calls = 0
        self._excused_until = 0.0
        # The SDK shields its killing of the process from this scope, but not from `Task.cancel`.
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
        self._task = asyncio.create_task(self._hold(connect))
        self._task.add_done_callback(lambda _: self._settled.set())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None or self._task.done():
            raise ConnectionError(self._failure)
        return self._client

    async def call(
        self, tool: str, arguments: Arguments, time_limit: float | None
    ) -> types.CallToolResult:
        """The caller enforces `time_limit`. Here it says how long the server may be busy."""
        assert self._client
        due = anyio.current_time() + (time_limit or 0)
        self._calls += 1
        self._idle.clear()
        try:
            return await self._client.call_tool(tool, arguments)
        except asyncio.CancelledError:  # the server may well carry on with it
            self._excused_until = max(self._excused_until, due)
            raise
        finally:
            self._calls -= 1
            if not self._calls:
                self._idle.set()

    async def check(self) -> None:
        """Raises if the server is dead or hung, but never while a call may still be answered."""
        question = asyncio.create_task((await self.client()).list_tools())
        try:
            silent = 0
            while not question.done():
                if silent == _TICKS:  # ticks, so that a pause of this process is no hang
                    raise TimeoutError(f"it has hung, with no answer in {SILENCE_SECONDS} s")
                is_busy = self._calls or anyio.current_time() < self._excused_until
                silent = 0 if is_busy else silent + 1
                await asyncio.wait([question], timeout=SILENCE_SECONDS / _TICKS)
            if question.exception():
                await self._idle.wait()
            question.result()
        finally:
            await cancel(question)

    async def close(self) -> None:
        """The SDK bounds each wait, and kills a command's whole process group if it must."""
        self._scope.cancel()
        await asyncio.wait([self._task])

    async def _hold(self, connect: AbstractAsyncContextManager[Client]) -> None:
        try:
            with self._scope:
                async with connect as self._client:
                    self._scope.deadline = math.inf
                    self._settled.set()
                    await anyio.sleep_forever()
            if self._client is None:
                self._failure = f"it did not start in {START_SECONDS} s"
        except Exception as error:
            self._failure = cause_of(error)


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return redact(" ".join(str(error).split()) or type(error).__name__)
