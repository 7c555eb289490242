"""What a run is given by whoever drives it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from proteus_bot.agent.context import Context
from proteus_bot.agent.edits import Objection
from proteus_bot.agent.events import Progress
from proteus_bot.agent.policy import Policy
from proteus_bot.agent.state import CallState, PendingCall
from proteus_bot.agent.tools import Tool
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Message, Provider
from proteus_bot.texts import Texts
from proteus_bot.tracing import NO_TRACER, Tracer

Confirm = Callable[[PendingCall], bool | Awaitable[bool]]
Lend = Callable[[bool], Sequence[Tool]]
"""Gives the driver's tools for an agent, by whether that has any of its own."""


def lend_none(has_own: bool) -> Sequence[Tool]:
    return ()


class Driver:
    """What saves a run, audits it and gives it models. This one is for an agent that runs alone."""

    tracer: Tracer = NO_TRACER

    def running(self, call: CallState) -> AbstractContextManager[None]:
        """Entered while a call's tool runs, and left once the call has ended."""
        return nullcontext()

    runs_flows = False

    async def save(self) -> None:
        """Returns once the run's state, as it is now, would survive a crash."""

    async def before_calls(self) -> None:
        """A response has just asked for calls. Raises if none of them may begin."""

    def record(self, call: CallState) -> None:
        """Notes in the audit trail that a call has ended or has begun to wait."""

    async def prepare_edit(self, request: PendingCall) -> bool:
        """Whether the call's approvers can be asked, once an edit has made it that."""
        return True

    def report_edit(self, call: CallState, objection: Objection | None) -> None:
        """Tells the call's card that its proposed edit has been made, or why it has not."""

    async def report_refused(self, tool: str) -> None:
        """Tells the operator that the model's host refuses a tool, and the run goes without it."""

    async def keep_whole(self, call: CallState, whole: str) -> None:
        """May keep a result that has been cut, and note in the call where it is."""

    def alone(
        self, queue: str, timeout: float | None, *, must: bool
    ) -> AbstractAsyncContextManager[bool]:
        """While a call is judged and run, keeps out the user's other calls of that queue.

        False if one of those takes too long, unless it `must` wait.
        """
        return nullcontext(True)

    def provider(self, own: Provider | None) -> Provider:
        """The provider to use, for an agent that may have one of its own."""
        if own is None:
            raise ConfigError("This agent has no model. Pass it a provider, or give it to a Bot.")
        return own


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInputs:
    """All that a run needs besides its own state. None of it is stored."""

    context: Context = field(default_factory=Context)
    system: str = ""
    """The instructions, worked out once for all of the run's model calls."""
    history: Sequence[Message] = ()
    driver: Driver = field(default_factory=Driver)
    lend: Lend = lend_none
    emit: Callable[[Progress], None] = lambda event: None
    streams: bool = False
    text_interval: float = 0
    confirm: Confirm | None = None
    policy: Policy = field(default_factory=Policy)
    texts: Texts = field(default_factory=Texts)
