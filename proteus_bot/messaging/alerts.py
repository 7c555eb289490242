"""Tells the bot's owners, in Telegram, of trouble that only they can mend."""

from dataclasses import dataclass

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.sessions.held import HeldSession


@dataclass(frozen=True)
class Alerts:
    """The way to reach every owner."""

    access: Access
    channels: Channels
    outbox: Outbox

    async def tell(self, session: HeldSession, matter: str, text: str) -> None:
        """Each owner hears of one `matter` at most once a day, from however many replicas."""
        for owner in await self.access.owners() if TELEGRAM in self.channels else ():
            dedupe = f"alert:{matter}:{owner}"
            session.stage(*self.outbox.posts(Chat(owner), Reply(text), dedupe))
