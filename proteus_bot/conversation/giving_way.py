"""How a conversation and its turns give way while their chat is taken over.

Messages are diverted, with no slot, rate or budget. A turn ends before its next request to the
model, in the middle of one, or before the calls that one asks for. Tools that are running finish,
and open cards can still be decided, but no new card or flow begins.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat
from proteus_bot.conversation import agenda
from proteus_bot.conversation.state import Conversation
from proteus_bot.conversation.work import Answer, Drop, Mail, Recover, Resume, Withdraw, Work
from proteus_bot.errors import Interruption
from proteus_bot.llm import Message
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import LiveTurn
from proteus_bot.messaging.entries import Incoming
from proteus_bot.messaging.take_overs import TakeOvers, Unanswered, Untold, divert
from proteus_bot.runs.execution import Execution
from proteus_bot.runs.waiting import ForFlow, ForVerdict, Wait
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Conflict

_ENDING = "[Staff took over the chat here]"
_RESULT_CHARS = 300


class TakenOver(Exception):
    """The model is not to be asked, nor its new calls made."""


@dataclass(frozen=True)
class Diversion:
    take_overs: TakeOvers
    access: Access

    async def work(self, conversation: Conversation, mail: Mail) -> Work | None:
        """What a chat that is taken over does in place of the agenda's next work."""
        state, session, chat = conversation.state, conversation.session, conversation.chat
        if not self.take_overs.can_be(chat):
            return None
        delays: list[Wait] = [wait for one in state.parked for wait in one.waiting.recoveries]
        has_messages = any(isinstance(entry, Incoming) for _, entry in mail)
        if not ((delays or has_messages) and await self.take_overs.of(chat)):
            return None
        match agenda.next_work(replace(state, parked=[], deferred={}), mail, chat, session.now()):
            case Recover() | Resume():
                return None
            case _ if delays:  # their messages came first
                return Withdraw(delays)
            case Answer(items, messages):
                if await self.access.admit(messages[-1].origin.user, chat):
                    session.stage(*(divert(chat, Unanswered(one)) for one in messages))
                state.queued_at = None
                return Drop(items)
        return None


@dataclass(frozen=True)
class GivingWay:
    """One turn's part in it."""

    take_overs: TakeOvers
    session: HeldSession
    chat: Chat
    run: RunState

    async def is_due(self) -> bool:
        return bool(await self.take_overs.of(self.chat))

    async def raise_if_due(self) -> None:
        if await self.is_due():
            raise TakenOver

    @asynccontextmanager
    async def watching(self, turn: LiveTurn) -> AsyncIterator[None]:
        """A take-over ends the preview, and raises `TakenOver` unless a call would be cut off."""
        if not self.take_overs.can_be(self.chat):
            yield
            return
        scope = asyncio.timeout(None)

        def interrupt() -> None:
            turn.is_held = lambda: False
            if not (any(self.run.open_calls()) or scope.expired()):
                scope.reschedule(0)

        try:
            async with scope:
                with self.take_overs.watching(self.chat, interrupt):
                    yield
        except TimeoutError:
            if scope.expired():
                raise TakenOver from None
            raise

    def refuse(self, execution: Execution, waits: Sequence[Wait]) -> list[Wait]:
        """Ends the calls that these new cards and flows are for, and gives the waits that are left.

        What follows from an approver's edit or approval is theirs, and not the model's.
        """
        calls = {
            call.id: call for call in self.run.open_calls() if not (call.edits or call.decided_by)
        }
        left = []
        for wait in waits:
            match wait:
                case ForVerdict(approval) if approval.call.id in calls:
                    call = calls[approval.call.id]
                case ForFlow() if wait.call in calls:
                    call = calls[wait.call]
                case _:
                    left.append(wait)
                    continue
            call.abandon("staff took over the chat")
            execution.record(call)
        return left

    def end(self, execution: Execution) -> None:
        """An answer that is written already leaves the history too, since nobody will see it."""
        run = self.run
        execution.end(run, "stopped", _ENDING)
        run.messages[-1] = Message.assistant(_ENDING)
        run.stop_reason, run.text, run.remarks = "stopped", "", []

    def divert(self, messages: Sequence[Incoming]) -> None:
        """Those, and what the run's calls have come to. The turn itself answers a caller."""
        for message in messages:
            unanswered = replace(message, origin=replace(message.origin, receipt=None))
            self.session.stage(divert(self.chat, Unanswered(unanswered)))
        results = [(r.name, r.text[:_RESULT_CHARS]) for m in self.run.messages for r in m.results]
        if results and self.run.stop_reason:
            self.session.stage(divert(self.chat, Untold(results)))

    async def commit_unless_due(self) -> None:
        """For the model's answer. If a take-over came first, the next claim starts from that."""
        if self.take_overs.can_be(self.chat):
            self.session.stage(self.take_overs.change(self.chat, None, None))
            try:
                await self.session.commit()
            except Conflict:
                raise Interruption from None
