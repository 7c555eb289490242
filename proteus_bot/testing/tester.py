"""Runs a real bot against the simulator and a scripted model, over real sockets."""

import re
from contextlib import AsyncExitStack
from tempfile import TemporaryDirectory
from typing import Any, Self

from proteus_bot.bot import Bot
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing.model import FakeModel
from proteus_bot.testing.telegram import Chat, ChatMessage, TelegramSimulator, User


class BotTester:
    """The bot is open to all and unpaced unless `settings` say otherwise, and reads no `.env`.

    `script` is what the model will answer, as for `FakeModel`. `privacy_mode` and `flood_limits`
    are the simulator's, and under flood limits the bot keeps its real pace. Leaving the
    `async with` gives the bot back as it was.
    """

    def __init__(
        self,
        bot: Bot,
        *script: Any,
        model: FakeModel | None = None,
        store: SessionStore | None = None,
        telegram: TelegramSimulator | None = None,
        privacy_mode: bool | None = None,
        flood_limits: bool = False,
        **settings: Any,
    ) -> None:
        if telegram and (privacy_mode is not None or flood_limits):
            raise TypeError("Give privacy_mode and flood_limits to the simulator that you pass.")
        self.bot = bot
        self.model = model or FakeModel()
        self.model.queue(*script)
        self.store = store or SQLiteStore(None)
        self.telegram = telegram or TelegramSimulator(
            now=self.store.clock.now, privacy_mode=privacy_mode, flood_limits=flood_limits
        )
        if unknown := settings.keys() - Settings.model_fields:
            raise TypeError(
                f"{min(unknown)!r} is no setting. Name one as its variable is named, "
                "in lower case and without PROTEUS_, such as allowed_users."
            )
        self._settings = settings
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.telegram)
            self.chat = self.telegram.private()
            stack.callback(setattr, self.bot, "__dict__", dict(vars(self.bot)))
            self.bot.store, self.bot.provider_override = self.store, self.model
            defaults = self._defaults(stack.enter_context(TemporaryDirectory()))
            self.bot.settings = Settings(**defaults | self._settings)
            await stack.enter_async_context(self.bot)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def say(
        self, text: str, *, chat: Chat | None = None, user: User | int | None = None
    ) -> ChatMessage:
        """Sends a message, and returns the first one that the bot sends after it."""
        chat = chat or self.chat
        return await self._next_after(chat.send(text, user=user), chat)

    async def press(
        self, label: str, *, chat: Chat | None = None, user: User | int | None = None
    ) -> ChatMessage:
        """Waits for a button, presses it, and returns the first message sent after that."""
        chat = chat or self.chat
        await chat.wait_for(lambda message: any(label in key.label for key in message.buttons))
        newest = chat.transcript[-1]
        chat.press(label, user=user)
        return await self._next_after(newest, chat)

    async def _next_after(self, earlier: ChatMessage, chat: Chat) -> ChatMessage:
        """Where an answer is streamed by edits, as in a group, this waits for its last one."""
        status = re.escape(self.bot.texts.running_tool).replace(r"\{tool\}", r"[\w-]+")
        by_edits = chat.id < 0 or self.bot.settings.streaming == "edits"
        growing = re.compile(rf"( …|\n{status}|\A{status})\Z")
        return await chat.wait_for(
            lambda m: m.id > earlier.id and not (by_edits and growing.search(m.text))
        )

    @property
    def tool_results(self) -> list[str]:
        """What the model has been told of each call, in order: a result, an error or a denial."""
        messages = (message for request in self.model.requests for message in request.messages)
        return list({(r.call_id, r.name): r.text for m in messages for r in m.results}.values())

    async def restart(self, *, crash: bool = False) -> None:
        """With `crash`, work under way is dropped where it stands, as by `kill -9`."""
        if crash and (runner := self.bot.running.runner):
            await runner.abandon()
        await self.bot.stop()
        if crash:
            self.store.clock.offset += self.bot.settings.lease_seconds
        await self.bot.start()

    async def advance(self, seconds: float) -> None:
        """Moves the bot's clock, so that expiries, reminders and waits come due."""
        if runner := self.bot.running.runner:
            await runner.skip_time(seconds)

    def _defaults(self, folder: str) -> dict[str, Any]:
        return {
            "data_dir": folder,
            "telegram_bot_token": self.telegram.token,
            "telegram_api_url": self.telegram.url,
            "allowed_users": "*",
            "user_daily_tokens": None,
            "daily_tokens": None,
            "user_turns_per_minute": None,
            "shutdown_seconds": 0.2,
            **({} if self.telegram.flood_limits else {"send_rate": 0}),
        }
