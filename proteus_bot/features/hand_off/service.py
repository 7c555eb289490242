"""Begins hand-offs, runs their sessions, and follows an erasure or the staff group's new id."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from proteus_bot.agent import ToolError
from proteus_bot.chat import TELEGRAM, Chat, User
from proteus_bot.conversation.transcripts import SeenTurn, read_turns
from proteus_bot.features.builtin import Core, Service
from proteus_bot.features.hand_off.case import (
    CASE,
    CASE_KEY,
    MAIL,
    Begin,
    Case,
    End,
    FromStaff,
    Mail,
    mail_to,
    new_tag,
    topic_key,
)
from proteus_bot.features.hand_off.desk import KEPT_SECONDS, Desk
from proteus_bot.features.hand_off.intake import Intake
from proteus_bot.features.hand_off.relay import Relay
from proteus_bot.features.hand_off.staff_line import last_words
from proteus_bot.features.hand_off.summary import summary_for
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.chat_data import ChatData, ChatProcessor
from proteus_bot.messaging.entries import chat_of, session_of
from proteus_bot.messaging.flows import Outline
from proteus_bot.messaging.readers import language_in
from proteus_bot.messaging.take_overs import LANE, session_for
from proteus_bot.messaging.topics import topics_in_use
from proteus_bot.runs.retried_sends import dedupe_key
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane
from proteus_bot.sessions.records import DAY, name_for, nudge
from proteus_bot.store import Conflict, Item, Release, Writes

_ALBUM_SECONDS = 1.5
_AFTER_FAILURE_SECONDS = 60


class HandOffs(Service, ChatProcessor):
    def __init__(
        self, core: Core, staff: Chat | None, timeout: float, on_close: Callable[["HandOffs"], None]
    ) -> None:
        self.username, self._on_close = core.username, on_close
        self._flows_in = core.flows_in
        self.desk = Desk(
            staff,
            timeout,
            min(KEPT_SECONDS, (core.settings.retention_days or math.inf) * DAY),
            core.store,
            core.channels,
            core.outbox,
            core.access,
            core.alerts,
            core.announcer,
            core.announcer.take_overs,
            core.languages,
        )
        self.desk.take_overs.enable()
        core.inbox.group_readers.append(Intake(self.desk, core.inbox).read)

    def lanes(self) -> Mapping[str, Lane]:
        return {LANE: Lane(self)} if TELEGRAM in self.desk.channels else {}

    async def open(self) -> None:
        """Each open hand-off finds out whether a deploy has taken its staff away."""
        if self.lanes() and (nudges := await self._nudges()).posts:
            await self.desk.store.write(nudges)

    def close(self) -> None:
        self._on_close(self)

    async def begin(
        self, chat: Chat, user: User | None, summary: str, key: str = "", request: str = ""
    ) -> bool:
        """One write takes the chat over, and tells the customer. A `key` does that only once."""
        desk, store = self.desk, self.desk.store
        if chat.is_group:
            raise ToolError(
                "Only a private chat can be handed to staff. Ask the user to write there."
            )
        if not {TELEGRAM, chat.channel} <= desk.channels.keys():
            raise ToolError("Staff cannot be reached, since Telegram is not set up here.")
        once = f"hand-off:{name_for((chat.key, key, summary))}" if key else None
        once = once or dedupe_key(chat, Reply(f"\0hand-off {summary}"))
        if once and await store.is_spent(once):
            return True
        user = user or User(
            chat.subscriber or (chat.id if chat.channel == TELEGRAM else chat.key),
            language=await language_in(store, chat),
        )
        turns: list[SeenTurn] = []
        with suppress(ValueError):  # a damaged conversation is a reason for a person
            turns = await read_turns(store, chat)
        flows: list[Outline] = []
        with suppress(ValueError):
            flows = await self._flows_in(chat)
        summary = summary_for(summary, request, turns, flows, desk.languages)
        summary, tag = summary.encode(errors="replace").decode(), new_tag()
        topics = {None, *await topics_in_use(store, chat)}
        writes = Writes.of(
            desk.take_overs.change(chat, None, tag),
            desk.take_overs.signal(chat),
            mail_to(session_for(chat), Begin(tag, user, chat, summary), once),
            *desk.outbox.posts(chat, Reply(desk.languages.of(user).handed_off)),
            *(nudge(session_of(replace(chat, topic=topic))) for topic in topics),
        )
        try:
            await store.write(writes)
        except Conflict:
            return False
        return True

    async def end(self, chat: Chat) -> bool:
        if tag := await self.desk.take_overs.of(chat):
            await self.desk.store.write(Writes.of(mail_to(session_for(chat), End(tag))))
        return bool(tag)

    async def has_just_failed(self, chat: Chat) -> bool:
        """Then the model's next try would most likely fail too, and the user would get nowhere."""
        case = await self._case_of(chat)
        return bool(case and self.desk.store.clock.now() < case.failed_at + _AFTER_FAILURE_SECONDS)

    async def _case_of(self, chat: Chat) -> Case | None:
        stored = await ChatData(self.desk.store, chat).get(CASE_KEY)
        with suppress(ValueError):
            return CASE.decode(stored) if stored else None
        return None

    def chat_of(self, session: HeldSession, item: Item) -> Chat:
        return chat_of(session.id)

    async def process(self, session: HeldSession) -> Release:
        mail = [(item, MAIL.decode(item.body)) for item in session.items if item.body]
        albums = [item.at for item, one in mail if isinstance(one, FromStaff) and one.album]
        if albums and (whole_at := max(albums) + _ALBUM_SECONDS) > session.now():
            return Release(whole_at, waiting=True)  # any one of its files may have the `/note`
        relay = Relay(self.desk, session)
        await relay.load()
        for one in _without_noted_albums([one for _, one in mail]):
            await relay.take(one)
        await relay.go_on()
        relay.stage()
        session.consume(session.items)
        try:
            await session.commit()
        except Conflict:  # erased or taken over just now
            return Release(session.now())
        return Release(relay.next_due())

    async def give_up(self, session: HeldSession, reason: str) -> None:
        """The chat goes back to the model, since nobody else would answer it."""
        desk, chat = self.desk, chat_of(session.id)
        self.set_aside(session, [item for item in session.items if item.body], reason)
        session.consume(item for item in session.items if not item.body)
        case = await self._case_of(chat)
        session.stage(ChatData(desk.store, chat).put(CASE_KEY, None))
        if tag := await desk.take_overs.of(chat):
            session.stage(desk.take_overs.change(chat, tag, None))
            told = desk.languages.of(case.user if case else None).staff_unreachable
            desk.outbox.say(session, case.chat if case else chat, Reply(told))

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        case = await self._case_of(chat)
        if case is None:
            return Writes()
        writes = Writes.of(nudge(session_for(chat)))
        if case.deadline or case.queue:
            writes.add(*last_words(case, self.desk.languages.texts(None).desk_forgotten))
        if case.place and case.has_topic:  # so that staff who write there are told
            writes.add(self.desk.mark(case.place, topic_key(case.place)))
        return writes

    async def move(self, old: Chat, new: Chat) -> Writes:
        """Each open hand-off is announced again there, since no reply can cross to the old id."""
        staff = self.desk.staff
        return await self._nudges() if staff and old.id == staff.id else Writes()

    async def _nudges(self) -> Writes:
        return Writes.of(*map(nudge, await self.desk.store.sessions(f"{LANE}:")))


def _without_noted_albums(mail: list[Mail]) -> list[Mail]:
    staffs = [one for one in mail if isinstance(one, FromStaff) and one.album]
    noted = {one.album for one in staffs if one.action in ("note", "unsay")}
    dropped = [one for one in staffs if one.album in noted and one.action != "unsay"]
    return [one for one in mail if one not in dropped]
