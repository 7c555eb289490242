"""An MCP server's tools as ordinary tools: validated, under the policy, and gated by default."""

import re
from collections.abc import Collection, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self, Unpack

from proteus_bot.agent.arguments import Arguments
from proteus_bot.agent.context import Context
from proteus_bot.agent.tools import Tool, ToolOptions, Toolset
from proteus_bot.errors import ConfigError
from proteus_bot.llm import ToolSpec
from proteus_bot.redaction import keep_secret

if TYPE_CHECKING:
    from proteus_bot.agent.mcp_link import Link


class MCPTools(Toolset):
    """Put it among an agent's or a bot's `tools`.

    Args:
        server: A URL, or a command as a list of words.
        env: For a command, which inherits little more than `PATH` and `HOME`.
        headers: For a URL.
        only: The tools to take, by the server's names. Without it, all of them.
        prefix: Goes before each name, to keep two servers' tools apart.
        per_tool: Options for single tools, by the server's names. They win over `options`.
        options: As for `@tool`, for all the tools. `confirm` is true unless you say otherwise:
            what a server says of its own tools, such as that one only reads, is not trusted.
    """

    def __init__(
        self,
        server: str | Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        only: Collection[str] | None = None,
        prefix: str = "",
        per_tool: Mapping[str, ToolOptions] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        if not server or (
            isinstance(server, str) and not re.match(r"https?://\w|https?://\[", server)
        ):
            raise ConfigError(
                'MCPTools takes an http(s) URL, or a command as a list: ["python", "server.py"].'
            )
        if not (find_spec("mcp") and find_spec("regress")):
            raise ConfigError("MCPTools needs the `mcp` extra: pip install mcp regress")
        self._server, self._env, self._headers = server, dict(env or {}), dict(headers or {})
        self._only, self._prefix = [only] if isinstance(only, str) else only, prefix
        self._options, self._per_tool = options, per_tool or {}
        self._link: Link | None = None
        self._users = 0
        for name, value in self._headers.items():
            if re.search("auth|key|token|secret", name, re.IGNORECASE):
                keep_secret(value.rpartition(" ")[2])

    async def __aenter__(self) -> Self:
        """Several agents may share it. The first to come connects, and the last to leave closes."""
        from proteus_bot.agent.mcp_link import Link

        link = self._link = self._link or Link(self._server, self._env, self._headers)
        self._users += 1
        try:
            if self.tools is None:
                self.tools = [self._tool(link, spec) for spec in self._chosen(await link.specs())]
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if self._link and not self._users:
            link, self._link, self.tools = self._link, None, None
            await link.close()

    def _chosen(self, specs: list[ToolSpec]) -> list[ToolSpec]:
        offered = [spec.name for spec in specs]
        if unknown := {*(self._only or ()), *self._per_tool} - set(offered):
            raise ConfigError(
                f"The MCP server has no tool {min(unknown)!r}. It has: {', '.join(offered)}."
            )
        return [spec for spec in specs if self._only is None or spec.name in self._only]

    def _tool(self, link: "Link", spec: ToolSpec) -> Tool:
        from proteus_bot.agent.mcp_schema import repaired, validator_of

        spec = repaired(spec)

        async def invoke(context: Context, arguments: Arguments) -> object:
            return await link.call(spec.name, arguments, tool.timeout)

        # MCP allows longer names than model hosts do, and dots in them.
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", self._prefix + spec.name)[:64]
        options: ToolOptions = {"name": name, "confirm": True}
        for layer in (self._options, self._per_tool.get(spec.name, {})):
            if "approvers" in layer and not options["confirm"]:
                options["confirm"] = True
            options.update(layer)
        tool = Tool(spec, invoke, validator_of(spec), options)
        return tool
