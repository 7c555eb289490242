"""The execution of a conversation's turn, which has a shelf for what does not fit its prompt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from proteus_bot.agent import Context
from proteus_bot.agent.history import Turn, message_tokens
from proteus_bot.agent.state import CallState, RunState
from proteus_bot.conversation.attachments import Attachments
from proteus_bot.conversation.giving_way import GivingWay
from proteus_bot.conversation.lending import lookups_of
from proteus_bot.conversation.state import Conversation
from proteus_bot.conversation.stubs import part_for, points_to_shelf, result_stub
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.documents.reading import MAX_CHARS
from proteus_bot.documents.shelf import Part
from proteus_bot.llm import Request, ToolResult, Usage
from proteus_bot.runs.execution import Execution
from proteus_bot.runs.waiting import Waiting
from proteus_bot.store import Writes

# An hour's cache costs 0.75 more for what a request adds. About one turn in ten comes after the
# short one has run out, and then pays 1.15 more for the whole history.
_LONG_CACHE_PAYS = 0.15


class TurnExecution(Execution):
    """It lends the agent the shelf's tools, and tells the host what is worth caching."""

    def __init__(
        self,
        parts: TurnParts,
        conversation: Conversation,
        context: Context,
        waiting: Waiting,
        run: RunState,
        history: Callable[[], list[Turn]],
    ) -> None:
        session, sitting = conversation.session, conversation.state.sitting
        super().__init__(parts.executor, session, context, waiting, conversation.stage_state)
        self.lend = self.loan = parts.lender.loan(
            conversation.chat,
            run,
            self.texts,
            lambda: points_to_shelf(chain(run.messages, *history())),
        )
        self.giving_way = GivingWay(parts.take_overs, session, conversation.chat, run)
        self._files = parts.files
        self.budget.scale, self.cache_key = conversation.state.scale, sitting.cache_key
        self.referred_to: list[str] = []
        """Texts in the history that the turn's message points to, and does not repeat."""
        self._sitting = sitting
        sitting.is_warm &= not run.messages  # or it has waited, or was cut off
        self._shelved: set[str] = set()

    @property
    def attachments(self) -> Attachments:
        return Attachments(self._files, self.shelve)

    async def write(self, writes: Writes) -> None:
        await self._session.write(writes)

    async def shelve(self, parts: Sequence[Part]) -> set[str]:
        """At once, since a large file should not wait in memory for the turn's next commit."""
        writes, kept = await self.loan.access.shelf.add(parts)
        await self.write(writes)
        self._shelved |= kept
        return kept

    async def keep_whole(self, call: CallState, whole: str) -> None:
        part = part_for(call.call.name, whole)
        if len(whole) <= MAX_CHARS and await self.shelve([part]):
            call.result, call.part = call.result + result_stub(part.id), part.id

    async def before_calls(self) -> None:
        await self.giving_way.raise_if_due()

    async def _prepare(self, request: Request) -> Request:
        await self.giving_way.raise_if_due()
        request = await super()._prepare(request)
        if not self._sitting.is_warm:
            return request
        new, whole = message_tokens(request.messages[-2:]), message_tokens(request.messages)
        return replace(request, caches_long=True) if new < whole * _LONG_CACHE_PAYS else request

    def _count(self, estimate: int, usage: Usage) -> None:
        super()._count(estimate, usage)
        self._sitting.is_warm = usage.cache_read_tokens > usage.input_tokens / 2

    async def _within_budget(self, request: Request) -> Request:
        cut: dict[str, Part] = {}

        def note(result: ToolResult) -> str:
            if result.part:
                return result_stub(result.part)
            if result.name in lookups_of(self.agent):
                return ""
            part = part_for(result.name, result.text)
            return result_stub(cut.setdefault(part.id, part).id)

        request = self.budget.cut_results(request, note)
        if new := [part for part in cut.values() if part.id not in self._shelved]:
            await self.shelve(new)
        return request
