"""Drives an agent under a hold: durable, metered and audited, with cards at the gate.

Conversations and goals both run their agents through this.
"""

import logging
from collections.abc import Callable, Sequence

from proteus_bot import logs
from proteus_bot.agent import Context, HistoryBudget
from proteus_bot.agent.events import Progress, ToolFinished
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.scope import Host, Scope
from proteus_bot.agent.state import CallState, RunState, StopReason
from proteus_bot.llm import Message, Provider, Usage
from proteus_bot.runtime import audit
from proteus_bot.runtime.budgets import Metered
from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.files import WithFiles
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import Verdict
from proteus_bot.runtime.services import Runtime

log = logging.getLogger(__name__)

MAX_OPEN_APPROVALS = 20
_REASONS = {
    "denied": "It was denied. Do not try it again unless you are asked to.",
    "expired": "Nobody approved it in time.",
    "withdrawn": "The request was withdrawn.",
}
_DECIDERS = {"expired": "expiry", "withdrawn": "withdrawal"}
_NOBODY_TO_ASK = "It needs approval, and nobody who may give that can be asked from here."
_TOO_MANY = "It needs approval, and too many requests are already waiting."


class Execution(Host):
    def __init__(
        self, runtime: Runtime, hold: Hold, context: Context, stage_state: Callable[[], None]
    ) -> None:
        """`stage_state` stages the session's state, with the run in it."""
        self.context = context
        self.budget = HistoryBudget(runtime.limits.context_tokens)
        self.usage = Usage()
        self.calls: list[audit.AuditEntry] = []
        self.withheld_files: set[str | None] = set()
        self._runtime, self._hold, self._stage_state = runtime, hold, stage_state

    async def save(self) -> None:
        self._stage_state()
        await self._hold.commit()

    def record(self, call: CallState) -> None:
        entry = audit.record(self._hold, self.context, call, self._runtime.limits.audit_seconds)
        self.calls.append(entry)
        # The name of an unknown tool is the model's text, which must not become a metric's label.
        self._runtime.observer.tool(entry.tool if call.policy else "", entry.outcome)

    def provider(self, own: Provider | None) -> Metered:
        runtime = self._runtime
        loaded = WithFiles(runtime.models.get(own), runtime.files, self.withheld_files)
        return Metered(loaded, runtime.budgets, self._hold, self.context.user, self._count)

    def _count(self, estimate: int, usage: Usage) -> None:
        self.usage += usage
        self.budget.observe(estimate, usage.input_tokens)
        self._runtime.observer.tokens(usage)

    async def advance(
        self,
        agent: Runnable,
        run: RunState,
        history: Sequence[Message],
        waiting: Sequence[Approval],
        *,
        rules: Sequence[Rule] = (),
        emit: Callable[[Progress], None] = lambda event: None,
    ) -> list[Approval]:
        """Runs until the end or the gate, and returns the approvals that it needs beyond those
        `waiting`. The caller opens them, in the commit that saves the run."""
        logs.run_id.set(run.id)
        runtime = self._runtime
        all_rules = (*runtime.hooks.rules, *rules)
        scope = Scope(self.context, history, self, emit, True, None, all_rules, runtime.texts)
        asked = {approval.call.id: approval for approval in waiting}
        while True:
            await agent.advance(run, scope)
            if await self._ask_for_all(run, asked, emit):
                return list(asked.values())[len(waiting) :]

    async def _ask_for_all(
        self, run: RunState, asked: dict[str, Approval], emit: Callable[[Progress], None]
    ) -> bool:
        """False if a call had to be denied instead, so that the run can go further."""
        user, chat = self.context.user, self.context.chat
        all_asked = True
        for call in list(run.open_calls()):
            if call.request is None or call.id in asked:
                continue
            is_full = len(asked) >= MAX_OPEN_APPROVALS
            draft = self._runtime.approvals.draft
            if not is_full and (approval := await draft(self._hold, call.request, user, chat)):
                asked[call.id] = approval
                continue
            reason = _TOO_MANY if is_full else _NOBODY_TO_ASK
            log.warning("Denied a call to %s. %s", call.call.name, reason)
            call.decide(False, reason=reason)
            self.record(call)
            emit(ToolFinished(call.id, call.call.name, "denied", call.result))
            all_asked = False
        return all_asked

    def apply(self, run: RunState, approval: Approval, verdict: Verdict) -> None:
        for call in list(run.open_calls()):
            if call.id == approval.call.id and call.stage == "asking":
                by = _DECIDERS.get(verdict.ruling) or (str(verdict.by.id) if verdict.by else None)
                call.decide(verdict.ruling == "approved", by, _REASONS.get(verdict.ruling, ""))
                if call.outcome:
                    self.record(call)

    def finish(self, run: RunState, reason: StopReason, text: str) -> None:
        """Ends a run from outside, as a whole turn."""
        if run.stop_reason is None:
            cut_off = list(run.open_calls())
            run.finish(reason, text)
            for call in cut_off:
                self.record(call)
