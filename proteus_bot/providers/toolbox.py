"""The tools as one host sees them: each written once, and left out if the host refuses it.

All tools go in every request, so one that the host cannot read would silence the bot. A refusal
may name that tool or give its position, and a short request with it alone confirms that. Otherwise
requests with half of the tools, and half of those, find it. They are made only for tools that the
host has never accepted, or if it speaks of a schema, so any other refusal costs nothing more.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from proteus_bot.llm import ToolSpec
from proteus_bot.logs import get_logger
from proteus_bot.providers.codec import Json, dumps

log = get_logger(__name__)

BROKEN_GRAMMAR = r"schema conversion|(parse|compile|initialize) (the )?grammar|generate parser"
"""A local server that cannot make a grammar of a schema may say so with a 500."""

_MAX_KNOWN = 4096
_ABOUT_SCHEMAS = r"schema|grammar|function_declarations|function\.parameters"
_ABOUT_THE_REST = r"^(?!.*\btools?\b).*\b(messages?\b(?!\W+:)|prompt|content|image|file|reasoning)"
# Gemini has all functions in `tools[0]`, so its own list is looked for first.
_POSITIONS = (r"function_?declarations\W{1,3}(\d{1,4})\b", r"\btools\W{1,4}(\d{1,4})\b")
_NAME = r"""(?:function|tool)(?: name)?:? \\?['"`]([\w-]+)"""
_HARMLESS = ToolSpec("ping", "Ping.", {"properties": {"text": {"type": "string"}}})


class _Written(NamedTuple):
    spec: ToolSpec  # held so that its id is not given to another object
    encoded: bytes
    definition: bytes
    """As its author gave it. This, not the object, is what a host accepts or refuses."""


@dataclass(frozen=True, slots=True)
class Refusal:
    body: str
    reason: str
    """For the operator, with no secret in it."""
    offset: int
    """How many of the host's own tools came before ours in the request."""


class Listing:
    """The tools of one request. `refused` has the reason for each that is left out."""

    def __init__(self, tools: Sequence[_Written], refused: dict[str, str] | None = None) -> None:
        self.tools, self.refused = tools, refused or {}
        self.specs = [tool.spec for tool in tools]
        self.digest = blake2b(b"".join(sorted(tool.definition for tool in tools))).digest()

    def encoded(self, last_mark: Json | None) -> list[bytes]:
        encoded = [tool.encoded for tool in self.tools]
        if encoded and last_mark:
            encoded[-1] = b"%b,%b" % (encoded[-1][:-1], dumps(last_mark)[1:])
        return encoded


Probe = Callable[[Listing], Awaitable[Refusal | None]]


class Toolbox:
    """What it learns lasts until the process ends, or the tool's definition changes."""

    def __init__(self, write: Callable[[ToolSpec], Json]) -> None:
        self._write = write
        self._written: dict[int, _Written] = {}
        self._accepted: set[bytes] = set()
        self._refused: dict[bytes, str] = {}
        self._searching = asyncio.Lock()

    def listing(self, specs: Sequence[ToolSpec]) -> Listing:
        tools, refused = [self._written.get(id(s)) or self._add(s) for s in specs], self._refused
        reasons = {
            tool.spec.name: refused[tool.definition] for tool in tools if tool.definition in refused
        }
        return Listing([tool for tool in tools if tool.definition not in refused], reasons)

    def accept(self, listing: Listing) -> None:
        self._accepted.update(tool.definition for tool in listing.tools)

    async def blame(self, refusal: Refusal, sent: Listing, probe: Probe) -> bool:
        """Whether a tool was at fault, and is left out from now on."""
        async with self._searching:  # one search serves a crowd
            if not self._has_refused(sent):
                await self._search(refusal, sent.tools, probe)
            return self._has_refused(sent)

    def _has_refused(self, sent: Listing) -> bool:
        return any(tool.definition in self._refused for tool in sent.tools)

    async def _search(self, refusal: Refusal, tools: Sequence[_Written], probe: Probe) -> None:
        named = None
        if re.search(_ABOUT_SCHEMAS, refusal.body, re.IGNORECASE):
            named = _named(refusal, tools)  # it may be named for a call to it, so it is tried too
        elif re.search(_ABOUT_THE_REST, refusal.body, re.IGNORECASE):
            return
        else:
            tools = [tool for tool in tools if tool.definition not in self._accepted]
        for suspects in filter(None, ([named] if named else [], tools)):
            if again := await self._try(suspects, probe):
                await self._convict(again, suspects, probe)
                return

    async def _convict(self, refusal: Refusal, tools: Sequence[_Written], probe: Probe) -> None:
        """No tool is at fault if even a harmless one is refused, before the search or after it."""
        harmless = self.listing([_HARMLESS])
        if await probe(harmless):
            return
        found = await self._narrow(refusal, tools, probe)
        if found and (len(tools) == 1 or not await probe(harmless)):
            for tool, why in found:
                log.warning("Going on without the tool %s. %s", tool.spec.name, why.reason)
                self._refused[tool.definition] = why.reason

    async def _narrow(
        self, refusal: Refusal, tools: Sequence[_Written], probe: Probe
    ) -> list[tuple[_Written, Refusal]]:
        if len(tools) == 1:
            return [(tools[0], refusal)]
        found = []
        for half in (tools[: len(tools) // 2], tools[len(tools) // 2 :]):
            if again := await self._try(half, probe):
                found += await self._narrow(again, half, probe)
        return found

    async def _try(self, tools: Sequence[_Written], probe: Probe) -> Refusal | None:
        refusal = await probe(listing := Listing(tools))
        if refusal is None:
            self.accept(listing)
        return refusal

    def _add(self, spec: ToolSpec) -> _Written:
        if len(self._written) >= _MAX_KNOWN:
            self._written.clear()
            self._accepted.clear()
        definition = dumps([spec.name, spec.description, spec.parameters])
        written = _Written(spec, dumps(self._write(spec)), definition)
        self._written[id(spec)] = written
        return written


def _named(refusal: Refusal, tools: Sequence[_Written]) -> _Written | None:
    by_name = {tool.spec.name: tool for tool in tools}
    for name in re.findall(_NAME, refusal.body, re.IGNORECASE):
        if name in by_name:
            return by_name[name]
    for pattern in _POSITIONS:
        if found := re.search(pattern, refusal.body, re.IGNORECASE):
            return dict(enumerate(tools, refusal.offset)).get(int(found[1]))
    return None
