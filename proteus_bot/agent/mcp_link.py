"""The connection to one MCP server, through the official SDK. Imported only when it is used.

A call that meets a closed connection cannot tell whether the server got it. So the server is asked
something harmless first. If that fails, nothing has happened and it is safe to connect again; only
a server that dies during the call itself leaves the outcome unknown.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

import httpx2
from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from referencing import Registry
from yarl import URL

from proteus_bot.agent.tools import Arguments, OutcomeUnknown, ToolError, defaults_of
from proteus_bot.errors import ConfigError
from proteus_bot.llm import ToolSpec
from proteus_bot.logs import get_logger
from proteus_bot.redaction import redact
from proteus_bot.tasks import cancel

log = get_logger(__name__)

_START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
_MAX_PAGES = 100


class Link:
    def __init__(
        self, server: str | Sequence[str], env: dict[str, str], headers: dict[str, str]
    ) -> None:
        self._server, self._env, self._headers = server, env, headers
        # A URL's path and a command's arguments often hold a key.
        self._name = URL(server).host_port_subcomponent if isinstance(server, str) else server[0]
        self._connection: _Connection | None = None
        self._replacing = asyncio.Lock()
        self._is_closed = False

    async def specs(self) -> list[ToolSpec]:
        try:
            async with asyncio.timeout(_START_SECONDS):
                return await _list_tools(await self._live_client())
        except Exception as error:
            raise ConfigError(
                f"Cannot use the MCP server {self._name} ({_cause(error)}). "
                "Check its command or address, and its credentials."
            ) from None

    async def call(self, tool: str, arguments: Arguments) -> str:
        try:
            client = await self._live_client()
        except Exception as error:
            log.warning("The MCP server %s is down: %s", self._name, _cause(error))
            raise ToolError("The tool's server is down, so the call was not made.") from None
        try:
            result = await client.call_tool(tool, arguments)
        except MCPError as error:
            # A gateway's 502 or 504 arrives as an internal error.
            if isinstance(error, ConnectionClosedError) or error.code == types.INTERNAL_ERROR:
                raise OutcomeUnknown(f"The MCP server {self._name}: {_cause(error)}") from None
            raise ToolError(redact(error.message)) from None
        if result.is_error:
            raise ToolError(redact(_text_of(result)) or "The tool failed.")
        return _text_of(result)

    async def close(self) -> None:
        self._is_closed = True
        if self._connection:
            await self._connection.close()

    async def _live_client(self) -> Client:
        tried = self._connection
        if tried:
            try:
                client = await tried.client()
                await client.list_tools()
            except Exception as error:
                log.warning("Connecting again to the MCP server %s: %s", self._name, _cause(error))
            else:
                return client
        async with self._replacing:
            if tried and self._connection is tried:
                await tried.close()
            if self._is_closed:
                raise ConnectionError("The agent has been closed.")
            if self._connection is None or self._connection is tried:
                self._connection = _Connection(self._connect())
        return await self._connection.client()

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
                transport = stdio_client(parameters)
            # A result of the wrong shape is still a result: the tool has run.
            client = Client(transport, cache=None, validate_tool_results=False)
            yield await stack.enter_async_context(client)


class _Connection:
    """The SDK's client must be entered and left by one task, which no caller lives to be."""

    def __init__(self, connect: AbstractAsyncContextManager[Client]) -> None:
        self._client: Client | None = None
        self._failure = "closed"
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._hold(connect))
        self._task.add_done_callback(lambda _: self._settled.set())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None or self._task.done():
            raise ConnectionError(self._failure)
        return self._client

    async def close(self) -> None:
        self._closing.set()
        await (asyncio.wait([self._task]) if self._client else cancel(self._task))

    async def _hold(self, connect: AbstractAsyncContextManager[Client]) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS) as starting, connect as self._client:
                starting.reschedule(None)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._failure = _cause(error)


def validator_of(spec: ToolSpec) -> Callable[[Arguments], Arguments]:
    kind = validators.validator_for(spec.parameters, default=Draft202012Validator)
    validator = kind(spec.parameters, registry=Registry())  # empty, so no `$ref` is ever fetched

    def validate(arguments: Arguments) -> Arguments:
        json.dumps(arguments, allow_nan=False)  # NaN would slip past a rule such as "above 50"
        for error in validator.iter_errors(arguments):
            raise ValueError(f"{error.json_path}: {error.message}")
        filled = defaults_of(spec) | arguments
        return filled if validator.is_valid(filled) else arguments

    return validate


async def _list_tools(client: Client) -> list[ToolSpec]:
    specs: list[ToolSpec] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        specs += (ToolSpec(t.name, t.description or "", t.input_schema) for t in page.tools)
        if not (cursor := page.next_cursor):
            return specs
    raise ValueError(f"its list of tools has over {_MAX_PAGES} pages")


def _text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(map(_block_text, result.content))


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"[{name}: {uri}]"
    return f"[Left out: content of the type {block.type}.]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return redact(" ".join(str(error).split()) or type(error).__name__)
