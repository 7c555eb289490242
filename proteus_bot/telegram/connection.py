"""The bot's whole connection to Telegram, from start-up to shutdown."""

import asyncio
from collections.abc import Mapping

from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging.inbox import Inbox
from proteus_bot.sessions.lanes import Lane
from proteus_bot.settings import Settings
from proteus_bot.store import Clock
from proteus_bot.tasks import cancel
from proteus_bot.telegram import polling, setup
from proteus_bot.telegram.api import BotApi
from proteus_bot.telegram.buttons import Signer
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.telegram.inbound import Inbound, replays
from proteus_bot.telegram.inbound.presses import Presses
from proteus_bot.telegram.types import Me

log = get_logger(__name__)


class TelegramConnection:
    """The API client, the channel that sends through it, and whatever receives the updates."""

    def __init__(self, token: str, settings: Settings, languages: Languages) -> None:
        self._settings, self._languages, self._signer = settings, languages, Signer(token)
        self.api = BotApi(token, settings.telegram_api_url, settings.telegram_proxy)
        self.channel = TelegramChannel(
            self.api, self._signer, languages, settings.streaming, settings.send_rate
        )
        self.inbound: Inbound | None = None
        self.poller: polling.Poller | None = None
        self.username = ""
        self._publishing: list[asyncio.Task[None]] = []

    async def identify(self) -> Me:
        me = await setup.identify(self.api)
        self.username = me.username or ""
        return me

    async def receive(self, me: Me, inbox: Inbox, clock: Clock) -> Mapping[str, Lane]:
        """Gets ready to take updates. Returns the lanes that this needs."""
        self.inbound = Inbound(
            inbox, self.channel, Presses(inbox, self._signer, self._languages), me
        )
        lanes = {replays.LANE: Lane(replays.Replays(self.inbound.accept))}
        if self._settings.webhook_url:
            return lanes
        await setup.prepare_polling(self.api, self._settings.take_over)
        self.poller = polling.Poller(self.api, self.inbound, clock)
        return lanes | {polling.LANE: Lane(self.poller, 1, [polling.SESSION], is_endless=True)}

    async def go_live(self, inbound: Inbound, menus: setup.Menus) -> None:
        """Once the bot can take updates: tells Telegram where, and what its commands are."""
        url, secret = self._settings.webhook_url, self._settings.webhook_token
        if url:
            await setup.set_webhook(self.api, url, secret, inbound.allowed_updates)
        self._publishing.append(asyncio.create_task(setup.publish_menus(self.api, menus)))
        log.info("@%s is running, by %s", self.username, "webhook" if url else "long poll")

    async def close(self) -> None:
        await cancel(*self._publishing)
        await self.channel.close()
        await self.api.close()
