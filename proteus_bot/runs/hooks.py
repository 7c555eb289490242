"""The author's handlers and hooks, as the running bot holds them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from proteus_bot.agent import Context
from proteus_bot.agent.calling import Failed, attempt, call, name_of
from proteus_bot.agent.state import StopReason
from proteus_bot.languages import Localized
from proteus_bot.llm import Message, Usage
from proteus_bot.logs import get_logger
from proteus_bot.messaging.entries import ControlAction
from proteus_bot.runs.audit import AuditEntry
from proteus_bot.texts import Texts

log = get_logger(__name__)


@dataclass(frozen=True, slots=True)
class TurnReport:
    """How a turn went. One that waits for approval is reported as `pending`, and again after."""

    text: str
    stop_reason: StopReason
    usage: Usage
    calls: list[AuditEntry]
    """The audit's entries since the turn's last report."""
    seconds: float
    messages: Sequence[Message] = ()
    """The turn so far, from the user's message on, with its calls and their results."""
    model: str = ""
    """The last that answered. Empty if none was asked."""
    cost: float | None = None
    """Of `usage`. None if there are no prices."""


@dataclass(frozen=True, slots=True)
class Handler:
    """The function for a command, a button or an update. Text that it returns goes to the chat."""

    name: str
    """`command:NAME`, `button:NAME` or `update:TYPE`. With a filter, `:FUNCTION` follows."""
    function: Callable[..., Any]
    description: Localized | Callable[[Texts], str] = ""
    """For the menu. A command with none is not listed."""
    idempotent: bool = False
    is_built_in: bool = False
    """The framework's own, whose answers are plain text and not Markdown."""
    control: ControlAction | None = None
    """The conversation carries this out itself. `function` answers where it is not allowed."""
    is_flow: bool = False
    when: Callable[[dict[str, Any]], Any] | None = None


@dataclass
class Hooks:
    """The functions that the author has called around each turn."""

    before_turn: list[Callable[..., Any]] = field(default_factory=list)
    after_turn: list[Callable[..., Any]] = field(default_factory=list)
    on_error: list[Callable[..., Any]] = field(default_factory=list)
    on_forget: list[Callable[..., Any]] = field(default_factory=list)
    profile: list[Callable[..., Any]] = field(default_factory=list)

    async def answer_before(self, context: Context, text: str) -> str | None:
        """The first answer that a `before_turn` hook gives. A guard that fails, fails the turn."""
        for hook in self.before_turn:
            if isinstance(answer := await call(hook, context, text), str):
                return answer
        return None

    async def report(self, context: Context, report: TurnReport) -> None:
        await _notify(self.after_turn, context, report)

    async def report_error(self, context: Context, error: Exception) -> None:
        await _notify(self.on_error, context, error)


async def _notify(hooks: Iterable[Callable[..., Any]], *arguments: Any) -> None:
    """For hooks that only listen: one that fails harms nothing else."""
    for hook in hooks:
        if isinstance(failure := await attempt(hook, *arguments), Failed):
            log.error("The hook %s raised", name_of(hook), exc_info=failure.error)
