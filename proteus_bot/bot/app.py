"""`Bot`: the feature that holds all others, and can be started, reached and stopped."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import AsyncExitStack
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from proteus_bot import logs
from proteus_bot.agent import Agent, Context
from proteus_bot.agent.runnable import Instructions, Runnable
from proteus_bot.agent.tools import ToolLike, as_tool
from proteus_bot.bot import built_ins, factories
from proteus_bot.bot.assembly import Assembly, ModelChoice
from proteus_bot.bot.lifespans import enter_lifespans
from proteus_bot.bot.process import run_loop, until_signalled
from proteus_bot.chat import Buttons, Chat, Keyboard, as_chat
from proteus_bot.conversation.outside import Outside
from proteus_bot.errors import ConfigError
from proteus_bot.features.declarations import Declaration
from proteus_bot.features.definition import Definition, names_of
from proteus_bot.features.feature import Feature
from proteus_bot.features.goals import has_goals
from proteus_bot.languages import GivenTexts, check_given
from proteus_bot.llm import Message, Provider, Transcriber
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.take_overs import has_hand_offs
from proteus_bot.runs.retried_sends import dedupe_key
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.telegram.fed_updates import Update, as_update
from proteus_bot.telegram.feeding import Feeding
from proteus_bot.telegram.webhook import Headers, Webhook
from proteus_bot.tracing import find_tracer
from proteus_bot.web.chat import ChatHandler

if TYPE_CHECKING:
    from aiohttp import web

    from proteus_bot.documents.knowledge import Knowledge
    from proteus_bot.features.broadcasts.handle import Broadcast
    from proteus_bot.features.goals.events import Event
    from proteus_bot.features.goals.world import World

NO_TOKEN = (
    "TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and add it to .env, "
    "or try the bot without one: proteus-bot dev"
)


class Bot(Feature):
    """A whole bot: an agent, what is declared on it, and the features that it includes.

    `settings`, `store` and `provider` default to what the environment names. They are attributes
    too, and can be replaced while the bot is not running.
    """

    _can_be_included = False

    def __init__(
        self,
        instructions: Instructions = "",
        *,
        tools: Iterable[ToolLike] = (),
        agent: Runnable | None = None,
        deps: Any = None,
        knowledge: "str | PathLike[str] | Knowledge | None" = None,
        memory: bool = False,
        reminders: bool = False,
        texts: GivenTexts = None,
        provider: Provider | None = None,
        transcriber: Transcriber | None = None,
        settings: Settings | None = None,
        store: SessionStore | None = None,
    ) -> None:
        if agent and instructions:
            raise ConfigError("Pass the instructions to the agent, and not to the Bot as well.")
        if provider is not None and not hasattr(provider, "stream"):
            raise ConfigError(
                "provider= takes an object from proteus_bot.providers. "
                "To choose a host by name, leave it out and set LLM_PROVIDER."
            )
        super().__init__("bot")
        self.agent = agent or Agent(instructions=instructions)
        self.provider, self.transcriber, self.store = provider, transcriber, store
        self.provider_override: Provider | None = None
        """Stands in for every model, specialists' own included. The test kit sets it."""
        self.observer_override: Observer | None = None
        """Takes the place of the metrics. For the playground, not a stable interface."""
        self.deps, self.texts = deps, texts
        self.knowledge = knowledge
        check_given(texts)
        self._removed: set[str] = set()
        if settings:
            self.settings = settings
        self.port: int | None = None
        """Where HTTP listens, while it does."""
        self._names = names_of(self.agent)
        self._assembly: Assembly | None = None
        self._stack: AsyncExitStack | None = None
        for tool in tools:
            self._declare(as_tool(tool), tool if callable(tool) else None)
        self.include(*built_ins.chosen(has_memory=memory, has_reminders=reminders))

    def __str__(self) -> str:
        return "the bot"

    @cached_property
    def settings(self) -> Settings:
        return Settings.load()

    @property
    def running(self) -> Assembly:
        """The parts of the running bot. For the framework's own tools, not a stable interface."""
        if self._assembly is None:
            raise RuntimeError(
                "The bot is not running. Use `async with bot:` or `await bot.start()`."
            )
        return self._assembly

    def definition(
        self, *, runs_jobs: bool = True, has_goals: bool = False, has_hand_offs: bool = False
    ) -> Definition:
        """All that is declared by now. For the framework's own tools, not a stable interface."""
        definition = Definition(self.agent, self.texts, self._removed)
        definition.add(self)
        for feature in built_ins.needed(
            definition, runs_jobs=runs_jobs, has_goals=has_goals, has_hand_offs=has_hand_offs
        ):
            definition.add(feature)
        return definition

    def remove_command(self, *names: str) -> None:
        """Does away with built-in commands. Each is then a message like any other."""
        for name in (name.removeprefix("/") for name in names):
            if name not in built_ins.COMMANDS:
                known = ", ".join(built_ins.COMMANDS)
                raise ConfigError(f"/{name} is no built-in command. These are: {known}.")
            self._removed.add(name)
            if self._assembly and self._assembly.definition.is_built_in(name):
                del self._assembly.definition.handlers[f"command:{name}"]

    def _add(self, entry: Declaration | Feature) -> None:
        super()._add(entry)
        if self._assembly:  # tools, rules, commands and hooks need no restart
            self._assembly.definition.add(entry)

    async def start(
        self, *, receive: bool = True, listen: bool | None = None, jobs: bool = True
    ) -> None:
        """Starts in the background. With no token it runs without Telegram.

        `receive=False` leaves the webhook, the subscriptions and the menu alone, for a program
        that calls `feed`. `listen` says whether to open the HTTP port, which by default is done
        if the settings need it. `jobs=False` runs no `@bot.every`.
        """
        if self._stack:
            raise RuntimeError("The bot is already running.")
        self._stack = AsyncExitStack()
        try:
            listen = self.settings.needs_port(receive) if listen is None else listen
            await self._start(self._stack, receive, listen, jobs)
        except BaseException:
            await self.stop()
            raise

    async def _start(self, stack: AsyncExitStack, receive: bool, listen: bool, jobs: bool) -> None:
        store = self.store or factories.store_from(self.settings)
        stack.callback(setattr, self, "deps", self.deps)
        self.deps = await enter_lifespans(self, self.deps, stack)
        with find_tracer().under(""):  # or every task of the bot's would inherit the caller's span
            await self._open(stack, store, receive, listen, jobs)

    async def _open(
        self, stack: AsyncExitStack, store: SessionStore, receive: bool, listen: bool, jobs: bool
    ) -> None:
        settings = self.settings
        stack.push_async_callback(store.close)
        await store.open()
        definition = self.definition(
            runs_jobs=jobs,
            has_goals=await has_goals(store),
            has_hand_offs=await has_hand_offs(store),
        )
        await stack.enter_async_context(definition.agent)
        choice = ModelChoice(self.provider, self.provider_override, self.transcriber)
        knowledge = None
        if self.knowledge is not None:
            knowledge = factories.knowledge_from(self.knowledge, settings)
            await stack.enter_async_context(knowledge)
        assembly = Assembly(
            definition, settings, store, choice, knowledge, self.deps, stack, self.observer_override
        )
        self._assembly = assembly
        await assembly.open(receives=receive)
        if listen:
            from proteus_bot.bot import http  # aiohttp's server is slow to import

            self.port = await http.listen(settings, self.routes(), stack)
        await assembly.run()

    async def stop(self) -> None:
        """Stops taking work, finishes or hands back what is under way, and closes everything."""
        stack, self._stack = self._stack, None
        if stack:
            try:
                await stack.aclose()
            finally:
                self._assembly = self.port = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def run(self, *, receive: bool = True) -> None:
        """Runs until SIGTERM or Ctrl-C. A fault in the set-up exits with one line."""
        try:
            settings = self.settings
            logs.configure(settings.log_level.upper(), settings.log_format == "json")
            if receive and not settings.telegram_bot_token:
                raise ConfigError(NO_TOKEN)
            run_loop(until_signalled(lambda: self.start(receive=receive), self.stop))
        except ConfigError as error:
            raise SystemExit(f"Error: {error}") from None

    def routes(self) -> "list[web.RouteDef]":
        """For any aiohttp app: the webhook, health, and with a token chat, events and metrics."""
        from proteus_bot.bot import http  # aiohttp's server is slow to import

        return http.routes_for(self.settings, lambda: self.running, self._webhook, self.publish)

    def mount(self, app: "web.Application") -> None:
        """Adds the routes to your app, and starts and stops the bot with it."""

        async def alongside(app: "web.Application") -> AsyncIterator[None]:
            await self.start(listen=False)
            yield
            await self.stop()

        app.add_routes(self.routes())
        app.cleanup_ctx.append(alongside)

    async def webhook(self, body: bytes | str, headers: Headers) -> int:
        """Checks a post's secret, stores its update, and gives the HTTP status to answer with."""
        return await self._webhook().receive(body, headers)

    async def feed(self, update: Update) -> None:
        """Takes an update that your program has received. Returns once it is stored."""
        plain = as_update(update)
        await self._feeding().feed(plain)

    async def owns(self, update: Update) -> bool:
        """Whether only this bot can handle it: a press of its buttons, or its claim or invite."""
        plain = as_update(update)
        return await self._feeding().owns(plain)

    def _webhook(self) -> Webhook:
        telegram = self._assembly.telegram if self._assembly else None
        return telegram.webhook if telegram else Webhook()

    def _feeding(self) -> Feeding:
        if self.running.telegram is None:
            raise ConfigError(NO_TOKEN)
        if self.running.telegram.feeding is None:
            raise RuntimeError("The bot is still starting. Await `bot.start()` before you feed it.")
        return self.running.telegram.feeding

    @property
    def chat(self) -> ChatHandler:
        """What `POST /chat` calls, for use in any framework or none."""
        return self.running.chats["http"]

    @property
    def world(self) -> "World":
        """Reads the facts that reducers and goals have stored."""
        from proteus_bot.features.goals.world import World  # as in built_ins.py

        return World(self.running.store)

    async def send(
        self,
        chat: Chat | int,
        text: str,
        *,
        buttons: Buttons = (),
        keyboard: Keyboard | None = None,
    ) -> None:
        """Sends Markdown to a chat through its outbox. Returns once it is stored."""
        running, chat = self.running, as_chat(chat)
        if chat.channel not in running.channels:
            raise ConfigError(NO_TOKEN)
        reply = Reply(text, is_markdown=True, buttons=buttons, keyboard=keyboard)
        dedupe = dedupe_key(chat, reply)
        await running.outbox.send(running.store.write, chat, reply, "routine", dedupe=dedupe)

    async def broadcast(
        self,
        chats: Iterable[Chat | int] | AsyncIterable[Chat | int],
        text: str,
        *,
        key: str,
        buttons: Buttons = (),
        in_history: bool = True,
    ) -> "Broadcast":
        """Sends Markdown to many chats, behind all other messages. Returns once it is stored.

        A `key` that has been used sends nothing, and gives that broadcast. With `in_history`, the
        model of each chat knows that this was said.
        """
        from proteus_bot.features.broadcasts.starting import content_of, start  # as in built_ins.py

        content = content_of(text, buttons, in_history)
        return await start(lambda: self.running.store, self.running.channels, chats, content, key)

    async def find_broadcast(self, key: str) -> "Broadcast | None":
        """The broadcast with that key, whichever process began it."""
        from proteus_bot.features.broadcasts.starting import find  # as in built_ins.py

        return await find(lambda: self.running.store, key)

    async def call(self, method: str, /, **params: Any) -> Any:
        """Calls any Bot API method at once, with no outbox. A `File` is uploaded."""
        if self.running.telegram is None:
            raise ConfigError(NO_TOKEN)
        return await self.running.telegram.api.call(method, **params)

    async def publish(self, event: "Event", *, by: Context | None = None) -> bool:
        """Returns once the event is stored, or False if one with its id came before.

        With `by`, a goal that it raises acts with that user's rights, and reports to that chat.
        """
        from proteus_bot.features.goals import events  # as in built_ins.py

        if not self.running.definition.reactions:
            raise events.EventRefused(
                "This bot takes no events. Give it a subscriber, a reducer or an attention rule."
            )
        return await events.publish(self.running.store, event, events.cause_for(by))

    async def history(self, chat: Chat | int) -> list[Message]:
        """A conversation's messages with their calls and results, unfinished turns included."""
        return await self._outside().history(chat)

    async def note(self, chat: Chat | int, text: str) -> None:
        """Tells the model something for its next turn there. Nothing is sent, and nobody asked."""
        await self._outside().note(chat, text)

    async def forget(self, chat: Chat | int) -> None:
        """Erases a chat with all its topics, as `/forget` does, and returns when that is done.

        In a tool, a handler or a hook of that very chat, it returns once the order is stored.
        """
        await self._outside().forget(chat)

    def _outside(self) -> Outside:
        parts = self.running
        return Outside(parts.store, parts.access, parts.channels, lambda: self._assembly is parts)
