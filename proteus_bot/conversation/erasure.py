"""Carries out `/forget` or `bot.forget`: once, and for what was there when it was asked for.

The request has left a mark in the mailbox of each of the chat's conversations.

1. Each finishes what is ahead of its mark, withdraws its cards, clears its history, and waits.
2. When all have arrived, the chat's flows are ended, and the author's `on_forget` hooks are called.
3. The outbox is flushed, since a send can leave a record behind.
4. One of them erases the chat's records, in one commit.
5. Each passes its mark, and goes on with what came after.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from proteus_bot.chat import Chat
from proteus_bot.conversation.announcements import is_note
from proteus_bot.conversation.forget_hooks import ForgetHooks, erasure_of
from proteus_bot.conversation.orders import is_erasure
from proteus_bot.conversation.payments import has_unhandled
from proteus_bot.conversation.state import Conversation, ErasureWait
from proteus_bot.conversation.transcripts import entries_in
from proteus_bot.conversation.work import Mail
from proteus_bot.logs import get_logger
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.messaging.entries import AddTurns, Control, Entry, Flushed, post_to, session_of
from proteus_bot.messaging.outbox import flush_post
from proteus_bot.messaging.stops import Stop
from proteus_bot.messaging.topics import Erasure, Topics, is_private_topic
from proteus_bot.runs.audit import AuditKeeper
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Conflict, SessionStore, Writes

log = get_logger(__name__)

PATIENCE_SECONDS = 900.0
"""How long a conversation waits for the others and the outbox. Then it stops their turns."""
_STOPPING_SECONDS = 60.0  # and after this long more, it erases without them


@dataclass(frozen=True)
class Eraser:
    """Takes a conversation through those steps. `keepers` add to the erasing commit."""

    store: SessionStore
    keepers: Sequence[ChatKeeper]
    audit: AuditKeeper
    hooks: ForgetHooks

    async def have_hooks_failed(self, mark: Control) -> bool:
        topics = Topics(self.store, mark.origin.chat)
        return await topics.hooks_outcome(erasure_of(mark)) == "failed"

    async def has_kept_actions(self, chat: Chat) -> bool:
        return bool(await self.audit.lasting(chat)) or await has_unhandled(self.store, chat)

    async def pass_mark(self, conversation: Conversation, mark: Control, mail: Mail) -> bool:
        """Does what can be done now, and says whether the chat has been erased."""
        session, topics = conversation.session, Topics(self.store, conversation.chat)
        if erasure := await topics.erasure(mark.erasure):
            await self._take_part(conversation, topics, erasure, mark, mail)
            return False
        if mark.action == "forget" and not mark.erasure:
            if not await self.hooks.are_over(session, mark):
                _wait_of(conversation)
                return False
            session.stage(await self._erase_unmarked(mark, topics))
        _clear(conversation, mail)
        session.consume(item for item, entry in mail if _goes_with_erasure(entry))
        return True

    async def holds_back(self, conversation: Conversation, mail: Mail) -> bool:
        """Whether this is a topic that began after a `/forget`, which is not done yet."""
        chat, state = conversation.chat, conversation.state
        if conversation.has_history or chat.topic is None:
            return False
        topics = Topics(self.store, chat)
        if is_private_topic(chat) and not await topics.is_listed():  # as after a replay
            conversation.session.stage(topics.listing())
        is_behind = any(
            chat.topic not in erasure.topics and mail[0][0].at < erasure.asked_at + PATIENCE_SECONDS
            for erasure in await topics.erasures()
        )
        if is_behind and not _wait_of(conversation).is_over(conversation.session.now()):
            if gone := [item for item, entry in mail if _goes_with_erasure(entry)]:
                conversation.session.consume(gone)
                conversation.session.stage(nudge(session_of(replace(chat, topic=None))))
                if len(gone) == len(mail):
                    state.erasure_wait = None
            return True
        state.erasure_wait = None
        return False

    async def _take_part(
        self,
        conversation: Conversation,
        topics: Topics,
        erasure: Erasure,
        mark: Control,
        mail: Mail,
    ) -> None:
        session, chat = conversation.session, conversation.chat
        if conversation.state.erasure_wait is None:
            _clear(conversation, mail)
        wait = _wait_of(conversation)
        is_late = wait.is_over(session.now())
        if wait.is_overdue:
            # As an owner's, since in a group the turns are anyone's.
            order = replace(mark.origin, user=replace(mark.origin.user, is_owner=True))
            for absent in await topics.absent(erasure):
                session.stage(Stop(session_of(absent), command=order, at=session.now()).signal())
        conversation.stage_state()
        session.stage(topics.arrival(erasure))
        await session.commit()  # before looking, or two that arrive together would miss each other
        is_flushed = any(entry == Flushed(erasure.id) for _, entry in mail)
        if not is_flushed:
            is_ready = is_late or (
                await topics.have_all_arrived(erasure) and await self._is_all_quiet(session, chat)
            )
            if not (is_ready and await self.hooks.are_over(session, mark)):
                return
        if is_late:
            log.warning("A chat is erased without waiting any longer for its topics or its outbox")
        if is_late or is_flushed:
            waiting = {None, *erasure.topics, *await topics.listed()}
            newer = [replace(chat, topic=t) for t in waiting - {None, *erasure.topics}]
            if not is_late and await self._have_more_to_drop(newer):
                return
            writes = Writes.of(
                await topics.end_erasure(erasure), await self._erase(chat, erasure.asked_at)
            )
            session.stage(writes, *(nudge(session_of(replace(chat, topic=t))) for t in waiting))
            try:
                await session.commit()
            except Conflict:  # someone else was quicker, or a topic was written to just now
                session.stage(nudge(session.id))
        else:
            session.stage(flush_post(chat, erasure.id))

    async def _have_more_to_drop(self, newer: list[Chat]) -> bool:
        """Topics with no mark know of the erasure only while it lasts."""
        for chat in newer:
            contents = await self.store.peek(session_of(chat))
            mail = entries_in(item.body for item in contents.items)
            # What is behind a later erasure's mark goes with that, which waits for this one.
            if any(map(_goes_with_erasure, takewhile(lambda entry: not is_erasure(entry), mail))):
                return True
        return False

    async def _is_all_quiet(self, session: HeldSession, chat: Chat) -> bool:
        orders = [writes for keeper in self.keepers if (writes := await keeper.wind_down(chat))]
        session.stage(*orders)
        return not orders

    async def _erase(self, chat: Chat, asked_at: float) -> Writes:
        kept = Writes.of(*[await keeper.erase(chat, asked_at) for keeper in self.keepers])
        return await ChatData(self.store, chat).erase(then=kept)

    async def _erase_unmarked(self, order: Control, topics: Topics) -> Writes:
        """For a `/forget` that was stored by or for format version 1, and so has no marks."""
        origin = order.origin
        writes = await self._erase(origin.chat, math.inf)
        for topic in {None, *await topics.listed()} - {origin.chat.topic}:
            there = replace(origin.chat, topic=topic)
            writes.add(post_to(there, Control(replace(origin, chat=there, receipt=None), "erase")))
        return writes


def _goes_with_erasure(entry: Entry) -> bool:
    """What comes meanwhile from an erased source: a reminder, or the chat's own earlier work.

    A note from outside came after the order, and stays.
    """
    if not isinstance(entry, AddTurns):
        return False
    return entry.is_next or not (entry.turns and all(map(is_note, entry.turns)))


def _clear(conversation: Conversation, mail: Mail) -> None:
    """A `/stop` behind the mark must still know that it has stopped something."""
    has_stop = any(isinstance(entry, Control) and entry.action == "stop" for _, entry in mail)
    was_stopped = conversation.state.was_stopped and has_stop
    conversation.clear()
    conversation.state.was_stopped = was_stopped


def _wait_of(conversation: Conversation) -> ErasureWait:
    """Begun now if it is new, and made overdue once its patience is spent."""
    state, now = conversation.state, conversation.session.now()
    if state.erasure_wait is None:
        state.erasure_wait = ErasureWait(now + PATIENCE_SECONDS)
    elif state.erasure_wait.until <= now and not state.erasure_wait.is_overdue:
        state.erasure_wait = ErasureWait(now + _STOPPING_SECONDS, is_overdue=True)
    return state.erasure_wait
