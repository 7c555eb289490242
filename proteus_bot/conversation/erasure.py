"""Carries out `/forget`: once, and for what was there when it was asked for.

The request has left a mark in the mailbox of each of the chat's conversations.

1. Each finishes what is ahead of its mark, withdraws its cards, clears its history, and waits.
2. When all have arrived, the outbox is flushed, since a send can leave a record behind.
3. One of them erases the chat's records, in one commit.
4. Each passes its mark, and goes on with what came after.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from proteus_bot.chat import Chat
from proteus_bot.conversation.agenda import Mail
from proteus_bot.conversation.state import Conversation
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.messaging.entries import AddTurns, Control, Flushed, post_to, session_of
from proteus_bot.messaging.outbox import flush_post
from proteus_bot.messaging.topics import Erasure, Topics, is_private_topic
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Conflict, Item, SessionStore, Writes

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 900.0
"""How long a conversation waits for the others and the outbox, before it erases without them."""


@dataclass(frozen=True)
class Eraser:
    """Takes a conversation through those steps. `keepers` add to the erasing commit."""

    store: SessionStore
    keepers: Sequence[ChatKeeper]

    async def pass_mark(self, conversation: Conversation, mark: Control, mail: Mail) -> bool:
        """Does what can be done now, and says whether the chat has been erased."""
        session, topics = conversation.session, Topics(self.store, conversation.chat)
        if erasure := next((e for e in await topics.erasures() if e.id == mark.erasure), None):
            await self._take_part(conversation, topics, erasure, mail)
            return False
        if mark.action == "forget" and not mark.erasure:
            session.stage(await self._erase_unmarked(mark, topics))
        _clear(conversation, mail)
        # A reminder that came due meanwhile has been erased, so its words must not come back.
        session.consume(item for item, entry in mail if isinstance(entry, AddTurns))
        return True

    async def holds_back(self, conversation: Conversation, item: Item) -> bool:
        """Whether this is a topic that began after a `/forget`, which is not done yet."""
        chat, state = conversation.chat, conversation.state
        if conversation.has_history or not is_private_topic(chat):
            return False
        topics = Topics(self.store, chat)
        if not await topics.is_listed():  # as after a replay
            conversation.session.stage(topics.listing())
        is_behind = any(
            chat.topic not in erasure.topics and item.at < erasure.asked_at + PATIENCE_SECONDS
            for erasure in await topics.erasures()
        )
        if is_behind and not _is_out_of_patience(conversation):
            return True
        state.erasure_deadline = None
        return False

    async def _take_part(
        self, conversation: Conversation, topics: Topics, erasure: Erasure, mail: Mail
    ) -> None:
        session, chat = conversation.session, conversation.chat
        if conversation.state.erasure_deadline is None:
            _clear(conversation, mail)
        is_late = _is_out_of_patience(conversation)
        conversation.stage_state()
        session.stage(topics.arrival(erasure))
        await session.commit()  # before looking, or two that arrive together would miss each other
        if is_late:
            log.warning("A chat is erased without waiting any longer for its topics or its outbox")
        if is_late or any(entry == Flushed(erasure.id) for _, entry in mail):
            waiting = {None, *erasure.topics, *await topics.listed()}
            writes = Writes.of(await topics.end_erasure(erasure), await self._erase(chat))
            session.stage(writes, *(nudge(session_of(replace(chat, topic=t))) for t in waiting))
            try:
                await session.commit()
            except Conflict:  # someone else was quicker, or a topic was written to just now
                session.stage(nudge(session.id))
        elif await topics.have_all_arrived(erasure):
            session.stage(flush_post(chat, erasure.id))

    async def _erase(self, chat: Chat) -> Writes:
        writes = await ChatData(self.store, chat).erase()
        writes.add(*[await keeper.erase(chat) for keeper in self.keepers])
        return writes

    async def _erase_unmarked(self, order: Control, topics: Topics) -> Writes:
        """For a `/forget` that format version 1 stored, which left no marks to wait for."""
        origin = order.origin
        writes = await self._erase(origin.chat)
        for topic in {None, *await topics.listed()} - {origin.chat.topic}:
            there = replace(origin.chat, topic=topic)
            writes.add(post_to(there, Control(replace(origin, chat=there, receipt=None), "erase")))
        return writes


def _clear(conversation: Conversation, mail: Mail) -> None:
    """A `/stop` behind the mark must still know that it has stopped something."""
    has_stop = any(isinstance(entry, Control) and entry.action == "stop" for _, entry in mail)
    was_stopped = conversation.state.was_stopped and has_stop
    conversation.clear()
    conversation.state.was_stopped = was_stopped


def _is_out_of_patience(conversation: Conversation) -> bool:
    state, now = conversation.state, conversation.session.now()
    state.erasure_deadline = state.erasure_deadline or now + PATIENCE_SECONDS
    return state.erasure_deadline <= now
