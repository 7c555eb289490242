"""The bot's own agent and policy, under a goal's grants and limits."""

from collections.abc import Callable
from dataclasses import replace

from proteus_bot.agent import Action, Approvers, Ask, Context
from proteus_bot.agent.history import request_tokens
from proteus_bot.agent.policy import Policy
from proteus_bot.agent.state import CallState, RunState
from proteus_bot.chat import TELEGRAM
from proteus_bot.features.goals.goal import Goal, Stage, TraceLine
from proteus_bot.features.goals.world import clipped, quoted
from proteus_bot.llm import LLMError, Provider, Request, Usage
from proteus_bot.llm.watched import Watched
from proteus_bot.messaging.entries import Wake
from proteus_bot.runs.budgets import Metered
from proteus_bot.runs.execution import Execution, Executor
from proteus_bot.runs.outages import AuthorsCodeFailed
from proteus_bot.runs.waiting import ForRecovery, ForVerdict, Waiting
from proteus_bot.sessions.held import HeldSession

_TRACE_CHARS = 1000


class LimitReached(LLMError):
    """A call that is refused, and so costs nothing. The message is for the goal's chat."""


class GoalExecution(Execution):
    """An execution that counts against a goal's limits, and traces what it does in its path."""

    def __init__(
        self,
        executor: Executor,
        session: HeldSession,
        context: Context,
        waiting: Waiting,
        stage_state: Callable[[], None],
        goal: Goal,
    ) -> None:
        super().__init__(executor, session, context, waiting, stage_state)
        self._goal = goal
        self.policy = Policy((*executor.rules, self._within_grants), _approvers_for(goal))

    def trace(self, stage: Stage, text: str) -> None:
        self._goal.path.append(TraceLine(self._session.now(), stage, clipped(text, _TRACE_CHARS)))

    def record(self, call: CallState) -> None:
        super().record(call)
        made = f"{call.call.name} {quoted(call.arguments, _TRACE_CHARS // 2)}"
        if call.outcome:
            self.trace("execution", f"{made} ({call.policy or '-'}) {call.outcome}: {call.result}")
        else:
            self.trace("policy", f"{made} needs approval")

    def wake(self, run: RunState | None, wake: Wake) -> None:
        if isinstance(wait := self.waiting.find(wake), ForVerdict):
            by = f" by {wake.by.id}" if wake.by else ""
            self.trace("policy", f"{wait.approval.call.tool} {wait.verdict(wake)}{by}")
        super().wake(run, wake)

    def provider(self, own: Provider | None) -> Metered:
        metered = super().provider(own)
        return replace(metered, provider=Watched(metered.provider, self._count_model_call))

    async def wait_after(self, error: LLMError | AuthorsCodeFailed) -> ForRecovery | None:
        if (wait := await super().wait_after(error)) and wait.is_hosts:
            self._goal.steps = max(self._goal.steps - 1, 0)  # an outage must not use up its limit
        return wait

    async def _within_grants(self, action: Action) -> Ask | None:
        """A tool that declares no effects might have any, so no grant covers it."""
        return None if action.effects and action.effects <= self._goal.grants else Ask()

    def _count(self, estimate: int, usage: Usage) -> None:
        super()._count(estimate, usage)
        self._goal.tokens += usage.total_tokens

    def _count_model_call(self, request: Request) -> None:
        goal, texts = self._goal, self.texts
        if goal.steps >= goal.limits.steps:
            raise LimitReached(texts.goal_out_of_steps.format(limit=goal.limits.steps))
        if goal.tokens + request_tokens(request) > goal.limits.tokens:
            raise LimitReached(texts.goal_out_of_tokens.format(limit=goal.limits.tokens))
        goal.steps += 1


def _approvers_for(goal: Goal) -> Approvers | None:
    """Who stands in for "the asker", where that is a rule or someone who is not in the chat."""
    chat, creator = goal.chat, goal.creator
    if goal.approvers:
        return goal.approvers
    # `Approvers` can name only Telegram's people and chats.
    if chat is None or chat.channel != TELEGRAM or (creator and creator.chat.key == chat.key):
        return None
    if chat.is_group or chat.subscriber:
        return Approvers(owners=True, admins=True)
    return Approvers(chat=int(chat.id), topic=chat.topic)
