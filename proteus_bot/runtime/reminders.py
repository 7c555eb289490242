"""Reminders. Each is a record among its user's, and a session that sleeps until it is due.

The message and the record's change are one commit, so a reminder fires once.
"""

import contextlib
import hashlib
import logging
import secrets
from dataclasses import dataclass, replace

from proteus_bot.agent import Chat, ToolError, User
from proteus_bot.errors import ConfigError
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.chats import is_authors_code
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.conversation.upkeep import announce
from proteus_bot.runtime.followers import OwnRecord
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import ENTRY, Moved
from proteus_bot.runtime.records import DAY, put_for_chat, scan_all
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.runtime.timetable import marked_if_late, next_time
from proteus_bot.store import Conflict, Item, Post, Put, Release, Writes

log = logging.getLogger(__name__)

LANE = "reminder"
MAX_CHARS = 2000
_SET = "set/"
_ZONE = "zone"
_REVISION = "revision"


@dataclass(frozen=True, slots=True)
class Reminder:
    id: str
    user: User
    chat: Chat
    text: str
    due: float
    zone: str
    cron: str | None = None


_REMINDER: Codec[Reminder] = Codec(Reminder)


class Reminders(Handler):
    def __init__(self, runtime: Runtime) -> None:
        if runtime.limits.reminders is None:
            raise ConfigError("Reminders are off. Turn them on with Bot(reminders=True).")
        self._runtime, self._store, self._cap = runtime, runtime.store, runtime.limits.reminders

    def now(self) -> float:
        return self._store.clock.now()

    async def zone_of(self, user: User) -> str | None:
        [zone] = await self._store.get(_scope(_owner(user)), _ZONE)
        return zone.decode() if zone else None

    async def keep_zone(self, user: User, chat: Chat, zone: str) -> None:
        writes = Writes()
        put_for_chat(writes, chat, Put(_scope(_owner(user)), _ZONE, zone.encode()))
        await self._store.write(writes)

    async def of(self, user: User) -> list[Reminder]:
        """In all chats, the soonest first."""
        records = scan_all(self._store, _scope(_owner(user)), _SET)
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
        record = _record(_owner(reminder.user), reminder.id)
        [revision] = await self._store.get(record.scope, _REVISION)
        existing = {one.id: one for one in await self.of(reminder.user)}
        if reminder.id in existing:
            return existing[reminder.id]
        if len(existing) >= self._cap:
            raise ToolError(f"A user may have {self._cap} reminders. Cancel one first.")
        # The revision makes additions take turns, so that parallel ones cannot pass the cap.
        revised = Put(record.scope, _REVISION, secrets.token_hex(8).encode(), DAY, expect=revision)
        writes = Writes([Post(record.session, b"")], [revised])
        record.keep(writes, reminder.chat, _REMINDER.encode(reminder))
        await self._store.write(writes)
        return reminder

    async def cancel(self, user: User, reminder_id: str) -> bool:
        record = _record(_owner(user), reminder_id)
        while value := await record.load(self._store):
            writes = Writes([Post(record.session, b"")])
            record.drop(writes, _REMINDER.decode(value).chat)
            with contextlib.suppress(Conflict):
                await self._store.write(writes)
                return True
        return False

    async def handle(self, hold: Hold) -> Release:
        record = _record(*hold.session.split(":")[1:])
        hold.consume(hold.items)
        if (value := await record.load(self._store)) is None:
            return Release()
        before = reminder = _REMINDER.decode(value)
        for entry in (ENTRY.decode(item.body) for item in hold.items if item.body):
            if isinstance(entry, Moved):
                reminder = replace(reminder, chat=entry.new)
        after = await self._fire(hold, reminder) if reminder.due <= hold.now() else reminder
        if after != before:
            record.drop(hold.staged, before.chat)
            if after:
                record.keep(hold.staged, after.chat, _REMINDER.encode(after))
            try:
                await hold.commit()
            except Conflict:  # cancelled this very moment
                return Release(hold.now())
        return Release(after.due if after else None)

    def give_up(self, hold: Hold, reason: str) -> None:
        """Replaying the empty item makes the reminder try again."""
        set_aside(hold, hold.items or [Item(0, hold.now(), b"")], reason)

    async def _fire(self, hold: Hold, reminder: Reminder) -> Reminder | None:
        """Returns what is left of it. Times that were missed in a row make one late message."""
        runtime, user, chat, now = self._runtime, reminder.user, reminder.chat, hold.now()
        runtime.channels.require(chat.channel)
        if not (is_authors_code(user) or await runtime.access.admit(user, chat)):
            log.info("Dropped a reminder of user %s, who is no longer let in", user.id)
            return None
        template = runtime.texts.group_reminder if chat.is_group else runtime.texts.reminder
        text = template.format(name=user.name or user.id, text=reminder.text)
        text = marked_if_late(text, reminder.due, reminder.zone, now, runtime.texts)
        announce(runtime, hold, chat, Reply(text), f"The reminder {reminder.id} came due.")
        if reminder.cron is None:
            return None
        return replace(reminder, due=next_time(reminder.cron, reminder.zone, now))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _owner(user: User) -> str:
    """Safe within the name of a scope or a session, as an HTTP caller's own id is not."""
    return _digest(str(user.id))[:32]


def _scope(owner: str) -> str:
    return f"reminders:{owner}"


def _record(owner: str, reminder_id: str) -> OwnRecord:
    return OwnRecord(f"{LANE}:{owner}:{reminder_id}", _scope(owner), _SET + reminder_id)
