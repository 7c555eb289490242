"""Carries out the next work on a conversation's agenda, one piece for each claim."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from proteus_bot.agent.calling import Failed
from proteus_bot.chat import Chat
from proteus_bot.conversation import agenda, dialogues, orders
from proteus_bot.conversation.announcements import add_turns
from proteus_bot.conversation.erasure import Eraser
from proteus_bot.conversation.filters import Filters
from proteus_bot.conversation.giving_way import Diversion
from proteus_bot.conversation.handlers import Handlers
from proteus_bot.conversation.migration import move
from proteus_bot.conversation.queueing import TurnQueue
from proteus_bot.conversation.rates import Rates
from proteus_bot.conversation.recent_histories import RecentHistories
from proteus_bot.conversation.state import Conversation, ConversationState
from proteus_bot.conversation.thinning import Thinning
from proteus_bot.conversation.turns import Turns, TurnWork
from proteus_bot.conversation.work import (
    UNANSWERED,
    UNASKED,
    Answer,
    Cancel,
    Drop,
    Handle,
    Handled,
    Mail,
    Queue,
    Rest,
    Withdraw,
    Work,
    adds_data,
    asker_of,
    items_of,
    reader_of,
    with_language,
)
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging import flows
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.chat_data import ChatKeeper, ChatProcessor
from proteus_bot.messaging.entries import (
    ENTRY,
    AddTurns,
    Control,
    Incoming,
    Invocation,
    Moved,
    Origin,
    chat_of,
    in_language,
)
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.readers import note_language
from proteus_bot.messaging.stops import answer_once
from proteus_bot.runs.profiles import Profile, Profiles, language_of
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Item, Release, SessionStore

log = get_logger(__name__)

_ERASURE_RECHECK_SECONDS = 5.0  # in case its nudge misses a topic that began that very moment
_DEPLOY_SECONDS = 5.0  # for a replica with newer code to take a command that this one lacks


@dataclass(frozen=True)
class Conversations(ChatProcessor):
    """The processor of every conversation."""

    store: SessionStore
    turns: Turns
    handlers: Handlers
    answers: dialogues.Dialogues
    filters: Filters
    diversion: Diversion
    access: Access
    rates: Rates
    queue: TurnQueue
    thinning: Thinning
    eraser: Eraser
    keepers: Sequence[ChatKeeper]
    channels: Channels
    outbox: Outbox
    languages: Languages
    profiles: Profiles
    idle_seconds: float | None
    """How long an idle conversation keeps its history."""
    _recent: RecentHistories = field(default_factory=RecentHistories, init=False)

    def chat_of(self, session: HeldSession, item: Item) -> Chat:
        return chat_of(session.id)

    async def process(self, session: HeldSession) -> Release:
        self.channels.require(chat_of(session.id).channel)
        if (conversation := self._open(session, mail := self._read_mail(session))) is None:
            return Release()
        mail, whole_at = await self.answers.route(conversation, mail)
        mail = await self.filters.sort(conversation, mail, partial(self.queue.peek, conversation))
        work = await self.diversion.work(conversation, mail) or self.queue.admit(conversation, mail)
        release = await self._do(conversation, work, mail)
        conversation.state.served = agenda.served_after(
            conversation.state, work, mail, session.now()
        )
        if session.is_consuming and len(items_of(work, [])) == len(mail):
            conversation.state.deferred.clear()  # nothing is left to put off
        times = [release.wake_at, whole_at, self._apply_retention(conversation, mail)]
        times.append(await self.thinning.tend(conversation))
        times += [parked.waiting.keep_deadlines(session) for parked in conversation.state.parked]
        conversation.forget_routes()
        conversation.stage_state()
        return replace(release, wake_at=min(filter(None, times), default=None))

    async def give_up(self, session: HeldSession, reason: str) -> None:
        conversation, mail = Conversation(session, self._recent), self._read_mail(session)
        mail = self.filters.as_sorted(conversation.state, mail)
        await self._abandon(conversation, self.queue.at_fault(conversation, mail), reason)

    async def _abandon(self, conversation: Conversation, work: Work, reason: str) -> None:
        session = conversation.session
        items = items_of(work, session.items)
        for item in items:
            conversation.state.retries.pop(item.id, None)
        conversation.state.invoking = conversation.state.erasure_wait = None
        if isinstance(work, Handle) and isinstance(work.entry, Invocation) and work.entry.money:
            session.consume(items)
            await self.handlers.give_up(session, work.item, work.entry, reason)
            conversation.stage_state()
            return
        if not (
            isinstance(work, TurnWork) and await self.turns.abandon(conversation, work, reason)
        ):
            self.set_aside(session, items, reason)
        if isinstance(work, Handle) and isinstance(work.entry, Invocation | Control):
            origin = work.entry.origin
            text = self.languages.of(origin.user).set_aside
            self._say(conversation, Reply(text, to=origin, failure="internal"))
        conversation.stage_state()

    def _read_mail(self, session: HeldSession) -> Mail:
        mail: Mail = []
        for item in session.items:
            if not item.body:  # a nudge
                session.consume([item])
                continue
            try:
                mail.append((item, ENTRY.decode(item.body)))
            except ValueError:
                log.error("Set aside an item that cannot be read")
                self.set_aside(session, [item], "The item cannot be read.")
        return mail

    def _open(self, session: HeldSession, mail: Mail) -> Conversation | None:
        """A state that cannot be read stays until someone clears it. Till then, mail is refused."""
        try:
            return Conversation(session, self._recent)
        except ValueError:
            log.error("The conversation's state cannot be read. /new or /forget clears it")
        for item, entry in mail:
            if isinstance(entry, Control) and entry.action != "stop":
                return (
                    None
                    if session.is_consuming
                    else Conversation(session, self._recent, ConversationState())
                )
            self.set_aside(session, [item], "The conversation's state cannot be read.")
            if isinstance(entry, Incoming | Invocation | Control):
                text = self.languages.of(entry.origin.user).unreadable
                notice = Reply(text, to=entry.origin, failure="internal")
                self.outbox.say(session, entry.origin.chat, notice)
        return None

    async def _do(self, conversation: Conversation, work: Work, mail: Mail) -> Release:
        session = conversation.session
        for_erasure = Release(session.now() + _ERASURE_RECHECK_SECONDS, waiting=True)
        if adds_data(work) and await self.eraser.holds_back(conversation, mail):
            return for_erasure
        if isinstance(work, Handle) and self.handlers.is_missing(work.entry):
            is_unasked = isinstance(work.entry, Invocation) and work.entry.handler in (
                UNASKED,
                UNANSWERED,
            )
            if is_unasked or session.now() < work.item.at + _DEPLOY_SECONDS:
                return Release(session.now() + 0.25, waiting=True)
            log.warning("Set aside an item whose handler no longer exists")
            await self._abandon(conversation, work, "Its handler no longer exists.")
            return Release()
        if await self._has_lost_access(conversation, work):
            session.consume(items_of(work, []))
            return Release()
        work, profile = await self._with_profile(conversation, work)
        if not await self.rates.allow(conversation, work, profile):
            return Release()
        match work:
            case Rest(until):
                return Release(until, waiting=True)
            case Queue(until):
                return self.queue.wait(conversation, until)
            case Withdraw(waits):
                for parked in conversation.state.parked:
                    parked.waiting.withdraw(session, waits)
                return Release(waiting=True)
            case Drop(items):
                session.consume(items)
            case Cancel(items, tell):
                self._cancel(conversation, items, tell)
            case Handle(item, Invocation() as invocation):
                if await self.handlers.invoke(conversation, item, invocation):
                    session.consume([item])
            case Handle(item, entry):
                if not await self._handle(conversation, entry, mail):
                    return for_erasure
                session.consume([item])
            case _:
                await self.turns.take(conversation, work, mail, profile)
        return Release()

    async def _with_profile(
        self, conversation: Conversation, work: Work
    ) -> tuple[Work, Profile | Failed | None]:
        """Only a turn needs more than the language, so nothing else waits for a profile to mend."""
        if (origin := reader_of(work)) is None:
            return work, None
        profile = await self.profiles.of(origin.user)
        if isinstance(profile, Failed) and not isinstance(work, Answer):
            log.warning("The profile raised, so Telegram's language is used: %r", profile.error)
        elif isinstance(profile, Profile) and adds_data(work):
            reader = in_language(origin, profile.language)
            conversation.session.stage(note_language(self.store, reader, self.idle_seconds))
        return with_language(work, language_of(profile)), profile

    async def _has_lost_access(self, conversation: Conversation, work: Work) -> bool:
        """Since the work was stored. Orders such as `/forget` are still carried out."""
        if isinstance(work, Handle) and isinstance(work.entry, Control):
            return False
        origin = asker_of(work, conversation.state)
        return bool(origin and not await self.access.admit(origin.user, origin.chat))

    def _cancel(self, conversation: Conversation, items: list[Item], tell: list[Origin]) -> None:
        conversation.session.consume(items)
        for item in items:
            conversation.state.retries.pop(item.id, None)
        conversation.state.was_stopped = True
        for origin in tell:
            text = self.languages.of(origin.user).stopped
            self._say(conversation, Reply(text, to=origin, stop_reason="stopped"))

    async def _handle(self, conversation: Conversation, entry: Handled, mail: Mail) -> bool:
        """False while it waits for the chat's erasure."""
        state = conversation.state
        texts = self.languages.of(entry.origin.user if isinstance(entry, Control) else None)
        match entry:
            case Moved():
                await move(conversation, entry, self.keepers)
            case AddTurns():
                add_turns(conversation, entry)
                if entry.come_first:
                    conversation.session.consume(orders.awaited_moves(mail, conversation.chat))
            case Control(origin, "stop"):
                has_stopped = dialogues.stop(conversation, origin) or state.was_stopped
                answer = "" if has_stopped else await self._why_no_stop(state, mail, origin)
                conversation.session.stage(*answer_once(self.outbox, origin, answer))
                state.was_stopped = False
            case Control(origin, "new"):
                dialogues.stop(conversation, origin)
                conversation.clear()
                conversation.state.live_locations = state.live_locations
                self._say(conversation, Reply(texts.new_conversation, to=origin))
            case Control(origin, action):
                if not await self.eraser.pass_mark(conversation, entry, mail):
                    return False
                if action == "forget" and await self.eraser.have_hooks_failed(entry):
                    self._say(
                        conversation, Reply(texts.forgotten_in_part, to=origin, failure="internal")
                    )
                elif action == "forget":
                    has_kept = await self.eraser.has_kept_actions(origin.chat)
                    answer = texts.forgotten_but_audit if has_kept else texts.forgotten
                    self._say(conversation, Reply(answer, to=origin))
        return True

    async def _why_no_stop(self, state: ConversationState, mail: Mail, origin: Origin) -> str:
        """What sleeps or waits for staff outlasts a `/stop`, but it is still under way."""
        user, texts = origin.user, self.languages.of(origin.user)
        listed = await flows.listed_for(self.store, user, origin.chat)
        is_refused = orders.is_not_theirs_to_stop(state, mail, origin)
        has_card = any(approval.asker.id == user.id for approval in state.open_approvals())
        lines = [
            texts.not_yours_to_stop if is_refused else "",
            texts.sent_for_approval if has_card else "",
            flows.list_in_words(listed, self.languages, user),
        ]
        return "\n".join(filter(None, lines)) or texts.nothing_to_stop

    def _say(self, conversation: Conversation, reply: Reply) -> None:
        self.outbox.say(
            conversation.session, reply.to.chat if reply.to else conversation.chat, reply
        )

    def _apply_retention(self, conversation: Conversation, mail: Mail) -> float | None:
        """Clears a conversation that has been idle too long, and says when to look again."""
        state, now = conversation.state, conversation.session.now()
        # The bot's own words do not count, or a daily reminder would keep a history for ever.
        is_in_use = state.parked or any(not isinstance(entry, AddTurns) for _, entry in mail)
        if self.idle_seconds is None or not conversation.has_history:
            state.idle_until = None
        elif is_in_use or state.idle_until is None:
            state.idle_until = now + self.idle_seconds
        elif state.idle_until <= now:
            conversation.clear()
        return conversation.state.idle_until
