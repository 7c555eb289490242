"""The staff group, and the parts of a running bot that hand-offs use."""

from dataclasses import dataclass

from proteus_bot.chat import Chat
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access, present_id
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Post, SessionStore

KEPT_SECONDS = 30 * DAY
_MOST_HINTS = 20


@dataclass(frozen=True)
class Desk:
    staff: Chat
    """As the author has named it."""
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

    async def group(self) -> Chat:
        """As it is named now."""
        return await present_id(self.store, self.staff)

    async def is_group(self, chat: Chat) -> bool:
        if chat.id == self.staff.id:
            return True
        former = await self.access.former(chat, ever=True)
        return bool(former and former.id == self.staff.id)

    def hint(self, to: Origin, text: str) -> list[Post]:
        """Tells a member of staff, once, why their message has gone nowhere."""
        posts = self.outbox.posts(to.chat, Reply(text, to=to), f"hint:{to.chat.id}:{to.message_id}")
        for post in posts:
            post.cap = _MOST_HINTS
        return posts
