"""Writes a conversation's summary in a session of its own, so that no answer waits for it.

The order and then its result are one record of the chat's, changed by compare-and-set. So a
summary of what has been cleared or erased meanwhile is dropped. A signal also ends its request,
and it is not sent again.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field

from proteus_bot.agent.history import Turn, flatten
from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.lending import Lender
from proteus_bot.conversation.stubs import points_to_shelf
from proteus_bot.llm import LLMError, Message
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import chat_of, session_of
from proteus_bot.runs.budgets import BudgetSpent
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Execution, Executor
from proteus_bot.runs.outages import AuthorsCodeFailed
from proteus_bot.runs.waiting import Waiting
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Conflict, Put, Release, SessionStore, Signal, Writes

log = get_logger(__name__)

LANE = "summary"
_ROOM_TO_ASK = Message.user(" " * 400)


@dataclass(frozen=True, slots=True)
class Order:
    """`user` is charged for it."""

    user: User
    turns: list[Turn]
    is_nearly_full: bool
    scale: float
    cache_key: str
    kind: Literal["order"]


@dataclass(frozen=True, slots=True)
class Written:
    """The summary, or None if the model would write none."""

    turn: Turn | None
    left_out: int
    """Of the order's newest turns, as they did not fit."""
    kind: Literal["written"]


_RECORD: Codec[Order | Written] = Codec(
    Annotated[Order | Written, Field(discriminator="kind")], sparse=True
)


@dataclass(frozen=True)
class Summaries(Processor):
    store: SessionStore
    channels: Channels
    executor: Executor
    contexts: Contexts
    lender: Lender
    _writing: dict[str, asyncio.Timeout] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.store.on_signal(self._hear)

    def _hear(self, signal: Signal) -> None:
        if (writing := self._writing.get(signal.topic)) and not writing.expired():
            writing.reschedule(0)

    def order(self, chat: Chat, order: Order) -> Writes:
        return Writes.of(self._put(chat, _RECORD.encode(order)), nudge(_session_of(chat)))

    async def state_of(self, chat: Chat) -> Order | Written | None:
        """None if it has failed."""
        value = await self._get(chat)
        return _RECORD.decode(value) if value else None

    def removal(self, chat: Chat) -> Writes:
        return Writes.of(self._put(chat, None), Signal(_session_of(chat), b""))

    async def process(self, session: HeldSession) -> Release:
        chat = chat_of(session.id)
        self.channels.require(chat.channel)  # for the history's files
        try:
            async with asyncio.timeout(None) as self._writing[session.id]:
                result = await self._result(session, chat)
        except TimeoutError:
            if not self._writing[session.id].expired():
                raise
            result = None
        finally:
            del self._writing[session.id]
        if result:
            session.stage(result)
            with suppress(Conflict):
                await session.commit()
        session.consume(session.items)
        return Release()

    async def give_up(self, session: HeldSession, reason: str) -> None:
        session.consume(session.items)
        session.stage(self.removal(chat_of(session.id)))

    async def _result(self, session: HeldSession, chat: Chat) -> Put | None:
        value = await self._get(chat)
        if not (value and isinstance(order := _RECORD.decode(value), Order)):
            return None
        written = await self._write(session, chat, order)
        return replace(self._put(chat, _RECORD.encode(written) if written else None), expect=value)

    async def _write(self, session: HeldSession, chat: Chat, order: Order) -> Written | None:
        context = self.contexts.make(session, order.user, chat)
        execution = Execution(self.executor, session, context, Waiting(), lambda: None)
        with execution.traced("summary"):
            return await self._summarise(execution, session, chat, order)

    async def _summarise(
        self, execution: Execution, session: HeldSession, chat: Chat, order: Order
    ) -> Written | None:
        execution.budget.scale, execution.cache_key = order.scale, order.cache_key
        execution.confirm = partial(self._confirm, session, chat, order)
        loan = self.lender.loan(
            chat, RunState([]), execution.texts, lambda: points_to_shelf(chain(*order.turns))
        )
        execution.lend, budget, turns = loan, execution.budget, order.turns
        try:
            await execution.load_profile()
            provider = execution.provider(execution.agent.provider)
            prefix = await execution.prefix()
            while len(turns) > 1 and not budget.fits(prefix, [*flatten(turns), _ROOM_TO_ASK]):
                turns = turns[:-1]
            summary = await budget.summarise(provider, prefix, turns)
            if summary is None and loan.stands_alone:  # the host may take no tools
                prefix = replace(prefix, tools=())
                summary = await budget.summarise(provider, prefix, turns)
            if summary is None and order.is_nearly_full:  # its window may be under our budget
                turns = turns[: (len(turns) + 1) // 2]
                summary = await budget.summarise(provider, prefix, turns)
        except (LLMError, BudgetSpent, AuthorsCodeFailed) as error:
            log.warning("The summary failed, so the history stays as it is for now: %r", error)
            execution.tracer.fail(error)
            return None
        return Written(summary, len(order.turns) - len(turns), "written")

    async def _confirm(self, session: HeldSession, chat: Chat, order: Order) -> None:
        """A signal can be lost."""
        await session.confirm()
        if await self.state_of(chat) != order:
            raise LLMError("It is no longer wanted.")

    async def _get(self, chat: Chat) -> bytes | None:
        return await ChatData(self.store, chat).get(_key(chat))

    def _put(self, chat: Chat, value: bytes | None) -> Put:
        return ChatData(self.store, chat).put(_key(chat), value)


def _session_of(chat: Chat) -> str:
    return f"{LANE}:{session_of(chat).partition(':')[2]}"


def _key(chat: Chat) -> str:
    return f"summary/{chat.topic or 0}"
