"""`Bot`: a definition that can be started, reached and stopped."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from proteus_bot import logs
from proteus_bot.agent import Button, Chat
from proteus_bot.agent.runnable import Instructions, Runnable
from proteus_bot.agent.tools import ToolLike
from proteus_bot.bot.assembly import Assembly
from proteus_bot.bot.choices import store_from
from proteus_bot.bot.initiative import Initiative
from proteus_bot.bot.process import run_loop, until_signalled
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Provider, Transcriber
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.chats import as_chat
from proteus_bot.runtime.memory import memory_tools
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore, Writes
from proteus_bot.texts import Texts
from proteus_bot.web.chat import ChatHandler

if TYPE_CHECKING:
    from aiohttp import web

NO_TOKEN = (
    "TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and add it to .env, "
    "or try the bot without one: proteus-bot dev"
)


class Bot(Initiative):
    """`settings`, `store` and `provider` default to what the environment names.

    They are attributes too, and can be replaced while the bot is not running.
    """

    def __init__(
        self,
        instructions: Instructions = "",
        *,
        tools: Iterable[ToolLike] = (),
        agent: Runnable | None = None,
        deps: Any = None,
        memory: bool = False,
        reminders: bool = False,
        texts: Texts | None = None,
        provider: Provider | None = None,
        transcriber: Transcriber | None = None,
        settings: Settings | None = None,
        store: SessionStore | None = None,
    ) -> None:
        super().__init__(instructions, agent, tools, provider, transcriber, deps, texts or Texts())
        if settings:
            self.settings = settings
        self.store = store
        self.port: int | None = None
        """Where HTTP listens, while it does."""
        self._has_memory = memory
        self._assembly: Assembly | None = None
        self._stack: AsyncExitStack | None = None
        for tool in memory_tools(lambda: self.running.runtime.memory) if memory else ():
            self.agent.add_tool(tool)
        if reminders:
            self._offer_reminders()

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

    async def start(
        self, *, receive: bool = True, listen: bool | None = None, jobs: bool = True
    ) -> None:
        """Starts in the background. With no token it runs without Telegram.

        `receive=False` takes no updates from Telegram. `listen` says whether to open the HTTP
        port, which by default is done if the settings need it. `jobs=False` runs no `@bot.every`.
        """
        if self._stack:
            raise RuntimeError("The bot is already running.")
        self._stack = AsyncExitStack()
        try:
            listen = self.settings.needs_http if listen is None else listen
            await self._start(self._stack, receive, listen, jobs)
        except BaseException:
            await self.stop()
            raise

    async def _start(self, stack: AsyncExitStack, receive: bool, listen: bool, jobs: bool) -> None:
        settings = self.settings
        store = self.store or store_from(settings)
        for lifespan in self.lifespans:
            if (deps := await stack.enter_async_context(lifespan())) is not None:
                self.deps = deps
        await stack.enter_async_context(self.agent)
        stack.push_async_callback(store.close)
        self._assembly = assembly = Assembly(self, settings, store, stack)
        self._add_lanes(assembly)
        if not jobs:
            from proteus_bot.runtime import schedules

            assembly.lanes.pop(schedules.LANE, None)
        await assembly.open(receives=receive, with_memory=self._has_memory)
        if listen:
            from proteus_bot.bot import http

            self.port = await http.listen(settings, self.routes(), stack)
        await assembly.announce()
        assembly.run()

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
        from proteus_bot.bot.http import routes_for

        return routes_for(self.settings, lambda: self.running) + self._event_routes(self.settings)

    def mount(self, app: "web.Application") -> None:
        """Adds the routes to your app, and starts and stops the bot with it."""

        async def alongside(app: "web.Application") -> AsyncIterator[None]:
            await self.start(listen=False)
            yield
            await self.stop()

        app.add_routes(self.routes())
        app.cleanup_ctx.append(alongside)

    @property
    def chat(self) -> ChatHandler:
        """What `POST /chat` calls, for use in any framework or none."""
        return self.running.chats["http"]

    async def send(self, chat: Chat | int, text: str, *, buttons: Sequence[Button] = ()) -> None:
        """Sends Markdown to a chat through its outbox. Returns once it is stored."""
        runtime = self.running.runtime
        chat = as_chat(chat)
        if chat.channel not in runtime.channels:
            raise ConfigError(NO_TOKEN)
        await runtime.store.write(
            Writes(runtime.outbox.posts(chat, Reply(text, True, buttons=buttons)))
        )

    async def call(self, method: str, /, **params: Any) -> Any:
        """Calls any Bot API method at once, with no outbox. A `File` is uploaded."""
        if self.running.telegram is None:
            raise ConfigError(NO_TOKEN)
        return await self.running.telegram.api.call(method, **params)
