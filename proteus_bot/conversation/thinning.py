"""Keeps a conversation's prompt cheap, and moves what leaves it to the shelf.

A host bills the start of a prompt at a tenth while it has that cached, for a few minutes. So within
a sitting the history only grows. After a pause the cache is cold and a change costs nothing: what
is bulky becomes stubs, and turns before the last ten give way to a summary.

That summary is written beforehand, while the cache is warm. It covers all turns up to then, the
newest too, so it serves until ten more have been taken.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from proteus_bot.agent import HistoryBudget
from proteus_bot.agent.history import Turn, flatten, message_tokens
from proteus_bot.agent.runnable import Runnable
from proteus_bot.chat import User
from proteus_bot.conversation.lending import lookups_of
from proteus_bot.conversation.state import Conversation, Sitting, SummaryPlan
from proteus_bot.conversation.stubs import Stubs, with_pointer
from proteus_bot.conversation.summaries import Order, Summaries, Written
from proteus_bot.documents.shelf import Shelves
from proteus_bot.llm import Request

PAUSE_SECONDS = 1800.0
_KEPT_TURNS = 10
_SUMMARY_AFTER_TURNS = 15
_QUIET_SECONDS = 240.0  # the sitting is probably over, and the shortest cache still lives
_WORTH_TOKENS = 200  # of the turns that would go, as a summary is not free


@dataclass(frozen=True)
class Thinning:
    """Each method is for the conversation's holder."""

    shelves: Shelves
    summaries: Summaries
    agent: Runnable

    async def before_turn(self, conversation: Conversation) -> None:
        sitting, now = conversation.state.sitting, conversation.session.now()
        is_pause = 0 < sitting.last_at <= now - PAUSE_SECONDS and conversation.has_history
        sitting.is_warm &= now < sitting.last_at + _QUIET_SECONDS
        sitting.last_at, sitting.plan = now, None
        sitting.cache_key = sitting.cache_key or secrets.token_hex(8)
        if is_pause:
            sitting.is_return = True
        if is_pause or (sitting.ordered and sitting.surplus):
            await self._thin(conversation, is_pause)

    async def _thin(self, conversation: Conversation, is_pause: bool) -> None:
        sitting, turns = conversation.state.sitting, conversation.turns
        summary = [turn for turn in turns[:1] if turn[0].tag == "summary"]
        first = start = len(summary)
        ordered, surplus = sitting.ordered, sitting.surplus
        if written := await self._collect(conversation):
            if written.turn:
                summary, sitting.covered = [written.turn], ordered - written.left_out
                surplus = min(surplus, sitting.covered)
            start = max(start, surplus)  # with no summary too, as there is no room for them
        elif not is_pause:
            return
        if is_pause:
            start = max(start, min(sitting.covered, len(turns) - _KEPT_TURNS))
        stubs = Stubs(lookups_of(self.agent))
        stubs.gather(turns[first:start])
        thinned = [*summary, *(stubs.thin(turn) if is_pause else turn for turn in turns[start:])]
        thinned = with_pointer(thinned) if start > first else thinned
        if thinned != turns:
            await self._shelve(conversation, stubs)
            conversation.rewrite(thinned)
            sitting.is_warm = False
            sitting.shift(len(turns) - len(thinned))
        conversation.stage_state()
        await conversation.session.commit()  # the turn may yet drop what it has staged

    async def _collect(self, conversation: Conversation) -> Written | None:
        """The summary that was ordered, if it is ready. One that has failed is forgotten."""
        sitting, chat = conversation.state.sitting, conversation.chat
        if not sitting.ordered or isinstance(outcome := await self.summaries.state_of(chat), Order):
            return None
        sitting.ordered = sitting.surplus = 0
        conversation.session.stage(self.summaries.removal(chat))
        return outcome

    async def replace(
        self, conversation: Conversation, turns: list[Turn], removed: Sequence[Turn]
    ) -> None:
        """For a history that had to change in the middle of a turn."""
        if removed:
            stubs = Stubs(lookups_of(self.agent))
            stubs.gather(removed)
            await self._shelve(conversation, stubs)
            conversation.replace(with_pointer(turns))
        else:
            conversation.rewrite(turns)

    async def _shelve(self, conversation: Conversation, stubs: Stubs) -> None:
        if stubs.parts:
            writes, _ = await self.shelves.of(conversation.chat).add(stubs.parts)
            conversation.session.stage(writes)

    def after_answer(
        self, conversation: Conversation, user: User, budget: HistoryBudget, prefix: Request
    ) -> None:
        """Plans a summary, if one is needed."""
        sitting, turns = conversation.state.sitting, conversation.turns
        now, covered = conversation.session.now(), max(sitting.covered, sitting.ordered)
        if budget.is_nearly_full(prefix, turns):
            if not (sitting.ordered and sitting.surplus):
                surplus = len(turns) - len(budget.recent(prefix, turns))
                sitting.plan = SummaryPlan(now, user, surplus)
        elif len(turns) - covered >= _SUMMARY_AFTER_TURNS and _is_worth_it(turns[covered:]):
            # Who has come back once will again, and the prompt is at its smallest now.
            sitting.plan = SummaryPlan(now if sitting.is_return else now + _QUIET_SECONDS, user)

    async def tend(self, conversation: Conversation) -> float | None:
        """After any work. Says when to look again."""
        session, state, chat = conversation.session, conversation.state, conversation.chat
        if conversation.is_cleared:
            session.stage(await self.shelves.of(chat).emptying(), self.summaries.removal(chat))
        if not (state.active or conversation.has_history):
            state.sitting = Sitting()  # or the session would be kept for it alone
        sitting = state.sitting
        if (plan := sitting.plan) is None or plan.at > session.now():
            return plan.at if plan else None
        turns = conversation.turns
        order = Order(plan.user, turns, plan.surplus > 0, state.scale, sitting.cache_key, "order")
        session.stage(self.summaries.order(chat, order))
        sitting.ordered, sitting.surplus = len(turns), plan.surplus
        sitting.plan, sitting.is_return = None, False
        return None


def _is_worth_it(turns: Sequence[Turn]) -> bool:
    return message_tokens(flatten(turns[:-_KEPT_TURNS])) >= _WORTH_TOKENS
