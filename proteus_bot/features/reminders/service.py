"""Reminders. Each is a record among its user's, and a session that sleeps until it is due.

The message and the record's change are one commit, so a reminder fires once.
"""

import contextlib
import hashlib
import secrets
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from weakref import WeakKeyDictionary

from proteus_bot.agent import Context, ToolError
from proteus_bot.chat import Chat, User, is_person
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.features.builtin import Service
from proteus_bot.features.cron import marked_if_late, next_time
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.attached import AttachedSessions, SessionRecord
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.chat_data import listed_in
from proteus_bot.messaging.entries import ENTRY, Moved
from proteus_bot.messaging.outbox import room_for
from proteus_bot.messaging.readers import language_in
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.sessions.records import DAY, name_for, nudge, scan_all
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Conflict, Item, OverCap, Put, Release, SessionStore, Writes

log = get_logger(__name__)

LANE = "reminder"
MAX_CHARS = 2000
_FULL_OUTBOX_SECONDS = 60
_SET = "set/"
_ZONE = "zone"
_REVISION = "revision"


@dataclass(frozen=True, slots=True)
class Reminder:
    """A text that is due in a chat at a time, and with `cron` again and again."""

    id: str
    user: User
    chat: Chat
    text: str
    due: float
    zone: str
    cron: str | None = None


_REMINDER: Codec[Reminder] = Codec(Reminder)


class Reminders(AttachedSessions, Service, Processor):
    """Keeps and fires reminders. One ends when its chat is erased, and follows that to a new id."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        access: Access,
        announcer: Announcer,
        languages: Languages,
        cap: int,
    ) -> None:
        """`cap` is how many one user may have."""
        super().__init__(store, LANE)
        self._channels, self._access, self._announcer = channels, access, announcer
        self._languages, self._cap = languages, cap
        self._asked: WeakKeyDictionary[object, Counter[tuple[str, str]]] = WeakKeyDictionary()

    def lanes(self) -> Mapping[str, Lane]:
        return {LANE: Lane(self)}

    async def remind(self, ctx: Context, text: str, at: datetime | timedelta) -> str:
        """What `ctx.remind` does."""
        if isinstance(at, timedelta):
            at = datetime.fromtimestamp(self.now(), UTC) + at
        if not isinstance(at, datetime):
            raise TypeError(f"A reminder takes a datetime or a timedelta, and not {at!r}.")
        if at.utcoffset() is None:
            raise ValueError("Give the reminder's time a zone, as datetime.now(UTC) has.")
        # Numbered, and not told apart by time: a call that is repeated works out later times.
        key, asked = ctx.idempotency_key, self._asked.setdefault(ctx.link, Counter())
        asked[key, text] += 1
        key = key and f"{key}:{asked[key, text]}"
        return (await self.add(ctx.user, ctx.chat, text, at.timestamp(), key)).id

    def now(self) -> float:
        return self._store.clock.now()

    async def zone_of(self, user: User) -> str | None:
        [zone] = await self._store.get(_scope(name_for(user.id)), _ZONE)
        return zone.decode() if zone else None

    async def keep_zone(self, user: User, chat: Chat, zone: str) -> None:
        await self._store.write(
            listed_in(chat, Put(_scope(name_for(user.id)), _ZONE, zone.encode()))
        )

    async def of(self, user: User) -> list[Reminder]:
        """In all chats, the soonest first."""
        records = scan_all(self._store, _scope(name_for(user.id)), _SET)
        return sorted([_REMINDER.decode(value) async for _, value in records], key=lambda r: r.due)

    async def add(
        self, user: User, chat: Chat, text: str, due: float, key: str, cron: str | None = None
    ) -> Reminder:
        """The same `key` and text again, as from a call that is repeated, add nothing."""
        if not 0 < len(text.strip()) <= MAX_CHARS:
            raise ToolError(f"A reminder must have 1 to {MAX_CHARS} characters.")
        name = _digest(f"{key or secrets.token_hex()}:{text}")[:8]
        zone = await self.zone_of(user) or "UTC"
        reminder = Reminder(name, user, chat, text.strip(), due, zone, cron)
        while True:
            with contextlib.suppress(Conflict):
                return await self._add_within_cap(reminder)

    async def _add_within_cap(self, reminder: Reminder) -> Reminder:
        record = self._record(name_for(reminder.user.id), reminder.id)
        [revision] = await self._store.get(record.scope, _REVISION)
        existing = {one.id: one for one in await self.of(reminder.user)}
        if reminder.id in existing:
            return existing[reminder.id]
        if len(existing) >= self._cap:
            raise ToolError(f"A user may have {self._cap} reminders. Cancel one first.")
        # The revision makes additions take turns, so that parallel ones cannot pass the cap.
        revised = Put(record.scope, _REVISION, secrets.token_hex(8).encode(), DAY, expect=revision)
        kept = record.keep(reminder.chat, _REMINDER.encode(reminder))
        await self._store.write(Writes.of(nudge(record.session), revised, kept))
        return reminder

    async def cancel(self, user: User, reminder_id: str) -> bool:
        record = self._record(name_for(user.id), reminder_id)
        while value := await record.load():
            writes = Writes.of(nudge(record.session), record.drop(_REMINDER.decode(value).chat))
            with contextlib.suppress(Conflict):
                await self._store.write(writes)
                return True
        return False

    async def lose(self, chat: Chat) -> None:
        """Ends those that recur. A single one stays, as the user may be back by then."""
        for session_id in await self.sessions_of(chat):
            value = await self._record(*session_id.split(":")[1:]).load()
            if value and (reminder := _REMINDER.decode(value)).cron:
                await self.cancel(reminder.user, reminder.id)

    async def process(self, session: HeldSession) -> Release:
        record = self._record(*session.id.split(":")[1:])
        session.consume(session.items)
        if (value := await record.load()) is None:
            return Release()
        before = reminder = _REMINDER.decode(value)
        for entry in (ENTRY.decode(item.body) for item in session.items if item.body):
            if isinstance(entry, Moved):
                reminder = replace(reminder, chat=entry.new)
        after = await self._fire(session, reminder) if reminder.due <= session.now() else reminder
        if after != before:
            session.stage(record.drop(before.chat))
            if after:
                session.stage(record.keep(after.chat, _REMINDER.encode(after)))
            try:
                await session.commit()
            except Conflict:  # cancelled this very moment
                return Release(session.now())
            except OverCap:
                return Release(session.now() + _FULL_OUTBOX_SECONDS, waiting=True)
        return Release(after.due if after else None)

    async def give_up(self, session: HeldSession, reason: str) -> None:
        """Sets aside a nudge, whose replay makes the reminder try again."""
        value = await self._record(*session.id.split(":")[1:]).load()
        put = record_for(session, Item(0, session.now(), b""), reason)
        session.consume(session.items)
        session.stage(listed_in(_REMINDER.decode(value).chat if value else None, put))

    def _record(self, owner: str, reminder_id: str) -> SessionRecord:
        session_id = f"{LANE}:{owner}:{reminder_id}"
        return SessionRecord(self._store, session_id, _scope(owner), _SET + reminder_id)

    async def _fire(self, session: HeldSession, reminder: Reminder) -> Reminder | None:
        """Returns what is left of it. Times that were missed in a row make one late message."""
        user, chat, now = reminder.user, reminder.chat, session.now()
        texts = self._languages.texts(await language_in(self._store, chat) or user.language)
        self._channels.require(chat.channel)
        if is_person(user) and not await self._access.admit(user, chat):
            log.info("Dropped a reminder of user %s, who is no longer let in", user.id)
            return None
        template = texts.group_reminder if chat.is_group else texts.reminder
        text = template.format(name=user.name or user.id, text=reminder.text)
        text = marked_if_late(text, reminder.due, reminder.zone, now, texts)
        occasion = f"The reminder {reminder.id} came due."
        reply = Reply(text, notifies=user if chat.is_group else None)
        self._announcer.announce(session, chat, reply, occasion, user)
        session.stage(room_for(chat, user))
        if reminder.cron is None:
            return None
        return replace(reminder, due=next_time(reminder.cron, reminder.zone, now))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _scope(owner: str) -> str:
    return f"reminders:{owner}"
