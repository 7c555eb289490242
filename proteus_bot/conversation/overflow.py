"""Gets a turn through a host that finds its prompt too long, or refuses a part of it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from proteus_bot.agent.history import Turn, flatten, message_tokens
from proteus_bot.agent.state import RunState
from proteus_bot.conversation.turn_execution import TurnExecution
from proteus_bot.documents.files import PDF, Unreadable
from proteus_bot.documents.loading import LEFT_OUT, Shown, substituted
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    Media,
    Message,
    Request,
    ServerError,
)
from proteus_bot.llm.errors import may_be_refusal

T = TypeVar("T")

_COMPACTIONS = 2
_LEAST_ROOM = 200


class OverflowRecovery:
    """Tries a run again with less: a compacted history, a PDF's text, no lent tools, no files.

    `turns` is the history as the host took it. It is worth keeping only if the turn worked.
    `removed` are those that it no longer has.
    """

    def __init__(self, execution: TurnExecution, prefix: Request, turns: list[Turn]) -> None:
        self.turns = turns
        self.removed: list[Turn] = []
        self.dropped_own_files = self.refused_tools = False
        self.are_refused = True
        """No error so far was a 500, which may be passing."""
        self._execution, self._prefix = execution, prefix
        self._compactions, self._may_restore = 0, True

    async def run(self, run: RunState, attempt: Callable[[list[Message]], Awaitable[T]]) -> T:
        budget = self._execution.budget
        if not run.iterations:
            budget.admit(self._prefix, run.messages)
        if self.turns and not budget.fits(self._prefix, [*flatten(self.turns), *run.messages]):
            await self._shrink(run)
        has_had_500 = False
        while True:
            history = await self._history(run)
            try:
                result = await attempt(history)
                break
            except ContextOverflowError:
                if history != flatten(self.turns):
                    self._may_restore = False
                elif self.turns:
                    await self._shrink(run)
                elif not self._halve_results(run):
                    raise
            except (BadRequestError, ServerError) as error:
                if isinstance(error, ServerError) and not may_be_refusal(error):
                    raise
                has_files = any(m.media for m in [*history, *run.messages])
                has_extras = has_files or self._execution.loan.stands_alone
                if isinstance(error, ServerError) and has_extras and not has_had_500:
                    has_had_500 = True  # it may only have been the last of the quick retries
                    continue
                self.are_refused &= isinstance(error, BadRequestError)
                if not await self._ask_for_less(run, history):
                    raise
        if self.are_refused and (stand_ins := self._execution.stand_ins):
            run.messages = [substituted(message, stand_ins) for message in run.messages]
            self.turns = [[substituted(m, stand_ins) for m in turn] for turn in self.turns]
        return result

    def _halve_results(self, run: RunState) -> bool:
        """For a host whose window is under the budget. What is cut goes on the shelf."""
        budget = self._execution.budget
        results = message_tokens(message for message in run.messages if message.results)
        least = budget.size(self._prefix, run.messages) - results * budget.scale
        room = min(budget.tokens - least, results * budget.scale) / 2
        budget.tokens = int(least + room)
        return room >= _LEAST_ROOM

    async def _history(self, run: RunState) -> list[Message]:
        """A model that can call no tool gets what its stubs stand for, as far as there is room."""
        execution, messages = self._execution, flatten(self.turns)
        if not (self._may_restore and execution.loan.is_withheld) or execution.agent.tools:
            return messages
        budget, shelf = execution.budget, execution.loan.access.shelf
        room = (
            budget.tokens - budget.size(self._prefix, [*messages, *run.messages])
        ) / budget.scale
        for at, message in reversed(list(enumerate(messages))):
            for part_id in message.stubs:
                shown = await execution.attachments.restore(shelf, part_id)
                if (room := room - shown.tokens) < 0:
                    return messages
                messages[at] = shown.added_to(messages[at])
        return messages

    async def _ask_for_less(self, run: RunState, history: Sequence[Message]) -> bool:
        """The least loss first. Lent tools come back when files go, as those may be the cause."""
        loan = self._execution.loan
        if await self._unfold_pdfs([*history, *run.messages]):
            return True
        if loan.stands_alone and not loan.is_withheld:
            loan.is_withheld = self.refused_tools = True
            return True
        if self.refused_tools:
            loan.is_withheld = self.refused_tools = False
        if self._withhold(run.messages):
            self.dropped_own_files = True
            return True
        return self._withhold(history)

    async def _unfold_pdfs(self, messages: Sequence[Message]) -> bool:
        """Whether there were any."""
        execution = self._execution
        pdfs = {ref: one for ref, one in self._files_in(messages).items() if one.mime_type == PDF}
        for ref, pdf in pdfs.items():
            try:
                execution.stand_ins[ref] = await execution.attachments.unfold(pdf)
            except Unreadable:
                execution.stand_ins[ref] = LEFT_OUT
        return bool(pdfs)

    async def _shrink(self, run: RunState) -> None:
        turns = self.turns
        while self._execution.referred_to:  # the history may lose them
            again = Shown(bulk=self._execution.referred_to.pop(0))
            run.messages[0] = again.added_to(run.messages[0])
        await self._compact(run)
        kept = set(map(id, self.turns))
        self.removed += [turn for turn in turns if id(turn) not in kept]

    async def _compact(self, run: RunState) -> None:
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
        files = self._files_in(messages)
        self._execution.stand_ins |= dict.fromkeys(files, LEFT_OUT)
        return bool(files)

    def _files_in(self, messages: Sequence[Message]) -> dict[str, Media]:
        """Those that the host is still sent."""
        sent = (substituted(message, self._execution.stand_ins) for message in messages)
        return {media.ref: media for message in sent for media in message.media if media.ref}
