"""A flow's mail during one claim: what bears on the flow, and what becomes of the rest."""

from proteus_bot.features.flows.endings import End
from proteus_bot.features.flows.held import HeldFlow
from proteus_bot.features.flows.parts import FlowParts
from proteus_bot.messaging import flows
from proteus_bot.messaging.attached import SessionRecord
from proteus_bot.messaging.cards import Press, PressOutcome
from proteus_bot.messaging.entries import Asking, Wake, post_to
from proteus_bot.runs.execution import Execution
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Item


class Mailbox:
    def __init__(self, parts: FlowParts, session: HeldSession, record: SessionRecord) -> None:
        self._parts, self._session, self._record = parts, session, record
        self.items = [(item, flows.MAIL.decode(item.body)) for item in session.items if item.body]
        self.answers: list[tuple[Item, flows.Mail]] = []
        """What may bear on the open question. The replay takes out what it uses."""

    async def read(self, flow: HeldFlow, execution: Execution) -> End | None:
        """Leaves what bears on the open question to the replay, which knows what is asked."""
        session, state = self._session, flow.state
        entry, end = flow.journal.open, None
        asked = len(flow.journal.entries) - 1 if entry and entry.kind == "ask" else None
        for item, mail in self.items:
            match mail:
                case flows.Chosen() if mail.origin.user.id != flow.user.id:
                    await acknowledge(self._parts, mail, "forbidden")
                case flows.Chosen(number, flows.CANCEL) if number == asked:
                    await acknowledge(self._parts, mail, "accepted")
                    end = End("cancelled")
                case flows.Cancel(is_quiet):
                    end = end or End("cancelled", is_quiet=is_quiet)
                case flows.Chosen(number, flows.DONE) if number == asked:
                    await acknowledge(self._parts, mail, "accepted")
                    # A press comes straight here, ahead of files that its conversation still has.
                    closing = Asking(flow.id, str(flow.user.id), "closing", number)
                    session.stage(post_to(flow.chat, closing))
                case flows.Chosen() | flows.Typed() | flows.AskAgain() | flows.Closed() if (
                    mail.question == asked
                ):
                    self.answers.append((item, mail))
                    continue
                case Wake() if state.waiting.find(mail):
                    execution.wake(state.run, mail)
                    state.caller = mail.caller or state.caller
                case _:
                    await self._turn_away(mail)
            session.consume([item])
        return end

    def drop_unread_answers(self, flow: HeldFlow) -> None:
        """They were for the open question, and not for the model. The end is their outcome."""
        entry = flow.journal.open
        if not (entry and entry.kind == "ask"):
            return
        for item, mail in self.answers.copy():
            if isinstance(mail, flows.Typed) and not mail.is_with_staff:
                self.answers.remove((item, mail))
                self._session.consume([item])
                flow.take(mail.messages)

    async def turn_away_all(self) -> None:
        remaining = self._session.remaining()
        for item, mail in self.items:
            if item.id in remaining:
                await self._turn_away(mail)
        self._session.consume(self._session.items)

    async def turn_away_late_answers(self) -> None:
        while self.answers:
            item, mail = self.answers.pop(0)
            self._session.consume([item])
            await self._turn_away(mail)

    async def _turn_away(self, mail: flows.Mail) -> None:
        """A message that answers nothing goes back to its conversation, unless that was erased."""
        session, record = self._session, self._record
        if isinstance(mail, flows.Chosen):
            await acknowledge(self._parts, mail, "closed")
        elif isinstance(mail, Wake):
            self._parts.executor.turn_away(session, mail.caller)
        elif isinstance(mail, flows.Typed) and record.value is not None:
            session.stage(*mail.sent_back())
        elif isinstance(mail, flows.Typed):
            self._tell_callers(mail)

    def _tell_callers(self, typed: flows.Typed) -> None:
        for origin in (message.origin for message in typed.messages if message.origin.receipt):
            self._parts.executor.turn_away(self._session, origin)


async def acknowledge(parts: FlowParts, chosen: flows.Chosen, outcome: PressOutcome) -> None:
    channel = parts.channels[chosen.origin.chat.channel]
    await channel.acknowledge(Press(chosen.origin, "approved", chosen.press), outcome)
