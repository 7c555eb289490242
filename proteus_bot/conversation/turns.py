"""The ways into a turn: a message, a wake, and a crash that cut one off."""

from dataclasses import replace

from proteus_bot.agent.calling import Failed
from proteus_bot.agent.state import RunState
from proteus_bot.conversation import judging, orders
from proteus_bot.conversation.parking import Parking
from proteus_bot.conversation.state import ActiveTurn, Conversation
from proteus_bot.conversation.turn import TurnInProgress
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.conversation.work import (
    Answer,
    Mail,
    Recover,
    Resume,
)
from proteus_bot.errors import Interruption
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Wake, in_language
from proteus_bot.runs.profiles import Profile, language_of
from proteus_bot.store import Item

TurnWork = Answer | Resume | Recover


class Turns:
    """Finds or begins the turn that some work is for, and takes it."""

    def __init__(self, parts: TurnParts) -> None:
        self._parts = parts

    async def take(
        self,
        conversation: Conversation,
        work: TurnWork,
        mail: Mail,
        profile: Profile | Failed | None,
    ) -> None:
        if isinstance(work, Resume) and await judging.judge(self._parts, conversation, work, mail):
            return
        if isinstance(work, Answer):
            await self._parts.thinning.before_turn(conversation)
        if (turn := await self._turn_for(conversation, work)) is None:
            return
        turn.execution.profile = turn.execution.profile or profile
        with turn.traced():
            await self._take(turn, conversation, work, mail)

    async def _take(
        self, turn: TurnInProgress, conversation: Conversation, work: TurnWork, mail: Mail
    ) -> None:
        try:
            if isinstance(work, Resume) and turn.is_only_withdrawn(work.wake):
                await turn.withdraw(
                    orders.move_ahead(mail, conversation.chat),
                    is_stopped=bool(orders.waiting_stops(mail)),
                )
            else:
                messages = work.messages if isinstance(work, Answer) else ()
                stops = orders.waiting_stops(mail)
                is_stopped = await self._parts.stops.is_stopped_by(stops, turn.origin)
                await turn.take(messages, is_stopped=is_stopped)
        except Interruption:
            raise
        except Exception as error:
            await self._parts.hooks.report_error(turn.execution.context, error)
            raise

    async def abandon(self, conversation: Conversation, work: TurnWork, reason: str) -> bool:
        """Whether there was a turn, which has then set aside the messages that began it."""
        if isinstance(work, Resume) and judging.give_up(conversation, work):
            return True
        try:
            turn = await self._turn_for(conversation, work)
        except ValueError:  # its parked run cannot be read
            self._drop_parked(conversation, work)
            return False
        if turn:
            with turn.traced():
                await turn.abandon(reason)
        return turn is not None

    def _drop_parked(self, conversation: Conversation, work: TurnWork) -> None:
        state, parked, receipt = conversation.state, None, None
        if isinstance(work, Resume):
            parked, receipt = state.parked_for(work.wake), work.wake.receipt
        elif isinstance(work, Recover):
            parked, receipt = state.parked_run(work.active.run.id), work.active.origin.receipt
        state.active = None
        if parked:
            Parking(self._parts.store, conversation).remove(parked)
            origin = replace(parked.origin, receipt=receipt)
            reply = Reply(
                self._parts.languages.of(origin.user).set_aside, to=origin, failure="internal"
            )
            self._parts.outbox.say(conversation.session, origin.chat, reply)

    async def _turn_for(self, conversation: Conversation, work: TurnWork) -> TurnInProgress | None:
        parts, state = self._parts, conversation.state
        match work:
            case Answer(items, messages):
                state.was_stopped = False
                *_, origin = (message.origin for message in messages if message.is_addressed)
                active = ActiveTurn(RunState([]), origin, [item.id for item in items])
                return TurnInProgress(parts, conversation, active)
            case Recover(active):
                parked = state.parked_run(active.run.id)
                saved = await Parking(parts.store, conversation).load(parked) if parked else None
                return TurnInProgress(parts, conversation, active, saved)
            case Resume(item, wake):
                return await self._woken(conversation, item, wake)

    async def _woken(
        self, conversation: Conversation, item: Item, wake: Wake
    ) -> TurnInProgress | None:
        parts, session = self._parts, conversation.session
        parking, parked = (
            Parking(parts.store, conversation),
            conversation.state.parked_for(wake),
        )
        may_sleep = not session.lease.strikes  # sleeping on would wipe them out
        if parked and may_sleep and await parts.executor.sleeps_on(session, parked.waiting, wake):
            session.consume([item])
            return None
        if parked and (saved := await parking.load(parked)):
            user = await parts.access.admit(parked.origin.user, parked.origin.chat)  # as of now
            origin = replace(parked.origin, user=user or parked.origin.user, receipt=wake.receipt)
            goes_on = user and wake.ending != "withdrawn"
            profile = await parts.executor.profiles.of(origin.user) if goes_on else None
            origin = in_language(origin, language_of(profile))
            wait = parked.waiting.find(wake)
            active = ActiveTurn(saved.run, origin, [item.id], unreported=parked.unreported)
            parked.unreported = []
            turn = TurnInProgress(parts, conversation, active, saved)
            turn.execution.profile = profile
            turn.wake(wake)
            if user:
                return turn
            with turn.traced():
                await turn.turn_away(wait, wake)
            return None
        session.consume([item])
        parts.executor.turn_away(session, wake.caller)
        if parked:  # its run has been erased
            parking.remove(parked)
            if wake.ending == "answered" and not wake.caller:
                text = parts.languages.of(parked.origin.user).approval_closed
                gone = Reply(text, to=replace(parked.origin, receipt=None))
                parts.outbox.say(session, conversation.chat, gone)
        return None
