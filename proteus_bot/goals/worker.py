"""The bot's own agent loop, policy and gate, under a goal's grants and limits."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace

from proteus_bot.agent import Action, Approvers, Ask, Context
from proteus_bot.agent.history import request_tokens
from proteus_bot.agent.state import CallState
from proteus_bot.goals.goal import Goal, Stage, Step
from proteus_bot.goals.world import clipped, quoted
from proteus_bot.llm import LLMError, Provider, Request, Response, StreamEvent
from proteus_bot.runtime.budgets import Metered
from proteus_bot.runtime.execution import Execution
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.services import Runtime

_NOTE_CHARS = 1000


class LimitReached(LLMError):
    """A call that is refused, and so costs nothing. The message is for the goal's chat."""


class Worker(Execution):
    def __init__(
        self, runtime: Runtime, hold: Hold, context: Context, goal: Goal, stage: Callable[[], None]
    ) -> None:
        super().__init__(runtime, hold, context, stage)
        self._goal, self._tokens_before = goal, goal.tokens

    @property
    def tokens(self) -> int:
        return self._tokens_before + self.usage.total_tokens

    def note(self, stage: Stage, text: str) -> None:
        self._goal.path.append(Step(self._hold.now(), stage, clipped(text, _NOTE_CHARS)))

    def within_grants(self, action: Action) -> Ask | None:
        """A tool that declares no effects might have any, so no grant covers it."""
        return None if action.effects and action.effects <= self._goal.grants else Ask()

    def record(self, call: CallState) -> None:
        super().record(call)
        made = f"{call.call.name} {quoted(call.arguments, _NOTE_CHARS // 2)}"
        if call.outcome:
            self.note("execution", f"{made} ({call.policy or '-'}) {call.outcome}: {call.result}")
        elif call.request:
            self.note("policy", f"{made} needs approval")
            if call.request.approvers.asker_alone:
                call.request = replace(call.request, approvers=_approvers_for(self._goal))

    def provider(self, own: Provider | None) -> Metered:
        metered = super().provider(own)
        return replace(metered, provider=_Checked(metered.provider, self._take_step))

    def _take_step(self, request: Request) -> None:
        goal, texts = self._goal, self._runtime.texts
        if goal.steps >= goal.limits.steps:
            raise LimitReached(texts.goal_out_of_steps.format(limit=goal.limits.steps))
        if self.tokens + request_tokens(request) > goal.limits.tokens:
            raise LimitReached(texts.goal_out_of_tokens.format(limit=goal.limits.tokens))
        goal.steps += 1


def _approvers_for(goal: Goal) -> Approvers:
    """Who stands in for "the asker", where that is a rule or someone who is not in the chat."""
    chat, creator = goal.chat, goal.creator
    if goal.approvers:
        return goal.approvers
    if chat is None or chat.channel != "telegram" or (creator and creator.chat.key == chat.key):
        return Approvers()
    if chat.is_group:
        return Approvers(owners=True, admins=True)
    return Approvers(chat=int(chat.id), topic=chat.topic)


@dataclass(frozen=True, slots=True)
class _Checked:
    provider: Provider
    check: Callable[[Request], None]

    async def complete(self, request: Request) -> Response:
        self.check(request)
        return await self.provider.complete(request)

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        self.check(request)
        return self.provider.stream(request)
