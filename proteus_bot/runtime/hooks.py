"""The author's own code that the runtime calls, besides tools."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from proteus_bot.agent.concurrency import call
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.state import StopReason
from proteus_bot.agent.tools import TIMEOUT_SECONDS
from proteus_bot.llm import Usage
from proteus_bot.runtime.audit import AuditEntry

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TurnReport:
    """A turn that waits for approval is reported twice: as `pending`, and when it has gone on."""

    text: str
    stop_reason: StopReason
    usage: Usage
    calls: list[AuditEntry]
    seconds: float


@dataclass(frozen=True, slots=True)
class Callback:
    """Handles a command, a button or an update. Text that it returns is sent to the chat."""

    function: Callable[..., Any]
    description: str = ""
    idempotent: bool = False
    is_markdown: bool = True
    control: Literal["new", "stop", "forget"] | None = None
    """The conversation carries this out itself. `function` answers where it is not allowed."""


@dataclass
class Hooks:
    rules: list[Rule] = field(default_factory=list)
    callbacks: dict[str, Callback] = field(default_factory=dict)
    """By `command:NAME`, `button:NAME` or `update:TYPE`."""
    before_turn: list[Callable[..., Any]] = field(default_factory=list)
    after_turn: list[Callable[..., Any]] = field(default_factory=list)
    on_error: list[Callable[..., Any]] = field(default_factory=list)

    def named(self, kind: str) -> dict[str, Callback]:
        prefix = f"{kind}:"
        return {
            k.removeprefix(prefix): c for k, c in self.callbacks.items() if k.startswith(prefix)
        }


async def call_in_time(function: Callable[..., Any], *arguments: Any) -> Any:
    """A hook or a handler that hangs must not hold its chat for ever."""
    async with asyncio.timeout(TIMEOUT_SECONDS):
        return await call(function, *arguments)


async def notify(hooks: Iterable[Callable[..., Any]], *arguments: Any) -> None:
    """For hooks that only listen: one that raises harms nothing else."""
    for hook in hooks:
        try:
            await call_in_time(hook, *arguments)
        except Exception:
            log.exception("The hook %s raised", getattr(hook, "__name__", hook))
