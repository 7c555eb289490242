"""Tells the bot's owners, in Telegram, of trouble that only they can mend."""

from collections.abc import Callable
from dataclasses import dataclass

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.readers import language_in
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore
from proteus_bot.texts import Texts


@dataclass(frozen=True)
class Alerts:
    """The way to reach every owner."""

    store: SessionStore
    languages: Languages
    access: Access
    channels: Channels
    outbox: Outbox

    async def tell(self, session: HeldSession, matter: str, text: Callable[[Texts], str]) -> None:
        """Each owner hears of one `matter` at most once a day, from however many replicas."""
        for owner in await self.access.owners() if TELEGRAM in self.channels else ():
            texts = self.languages.texts(await language_in(self.store, Chat(owner)))
            dedupe = f"alert:{matter}:{owner}"
            session.stage(*self.outbox.posts(Chat(owner), Reply(text(texts)), dedupe))
