"""One life of a bot: builds the parts in order, and has an exit stack take them down."""

import asyncio
import math
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, get_args

from proteus_bot.bot import factories
from proteus_bot.bot.store_watch import watch_store
from proteus_bot.chat import TELEGRAM, Chat, User
from proteus_bot.conversation import forget_hooks, retention, summaries
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.conversation.dialogues import Dialogues
from proteus_bot.conversation.erasure import Eraser
from proteus_bot.conversation.filters import Filters
from proteus_bot.conversation.giving_way import Diversion
from proteus_bot.conversation.handlers import Handlers
from proteus_bot.conversation.lending import Lender
from proteus_bot.conversation.processor import Conversations
from proteus_bot.conversation.queries import Queries
from proteus_bot.conversation.queueing import TurnQueue
from proteus_bot.conversation.rates import Rates
from proteus_bot.conversation.thinning import Thinning
from proteus_bot.conversation.tool_names import ToolNames
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.conversation.turns import Turns
from proteus_bot.documents.files import Files
from proteus_bot.documents.originals import Originals
from proteus_bot.documents.reading import Reader
from proteus_bot.documents.shelf import Shelves
from proteus_bot.features.builtin import BuiltIn, Core, Service
from proteus_bot.features.definition import Definition
from proteus_bot.languages import Languages
from proteus_bot.llm import Provider, Transcriber
from proteus_bot.llm.recovery import close
from proteus_bot.logs import get_logger
from proteus_bot.messaging import cards, entries, outbox
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatKeeper
from proteus_bot.messaging.flows import Outline
from proteus_bot.messaging.inbox import Inbox
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.stops import Stops
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.runs.approvals import Approvals
from proteus_bot.runs.audit import AuditKeeper
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Executor
from proteus_bot.runs.models import Models
from proteus_bot.runs.outages import Outages
from proteus_bot.runs.profiles import Profiles
from proteus_bot.runs.values import ValuesKeeper
from proteus_bot.sessions.lanes import Lane
from proteus_bot.sessions.records import DAY
from proteus_bot.sessions.runner import Runner
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.tasks import cancel
from proteus_bot.telegram.connection import TelegramConnection
from proteus_bot.telegram.inbound.others import QUERIES
from proteus_bot.telegram.setup import Menus, start_link
from proteus_bot.web.channel import CallerChannel
from proteus_bot.web.chat import CallerKind, ChatHandler

if TYPE_CHECKING:
    from proteus_bot.documents.knowledge import Knowledge
    from proteus_bot.web.metrics import Metrics

log = get_logger(__name__)


@dataclass(frozen=True)
class ModelChoice:
    """The models that the author's code names. What is None comes from the settings."""

    provider: Provider | None
    override: Provider | None
    transcriber: Transcriber | None


class Assembly:
    """The parts of a running bot. This is the one place that knows them all, and it hands each
    only what that uses."""

    def __init__(
        self,
        definition: Definition,
        settings: Settings,
        store: SessionStore,
        choice: ModelChoice,
        knowledge: "Knowledge | None",
        deps: Any,
        stack: AsyncExitStack,
        observer: Observer | None,
    ) -> None:
        self.definition, self.store = definition, store
        self._settings, self._stack = settings, stack
        self._languages = Languages(definition.texts, settings.language)
        self._idle_seconds = settings.retention_days and settings.retention_days * DAY
        self._shelf_seconds = min(settings.shelf_days * DAY, self._idle_seconds or math.inf)
        self.metrics = _metrics(settings)
        self.runner: Runner | None = None
        self._observer = observer or self.metrics or Observer()
        self._observer.traces_content = settings.trace_content
        self._lanes: dict[str, Lane] = {}
        self._keepers: list[ChatKeeper] = []
        self._services: dict[str, Service] = {}
        self._take_overs = TakeOvers(store)
        self._build_messaging()
        self._build_runs(choice, deps)
        self._build_shelves(knowledge)
        self._build_conversations()

    def _build_messaging(self) -> None:
        settings, store, callers = (
            self._settings,
            self.store,
            CallerChannel(self.store, self._idle_seconds),
        )
        self.channels = Channels(dict.fromkeys(get_args(CallerKind), callers))
        self.telegram: TelegramConnection | None = None
        if token := settings.telegram_bot_token:
            self.telegram = TelegramConnection(token, settings, self._languages)
            self._stack.push_async_callback(self.telegram.close)
            self.channels[TELEGRAM] = self.telegram.channel
        self.access = factories.access_from(settings, store, self.channels)
        self.outbox = outbox.Outbox(store, self.channels, self._keepers, self._observer)
        routes, cap = self.definition.handlers, settings.user_mailbox
        may_prompt = self.definition.may_ask_others()
        self._inbox = Inbox(
            store,
            self.access,
            self.outbox,
            routes,
            self._languages,
            cap,
            self._observer,
            may_prompt,
        )
        self.chats = {kind: ChatHandler(self._inbox, store, kind) for kind in get_args(CallerKind)}
        self._lanes[outbox.LANE] = Lane(self.outbox)
        self._keepers += [self.access, self.outbox, callers]

    def _build_runs(self, choice: ModelChoice, deps: Any) -> None:
        settings, store, agent = self._settings, self.store, self.definition.agent
        transcriber = choice.transcriber or factories.transcriber_from(settings)
        self._stack.push_async_callback(close, transcriber)
        reader = Reader()
        self._stack.push_async_callback(reader.aclose)
        self._files = Files(self.channels, reader, transcriber)
        self.budgets = factories.budgets_from(settings, store)
        default = choice.override or choice.provider or agent.provider
        default = default or factories.provider_from(settings)
        models = self.models = Models(default, choice.override, self._files, self._observer)
        self._stack.push_async_callback(models.close)
        alerts = self._alerts = Alerts(
            store, self._languages, self.access, self.channels, self.outbox
        )
        lifetime = settings.approval_hours * 3600
        self.approvals = Approvals(
            store, self.channels, self.outbox, self.access, alerts, self._languages, lifetime
        )
        originals = Originals(store, self.channels, self._files, self._shelf_seconds)
        self._contexts = Contexts(store, self.outbox, originals, self._services, deps)
        self._executor = Executor(
            store=store,
            agent=agent,
            rules=self.definition.rules,
            models=models,
            approvals=self.approvals,
            outages=Outages(store),
            budgets=self.budgets,
            alerts=alerts,
            outbox=self.outbox,
            observer=self._observer,
            languages=self._languages,
            profiles=Profiles(self.definition.hooks.profile, self.budgets.prices is not None),
            context_tokens=settings.context_tokens,
            audit_seconds=settings.audit_days * DAY,
        )
        self._lanes[cards.LANE] = Lane(self.approvals)
        self._audit = AuditKeeper(store, agent, self._executor.audit_seconds)
        self._keepers += [self.approvals, self._audit, originals, ValuesKeeper(store)]

    def _build_shelves(self, knowledge: "Knowledge | None") -> None:
        settings, store = self._settings, self.store
        shelves = Shelves(store, self._shelf_seconds, int(settings.shelf_megabytes * 2**20))
        self._lender = Lender(shelves, self._files, knowledge)
        writer = summaries.Summaries(
            store, self.channels, self._executor, self._contexts, self._lender
        )
        self._thinning = Thinning(shelves, writer, self.definition.agent)
        self._lanes[summaries.LANE] = Lane(writer, settings.max_concurrency // 4 + 1)
        self._keepers.append(shelves)

    def _build_conversations(self) -> None:
        settings, store, languages, hooks = (
            self._settings,
            self.store,
            self._languages,
            self.definition.hooks,
        )
        parts = TurnParts(
            store=store,
            executor=self._executor,
            contexts=self._contexts,
            channels=self.channels,
            outbox=self.outbox,
            access=self.access,
            stops=Stops(store, self.outbox, self._languages),
            take_overs=self._take_overs,
            files=self._files,
            lender=self._lender,
            thinning=self._thinning,
            hooks=hooks,
            observer=self._observer,
            languages=languages,
            tool_names=ToolNames(self.definition.agent, languages, settings.allowed_users == "*"),
            zone_of=self._zone_of,
            may_take_messages=self.definition.may_take_messages(),
        )
        on_forget = forget_hooks.ForgetHooks(
            store, hooks, self._contexts, self.outbox, self._alerts, languages
        )
        self._lanes[forget_hooks.LANE] = Lane(on_forget, settings.max_concurrency)
        handlers = Handlers(
            self.definition.handlers,
            self._contexts,
            self.channels,
            self.access,
            self.outbox,
            self._alerts,
            hooks,
            languages,
            self._observer,
        )
        conversations = Conversations(
            store=store,
            turns=Turns(parts),
            handlers=handlers,
            answers=Dialogues(store, self._take_overs),
            filters=Filters(handlers),
            diversion=Diversion(self._take_overs, self.access),
            access=self.access,
            rates=Rates(self.budgets, self.outbox, languages),
            queue=TurnQueue(self.channels),
            thinning=self._thinning,
            eraser=Eraser(store, self._keepers, self._audit, on_forget),
            keepers=self._keepers,
            channels=self.channels,
            outbox=self.outbox,
            languages=languages,
            profiles=self._executor.profiles,
            idle_seconds=self._idle_seconds,
        )
        self._lanes[entries.LANE] = Lane(conversations, slots=settings.max_concurrency)
        if any(kind in QUERIES for kind in self._inbox.update_types()):
            self._lanes[entries.QUERY_LANE] = Lane(Queries(conversations.filters))
        if self._idle_seconds:
            self._lanes[retention.LANE] = retention.RetentionSweep(store).lane()

    async def _zone_of(self, user: User) -> str | None:
        for service in self._services.values():
            if zone := await service.zone_of(user):
                return zone
        return None

    async def _flows_in(self, chat: Chat) -> list[Outline]:
        return [one for service in self._services.values() for one in await service.flows_in(chat)]

    def _start_features(self) -> None:
        core = Core(
            definition=self.definition,
            settings=self._settings,
            languages=self._languages,
            store=self.store,
            channels=self.channels,
            inbox=self._inbox,
            outbox=self.outbox,
            alerts=self._alerts,
            access=self.access,
            budgets=self.budgets,
            announcer=Announcer(self.store, self.outbox, self._take_overs),
            contexts=self._contexts,
            executor=self._executor,
            observer=self._observer,
            zone_of=self._zone_of,
            flows_in=self._flows_in,
            username=self.telegram.username if self.telegram else "",
        )
        for feature in self.definition.features:
            if isinstance(feature, BuiltIn):
                service = self._services[feature.name] = feature.start(core)
                self._lanes |= service.lanes()
                self._keepers.append(service)
                self._stack.callback(service.close)

    async def open(self, *, receives: bool) -> None:
        """Without `receives` the bot still delivers, as a replica that serves only HTTP must."""
        for warning in await self.store.warnings():
            log.warning(warning)
        await self.access.load()
        if self.telegram:
            me = await self.telegram.identify()
            clock = self.store.clock
            self._lanes |= await self.telegram.open(me, self._inbox, clock, receives=receives)
        self._start_features()
        for service in self._services.values():
            await service.open()

    async def run(self) -> None:
        settings, telegram = self._settings, self.telegram
        if telegram and telegram.inbound:
            menu = partial(self.definition.menu, self._languages)
            menus = Menus(self.definition.menu_languages(self._languages), menu)
            await telegram.go_live(telegram.inbound, menus)
            await self._offer_claim()
        watch = asyncio.create_task(watch_store(self.store, self._offer_claim))
        self._stack.push_async_callback(cancel, watch)
        self.runner = Runner(self.store, self._lanes, settings.lease_seconds, self._observer)
        self.runner.start()
        self._stack.push_async_callback(self.runner.stop, settings.shutdown_seconds, outbox.LANE)

    async def _offer_claim(self) -> None:
        if self.telegram and (code := await self.access.claim_code()):
            link = start_link(self.telegram.username, code)
            log.warning("This bot is closed. To become its owner, open %s", link)


def _metrics(settings: Settings) -> "Metrics | None":
    if not (settings.api_token and find_spec("prometheus_client")):
        return None
    from proteus_bot.web.metrics import Metrics  # it needs an extra

    return Metrics()
