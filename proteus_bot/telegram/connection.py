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
from proteus_bot.telegram.feeding import Feeding
from proteus_bot.telegram.inbound import Inbound, replays
from proteus_bot.telegram.inbound.presses import Presses
from proteus_bot.telegram.intake import Intake
from proteus_bot.telegram.subscriptions import SubscriptionCheck
from proteus_bot.telegram.types import Me
from proteus_bot.telegram.webhook import Webhook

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
        self.webhook = Webhook()
        self.feeding: Feeding | None = None
        self.username = ""
        self._intake: Intake | None = None
        self._host_check: SubscriptionCheck | None = None
        self._background: list[asyncio.Task[None]] = []

    async def identify(self) -> Me:
        me = await setup.identify(self.api)
        self.username = me.username or ""
        return me

    async def open(
        self, me: Me, inbox: Inbox, clock: Clock, *, receives: bool
    ) -> Mapping[str, Lane]:
        """Gets ready to take updates. Returns the lanes that this needs.

        Without `receives` it takes only what it is handed, and changes nothing at Telegram.
        """
        self.inbound = Inbound(
            inbox,
            self.channel,
            Presses(inbox, self._signer, self._languages),
            me,
            is_shared=not receives,
        )
        lanes = {replays.LANE: Lane(replays.Replays(self.inbound.accept))}
        self._intake = Intake(self.inbound.accept)
        self.webhook = Webhook((self._intake, self._settings))
        check = SubscriptionCheck(self.api, self._needed(self.inbound))
        self.feeding = Feeding(self._intake, inbox, self._signer, me, check)
        self._host_check = None if receives else check
        if self._settings.webhook_url or not receives:
            return lanes
        await setup.prepare_polling(self.api, self._settings.take_over)
        self.poller = polling.Poller(self.api, self.inbound, clock)
        return lanes | {polling.LANE: Lane(self.poller, 1, [polling.SESSION], is_endless=True)}

    def _needed(self, inbound: Inbound) -> list[str]:
        unused = None if self._settings.streaming == "drafts" else "stopped_message_generation"
        return [kind for kind in inbound.allowed_updates if kind != unused]

    async def go_live(self, inbound: Inbound, menus: setup.Menus) -> None:
        """Once the bot can take updates: tells Telegram where, and what its commands are."""
        if self._host_check:
            self._background.append(asyncio.create_task(self._host_check.run()))
            return
        url, secret = self._settings.webhook_url, self._settings.webhook_token
        if url:
            await setup.set_webhook(self.api, url, secret, inbound.allowed_updates)
        self._background.append(asyncio.create_task(setup.publish_menus(self.api, menus)))
        log.info("@%s is running, by %s", self.username, "webhook" if url else "long poll")

    async def close(self) -> None:
        if self._intake:
            await self._intake.close()
        await cancel(*self._background)
        await self.channel.close()
        await self.api.close()
