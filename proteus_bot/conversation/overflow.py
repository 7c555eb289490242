"""Gets a turn through a host that finds its prompt too long, or will not take its files."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from proteus_bot.agent.history import Turn, flatten
from proteus_bot.agent.state import RunState
from proteus_bot.documents.files import without
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    Message,
    Request,
    ServerError,
)
from proteus_bot.llm.errors import may_be_refusal
from proteus_bot.runs.execution import Execution

T = TypeVar("T")

_COMPACTIONS = 2


class OverflowRecovery:
    """Tries a run again with less: a compacted history, or no files.

    `turns` is the history as the host took it. It is worth keeping only if the turn worked.
    """

    def __init__(self, execution: Execution, prefix: Request, turns: list[Turn]) -> None:
        self.turns = turns
        self.dropped_own_files = False
        self._execution, self._prefix = execution, prefix
        self._compactions = 0

    async def run(self, run: RunState, attempt: Callable[[list[Message]], Awaitable[T]]) -> T:
        budget = self._execution.budget
        if not run.iterations:
            budget.admit(self._prefix, run.messages)
        if self.turns and not budget.fits(self._prefix, [*flatten(self.turns), *run.messages]):
            await self._shrink(run)
        are_refused, has_had_500 = True, False
        while True:
            try:
                result = await attempt(flatten(self.turns))
                break
            except ContextOverflowError:
                if not self.turns:
                    raise
                await self._shrink(run)
            except (BadRequestError, ServerError) as error:
                if isinstance(error, ServerError) and not may_be_refusal(error):
                    raise
                has_files = any(m.media for m in [*flatten(self.turns), *run.messages])
                if isinstance(error, ServerError) and has_files and not has_had_500:
                    has_had_500 = True  # it may only have been the last of the quick retries
                    continue
                are_refused &= isinstance(error, BadRequestError)  # a 500 may be passing too
                if self._withhold(run.messages):
                    self.dropped_own_files = True
                elif not self._withhold(flatten(self.turns)):
                    raise
        if are_refused and (withheld := self._execution.withheld_files):
            run.messages = [without(message, withheld) for message in run.messages]
            self.turns = [[without(message, withheld) for message in turn] for turn in self.turns]
        return result

    async def _shrink(self, run: RunState) -> None:
        self._compactions += 1
        if self._compactions > _COMPACTIONS:
            self.turns = []
            return
        execution, budget = self._execution, self._execution.budget
        provider = execution.provider(execution.agent.provider)
        try:
            self.turns = await budget.shrink(provider, self._prefix, self.turns, run.messages)
        except ServerError as error:
            # A 500 that comes again may be for the summary alone. This turn has been parked, so
            # it works on a copy of the history, and the stored one stays whole.
            if not (may_be_refusal(error) and execution.waiting.outage):
                raise
            self.turns = budget.trim(self._prefix, self.turns, run.messages)

    def _withhold(self, messages: Sequence[Message]) -> bool:
        """Whether those messages had files that were not yet withheld."""
        fresh = {
            m.ref for message in messages for m in message.media if m.ref
        } - self._execution.withheld_files
        self._execution.withheld_files |= fresh
        return bool(fresh)
