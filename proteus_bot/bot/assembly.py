"""One life of a bot: builds the parts in order, and has an exit stack take them down."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Literal

from proteus_bot.agent.concurrency import cancel
from proteus_bot.bot import choices
from proteus_bot.bot.definition import Definition
from proteus_bot.llm.recovery import close
from proteus_bot.runtime import approvals, inbox, outbox
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.channel import Channels
from proteus_bot.runtime.conversation import Conversations
from proteus_bot.runtime.files import Files
from proteus_bot.runtime.memory import Memory
from proteus_bot.runtime.models import Models
from proteus_bot.runtime.observer import Observer
from proteus_bot.runtime.records import DAY
from proteus_bot.runtime.runner import Lane, Runner
from proteus_bot.runtime.services import Limits, Runtime
from proteus_bot.runtime.stops import Stops
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.telegram import polling, setup
from proteus_bot.telegram.api import BotApi
from proteus_bot.telegram.buttons import Signer
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.telegram.commands import Commands, menu, start_link
from proteus_bot.telegram.inbound import Inbound
from proteus_bot.web.channel import CallerChannel
from proteus_bot.web.chat import ChatHandler

log = logging.getLogger(__name__)


@dataclass
class Telegram:
    api: BotApi
    channel: TelegramChannel
    signer: Signer
    inbound: Inbound | None = None
    poller: polling.Poller | None = None
    username: str = ""


class Assembly:
    """`lanes` can be added to until `run`."""

    def __init__(
        self, definition: Definition, settings: Settings, store: SessionStore, stack: AsyncExitStack
    ) -> None:
        self.settings, self._stack = settings, stack
        self.telegram = _telegram(definition, settings, stack)
        self.runtime = _runtime(definition, settings, store, self.telegram, stack)
        callers: tuple[Literal["http", "terminal"], ...] = ("http", "terminal")
        self.chats = {name: ChatHandler(self.runtime, name) for name in callers}
        self.lanes = {
            inbox.LANE: Lane(
                Conversations(self.runtime, definition.agent), settings.max_concurrency
            ),
            approvals.LANE: Lane(self.runtime.approvals),
            outbox.LANE: Lane(self.runtime.outbox),
        }
        self.runner: Runner | None = None

    async def open(self, *, receives: bool, with_memory: bool) -> None:
        """Without `receives` the bot still delivers, as a replica that serves only HTTP must."""
        telegram, runtime, settings = self.telegram, self.runtime, self.settings
        await runtime.store.open()
        for warning in await runtime.store.warnings():
            log.warning(warning)
        await runtime.access.load()
        if telegram is None:
            return
        me = await setup.identify(telegram.api)
        telegram.username = me.username or ""
        callbacks = runtime.hooks.callbacks
        own = Commands(runtime, telegram.username).callbacks(with_memory)
        callbacks |= {key: callback for key, callback in own.items() if key not in callbacks}
        if not receives:
            return
        telegram.inbound = Inbound(runtime, telegram.channel, telegram.signer, me)
        if not settings.webhook_url:
            await setup.prepare_polling(telegram.api, settings.take_over)
            telegram.poller = polling.Poller(telegram.api, telegram.inbound, runtime.store.clock)
            self.lanes[polling.LANE] = Lane(telegram.poller, 1, [polling.SESSION], is_endless=True)

    async def announce(self) -> None:
        """Once the bot can take updates: tells Telegram where, and the operator how to get in."""
        telegram, settings = self.telegram, self.settings
        if telegram is None or telegram.inbound is None:
            return
        if settings.webhook_url:
            allowed = telegram.inbound.allowed_updates
            await setup.set_webhook(
                telegram.api, settings.webhook_url, settings.webhook_token, allowed
            )
        publishing = asyncio.create_task(setup.publish_menu(telegram.api, menu(self.runtime)))
        self._stack.push_async_callback(cancel, publishing)
        way = "webhook" if settings.webhook_url else "long poll"
        log.info("@%s is running, by %s", telegram.username, way)
        if code := await self.runtime.access.claim_code():
            link = start_link(telegram.username, code)
            log.warning("This bot is closed. To become its owner, open %s", link)

    def run(self) -> None:
        settings, runtime = self.settings, self.runtime
        self.runner = Runner(runtime.store, self.lanes, settings.lease_seconds, runtime.observer)
        self.runner.start()
        self._stack.push_async_callback(self.runner.stop, settings.shutdown_seconds, outbox.LANE)


def _telegram(definition: Definition, settings: Settings, stack: AsyncExitStack) -> Telegram | None:
    if not (token := settings.telegram_bot_token):
        return None
    api, signer = BotApi(token, settings.telegram_api_url, settings.telegram_proxy), Signer(token)
    channel = TelegramChannel(api, signer, definition.texts, settings.streaming, settings.send_rate)
    stack.push_async_callback(api.close)
    stack.push_async_callback(channel.close)
    return Telegram(api, channel, signer)


def _runtime(
    definition: Definition,
    settings: Settings,
    store: SessionStore,
    telegram: Telegram | None,
    stack: AsyncExitStack,
) -> Runtime:
    channels = Channels(dict.fromkeys(("http", "terminal"), CallerChannel(store)))
    if telegram:
        channels["telegram"] = telegram.channel
    override = definition.provider_override
    provider = override or definition.provider or definition.agent.provider
    transcriber = definition.transcriber or choices.transcriber_from(settings)
    models = Models(provider or choices.provider_from(settings), override)
    stack.push_async_callback(models.close)
    stack.push_async_callback(close, transcriber)
    listed = frozenset[int]() if settings.allowed_users == "*" else settings.allowed_users
    access = Access(
        store, is_open=settings.allowed_users == "*", allowed=listed, owners=settings.owners
    )
    observer = _observer(settings)
    sender = outbox.Outbox(store, channels, observer)
    idle = settings.retention_days and settings.retention_days * DAY
    return Runtime(
        store=store,
        channels=channels,
        outbox=sender,
        approvals=approvals.Approvals(
            store, channels, sender, access, settings.approval_hours * 3600
        ),
        access=access,
        budgets=choices.budgets_from(settings, store),
        memory=Memory(store),
        files=Files(channels, transcriber, definition.texts),
        stops=Stops(store),
        models=models,
        observer=observer,
        hooks=replace(definition.hooks, callbacks=dict(definition.hooks.callbacks)),
        texts=definition.texts,
        limits=Limits(
            settings.context_tokens,
            settings.user_mailbox,
            settings.audit_days * DAY,
            idle,
            settings.user_reminders if definition.has_reminders else None,
        ),
        deps=definition.deps,
    )


def _observer(settings: Settings) -> Observer:
    if not (settings.api_token and find_spec("prometheus_client")):
        return Observer()
    from proteus_bot.web.metrics import Metrics

    return Metrics()
