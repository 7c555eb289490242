"""The line to one MCP server, through the official SDK. Imported only when it is used.

A call that meets a closed connection cannot tell whether the server got it. So the server is asked
something harmless first. If that fails, nothing has happened and it is safe to connect again; only
a server that dies or hangs during the call itself leaves the outcome unknown.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import TypeVar

import anyio
import httpx2
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from yarl import URL

from proteus_bot.agent.arguments import Arguments
from proteus_bot.agent.mcp_connection import START_SECONDS, Connection, cause_of
from proteus_bot.agent.mcp_content import error_of, spec_of, value_of
from proteus_bot.agent.tools import OutcomeUnknown, ToolError
from proteus_bot.chat import File
from proteus_bot.errors import ConfigError
from proteus_bot.llm import ToolSpec
from proteus_bot.logs import get_logger
from proteus_bot.redaction import redact
from proteus_bot.tasks import cancel

log = get_logger(__name__)

T = TypeVar("T")

_MAX_PAGES = 100
_WAITING_SHARE = 0.9
"""Of a call's time limit. Giving up before the limit lets us say that the call was not made."""


class Link:
    def __init__(
        self, server: str | Sequence[str], env: dict[str, str], headers: dict[str, str]
    ) -> None:
        self._server, self._env, self._headers = server, env, headers
        # A URL's path and a command's arguments often hold a key.
        self._name = URL(server).host_port_subcomponent if isinstance(server, str) else server[0]
        self._connection: Connection | None = None
        self._readying: asyncio.Task[Connection | None] | None = None
        self._is_closed = False

    async def specs(self) -> list[ToolSpec]:
        connection = self._connection = self._connection or Connection(self._connect())
        try:
            client = await connection.client()
            async with asyncio.timeout(START_SECONDS):
                return await _list_tools(client)
        except Exception as error:
            raise ConfigError(
                f"Cannot use the MCP server {self._name} ({cause_of(error)}). "
                "Check its command or address, and its credentials."
            ) from None

    async def call(
        self, tool: str, arguments: Arguments, time_limit: float | None
    ) -> str | list[str | File]:
        readying = self._get_ready()
        await asyncio.wait([readying], timeout=time_limit and time_limit * _WAITING_SHARE)
        if not readying.done():
            raise ToolError("The tool's server is not answering, so the call was not made.")
        if readying.cancelled() or not (connection := readying.result()):
            raise ToolError("The tool's server is down, so the call was not made.")
        try:
            result = await connection.call(tool, arguments, time_limit)
        except asyncio.CancelledError:  # perhaps timed out: find out now, for the next call's sake
            self._get_ready()
            raise
        except MCPError as error:
            # A gateway's 502 or 504 arrives as an internal error.
            if isinstance(error, ConnectionClosedError) or error.code == types.INTERNAL_ERROR:
                raise OutcomeUnknown(f"The MCP server {self._name}: {cause_of(error)}") from None
            raise ToolError(redact(error.message)) from None
        if result.is_error:
            raise ToolError(redact(error_of(result)) or "The tool failed.")
        return value_of(result)

    async def close(self) -> None:
        self._is_closed = True
        if self._readying:
            await cancel(self._readying)
        if self._connection:
            await self._connection.close()

    def _get_ready(self) -> asyncio.Task[Connection | None]:
        """One task for all callers, since finding and replacing a hung server may outlast each."""
        if self._readying is None or self._readying.done():
            self._readying = asyncio.create_task(self._live_connection())
        return self._readying

    async def _live_connection(self) -> Connection | None:
        if self._is_closed:
            return None
        if self._connection:
            try:
                await self._connection.check()
            except Exception as error:
                log.warning(
                    "Connecting again to the MCP server %s: %s", self._name, cause_of(error)
                )
                await self._connection.close()
            else:
                return self._connection
        self._connection = Connection(self._connect())
        try:
            await self._connection.client()
        except ConnectionError as error:
            log.warning("The MCP server %s is down: %s", self._name, error)
            self._connection = None
        return self._connection

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        async with AsyncExitStack() as stack:
            if isinstance(self._server, str):
                timeout = httpx2.Timeout(30, read=None)  # each tool has a timeout of its own
                http = httpx2.AsyncClient(headers=self._headers, timeout=timeout)
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    self._server, http_client=http, keep_open_on_network_error=True
                )
            else:
                command, *args = map(str, self._server)
                parameters = StdioServerParameters(command=command, args=args, env=self._env)
                # Cancelled while it connects the pipes, the SDK would leave the process behind.
                transport = _entered_whole(stdio_client(parameters))
            # A result of the wrong shape is still a result: the tool has run.
            client = Client(transport, cache=None, validate_tool_results=False)
            yield await stack.enter_async_context(client)


@asynccontextmanager
async def _entered_whole(manager: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
    """Holds back a scope's cancellation until `manager` has been entered, and so can be left."""
    with anyio.CancelScope(shield=True) as entering:
        async with manager as value:
            entering.shield = False
            yield value


async def _list_tools(client: Client) -> list[ToolSpec]:
    specs: list[ToolSpec] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        specs += map(spec_of, page.tools)
        if not (cursor := page.next_cursor):
            return specs
    raise ValueError(f"its list of tools has over {_MAX_PAGES} pages")
