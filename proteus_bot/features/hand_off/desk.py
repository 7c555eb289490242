"""The staff group, and the parts of a running bot that hand-offs use."""

import zlib
from dataclasses import dataclass

from proteus_bot.chat import Chat
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access, present_id
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Put, SessionStore, Writes

KEPT_SECONDS = 30 * DAY
_MOST_HINTS = 20


@dataclass(frozen=True)
class Desk:
    staff: Chat | None
    """As the author has named it. None if a deploy has removed `HandOff`."""
    timeout: float
    kept_seconds: float
    """How long a customer's topic is remembered after a hand-off."""
    store: SessionStore
    channels: Channels
    outbox: Outbox
    access: Access
    alerts: Alerts
    announcer: Announcer
    take_overs: TakeOvers
    languages: Languages

    async def group(self) -> Chat | None:
        """As it is named now."""
        return self.staff and await present_id(self.store, self.staff)

    async def is_group(self, chat: Chat) -> bool:
        if self.staff is None:
            return False
        if chat.id == self.staff.id:
            return True
        former = await self.access.former(chat, ever=True)
        return bool(former and former.id == self.staff.id)

    async def has_left(self, place: Chat) -> bool:
        """Whether a deploy has taken hand-offs away from that group."""
        if await self.is_group(place):
            return False
        group = await self.group()
        return group is None or group.id != (await present_id(self.store, place)).id

    def hint(self, to: Origin, text: str) -> Writes:
        """Tells a member of staff, once, why their message has gone nowhere."""
        key = hint_key(text)
        posts = self.outbox.posts(
            to.chat, Reply(text, to=to), f"{key}:{to.chat.id}:{to.message_id}"
        )
        for post in posts:
            post.cap = _MOST_HINTS
        return Writes.of(*posts, self.mark(to.chat, key))

    def mark(self, group: Chat, key: str) -> Put:
        """Among the group's own data. It says nothing of any customer."""
        return ChatData(self.store, group).put(key, b"1", self.kept_seconds)


def hint_key(text: str) -> str:
    """Marks the words of a hint, so that a reply to one is known."""
    return f"hint/{zlib.crc32(text.strip().encode(errors='replace')):x}"
