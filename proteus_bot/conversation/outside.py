"""What the author's program does to a conversation: reads it, adds a note, or has it erased."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from proteus_bot import logs
from proteus_bot.backoff import backoff
from proteus_bot.chat import NOBODY, NOWHERE, TELEGRAM, Chat, User, as_chat
from proteus_bot.conversation import forget_hooks
from proteus_bot.conversation.announcements import note_turn
from proteus_bot.conversation.transcripts import entries_in, read_turns
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Message
from proteus_bot.messaging import entries
from proteus_bot.messaging.access import Access, present_id
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.entries import AddTurns, Control, Origin, chat_of, post_to, session_of
from proteus_bot.messaging.topics import MOST_ERASURES, Topics, erasure_id
from proteus_bot.runs.retried_sends import dedupe_key
from proteus_bot.store import Conflict, OverCap, RoomIn, SessionStore, StoreUnavailable, Writes
from proteus_bot.store.base import lane_of

MOST_WAITING_NOTES = 100
_MOST_WAITING_BYTES = 256 << 20
_NOTES_SENDER = "note"
_ERASURE_SECONDS = 1800.0  # past all that an erasure itself waits for
_UPGRADE_SECONDS = 60.0
_AFTER_ANY_MESSAGE = 2**62


@dataclass(frozen=True)
class Outside:
    """Behind `bot.history`, `bot.note` and `bot.forget`. None of them takes a lease."""

    store: SessionStore
    access: Access
    channels: Channels
    is_running: Callable[[], bool]

    async def history(self, chat: Chat | int) -> list[Message]:
        turns = await read_turns(self.store, await present_id(self.store, checked_chat(chat)))
        return [m for turn in turns if turn.status != "unread" for m in turn.messages]

    async def note(self, chat: Chat | int, text: str) -> None:
        turn = note_turn(text, self.store.clock.now())
        chat = await self._reach(chat)
        entry = AddTurns([turn], is_next=_lane_at_work_for(chat) is not None)
        post = post_to(chat, entry, dedupe_key(chat, Reply(f"\0note {chat.topic} {text}")))
        post.sender = _NOTES_SENDER
        # A condition and not a cap, since a post that a cap refuses spends its dedupe key.
        room = RoomIn(post.session, post.sender, MOST_WAITING_NOTES, _MOST_WAITING_BYTES)
        listing = Topics(self.store, chat).listing_for_note()
        try:
            await self.store.write(Writes.of(room, post, listing))
        except OverCap:
            raise RuntimeError(
                f"The note was not stored: too much is waiting in {chat.key}. "
                f"The most is {MOST_WAITING_NOTES} notes."
            ) from None

    async def forget(self, chat: Chat | int) -> None:
        chat = replace(await self._reach(chat), topic=None)
        # What an upgraded group has not handed over, such as its audit, is under its old id.
        chats = [one for one in (await self.access.former(chat, ever=True), chat) if one]
        lanes = set(map(_lane_at_work_for, chats))
        if forget_hooks.LANE in lanes:  # it is being erased, and each erasure would ask for another
            return
        is_in_hook = lane_of(logs.session_id.get()) == forget_hooks.LANE
        if is_in_hook and await Topics(self.store, chat).erasures():  # it may be waiting for this
            return
        erasures = [(one, await self._begin_erasure(one)) for one in chats]
        if entries.LANE not in lanes:  # or the erasure would be waiting for its own caller
            for one, erasure in erasures:
                await self._wait_for_erasure(one, erasure)

    async def _reach(self, chat: Chat | int) -> Chat:
        """The chat as it is named now, once its mailbox is read by this release."""
        chat = checked_chat(chat)
        if chat.channel not in self.channels:
            raise ConfigError(f"Cannot reach {chat.key}: {chat.channel} is not set up.")

        async def is_upgraded() -> bool:
            return not await self.store.older_replicas()

        if not await self._comes_true(is_upgraded, _UPGRADE_SECONDS):
            raise TimeoutError(
                "Nothing was stored, since replicas of an older proteus-bot still do the work. "
                "Stop them, and try again."
            )
        return await present_id(self.store, chat)

    async def _begin_erasure(self, chat: Chat) -> str:
        topics = Topics(self.store, chat)
        request = dedupe_key(chat, Reply("\0forget")) or secrets.token_hex(16)
        while asked := await topics.first_request(request, []):
            if await topics.count_erasures([]) >= MOST_ERASURES:
                raise RuntimeError(f"{chat.key} has {MOST_ERASURES} erasures under way already.")
            origin = Origin(_person_in(chat), chat, _AFTER_ANY_MESSAGE)
            marks = await topics.begin_erasure(origin, asked.key, [], is_quiet=True)
            with suppress(Conflict):  # a note, or another try of the same handler, was quicker
                await self.store.write(Writes.of(marks, asked))
                break
        return erasure_id(request)

    async def _wait_for_erasure(self, chat: Chat, erasure: str) -> None:
        topics = Topics(self.store, chat)
        marked: set[int | None] = {None}

        async def is_done() -> bool:
            with suppress(StoreUnavailable):  # it is stored, so it goes on after the outage
                if under_way := await topics.erasure(erasure):
                    marked.update(under_way.topics)
                    return False
                for topic in list(marked):
                    if await self._has_mark(replace(chat, topic=topic), erasure):
                        return False
                    marked.remove(topic)
                if await topics.hooks_outcome(erasure) == "failed":
                    raise RuntimeError(
                        f"The bot's own data about {chat.key} is erased, but an on_forget hook "
                        "kept failing. See `proteus-bot set-aside list`."
                    )
                return True
            return False

        if not await self._comes_true(is_done, _ERASURE_SECONDS):
            raise TimeoutError(f"{chat.key} is not erased yet. The order is stored, and stands.")

    async def _has_mark(self, chat: Chat, erasure: str) -> bool:
        contents = await self.store.peek(session_of(chat))
        mail = entries_in(item.body for item in contents.items)
        return any(isinstance(entry, Control) and entry.erasure == erasure for entry in mail)

    async def _comes_true(self, condition: Callable[[], Awaitable[bool]], seconds: float) -> bool:
        """False if the time runs out first, or the bot stops."""
        deadline, looks = time.monotonic() + seconds, itertools.count(1)
        while not await condition():
            if time.monotonic() > deadline or not self.is_running():
                return False
            await asyncio.sleep(backoff(next(looks), first=0.01, longest=1))
        return True


def checked_chat(chat: Chat | int) -> Chat:
    """As its conversation knows it, whatever the caller has left out, such as `is_group`."""
    if isinstance(chat, bool) or not isinstance(chat, Chat | int):
        raise TypeError(
            f"A chat is a Telegram id or a Chat, and not a {type(chat).__name__}. "
            'For an HTTP session, write Chat(session_id, channel="http").'
        )
    if as_chat(chat) == NOWHERE:
        raise ValueError("That is no chat. A job has one only if it was given chat=.")
    return chat_of(session_of(as_chat(chat)))


def _lane_at_work_for(chat: Chat) -> str | None:
    """If the caller is a tool, a handler or a hook of that chat, the lane that it runs in."""
    lane = lane_of(session := logs.session_id.get())
    is_own = lane in (entries.LANE, forget_hooks.LANE) and chat_of(session).key == chat.key
    return lane if is_own else None


def _person_in(chat: Chat) -> User:
    if chat.channel != TELEGRAM:
        return User(chat.key)
    return NOBODY if chat.is_group or chat.subscriber is not None else User(chat.id)
