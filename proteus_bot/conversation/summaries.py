"""Writes a conversation's summary in a session of its own, so that no answer waits for it.

The order and then its result are one record of the chat's, changed by compare-and-set. So a
summary of what has been cleared or erased meanwhile is dropped.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.lending import Lender
from proteus_bot.conversation.stubs import points_to_shelf
from proteus_bot.llm import LLMError
from proteus_bot.logs import get_logger
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import chat_of, session_of
from proteus_bot.runs.budgets import BudgetSpent
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Execution, Executor
from proteus_bot.runs.outages import InstructionsFailed
from proteus_bot.runs.waiting import Waiting
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Conflict, Put, Release, SessionStore, Writes

log = get_logger(__name__)

LANE = "summary"


@dataclass(frozen=True, slots=True)
class Order:
    """`user` is charged for it."""

    user: User
    turns: list[Turn]
    scale: float
    cache_key: str
    kind: Literal["order"]


@dataclass(frozen=True, slots=True)
class Written:
    """The summary, or None if the model would write none."""

    turn: Turn | None
    kind: Literal["written"]


_RECORD: Codec[Order | Written] = Codec(
    Annotated[Order | Written, Field(discriminator="kind")], sparse=True
)


@dataclass(frozen=True)
class Summaries(Processor):
    store: SessionStore
    executor: Executor
    contexts: Contexts
    lender: Lender

    def order(self, chat: Chat, order: Order) -> Writes:
        session = f"{LANE}:{session_of(chat).partition(':')[2]}"
        return Writes.of(self._put(chat, _RECORD.encode(order)), nudge(session))

    async def state_of(self, chat: Chat) -> Order | Written | None:
        """None if it has failed."""
        value = await self._get(chat)
        return _RECORD.decode(value) if value else None

    def removal(self, chat: Chat) -> Put:
        return self._put(chat, None)

    async def process(self, session: HeldSession) -> Release:
        chat = chat_of(session.id)
        value = await self._get(chat)
        if value and isinstance(order := _RECORD.decode(value), Order):
            written = await self._write(session, chat, order)
            put = self._put(chat, _RECORD.encode(written) if written else None)
            put.expect = value
            session.stage(put)
            with suppress(Conflict):
                await session.commit()
        session.consume(session.items)
        return Release()

    async def give_up(self, session: HeldSession, reason: str) -> None:
        session.consume(session.items)
        session.stage(self.removal(chat_of(session.id)))

    async def _write(self, session: HeldSession, chat: Chat, order: Order) -> Written | None:
        context = self.contexts.make(session, order.user, chat)
        execution = Execution(self.executor, session, context, Waiting(), lambda: None)
        execution.budget.scale, execution.cache_key = order.scale, order.cache_key
        execution.lend = self.lender.loan(
            chat, RunState([]), lambda: points_to_shelf(chain(*order.turns))
        )
        provider = execution.provider(execution.agent.provider)
        try:
            turn = await execution.budget.summarise(provider, await execution.prefix(), order.turns)
        except (LLMError, BudgetSpent, InstructionsFailed) as error:
            log.warning("The summary failed, so the history stays as it is for now: %r", error)
            return None
        return Written(turn, "written")

    async def _get(self, chat: Chat) -> bytes | None:
        return await ChatData(self.store, chat).get(_key(chat))

    def _put(self, chat: Chat, value: bytes | None) -> Put:
        return ChatData(self.store, chat).put(_key(chat), value)


def _key(chat: Chat) -> str:
    return f"summary/{chat.topic or 0}"
