"""The bot's side of the playground. It runs in a process that the supervisor has started."""

import asyncio
import os
import signal
import sys
import sysconfig
import threading
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import proteus_bot
from proteus_bot import logs
from proteus_bot.bot import Bot
from proteus_bot.bot.factories import database_of
from proteus_bot.bot.process import run_loop, until_signalled
from proteus_bot.llm.recovery import model_of
from proteus_bot.settings import Settings
from proteus_bot.tasks import cancel
from proteus_bot.telegram.api import BotApi
from proteus_bot.testing.playground import scripted
from proteus_bot.testing.playground.people import ADMIN, MEMBER, OWNER
from proteus_bot.testing.playground.reporter import Reporter, described

# Only these settings are the user's own. A list of what to keep, so that a new setting which
# names something real cannot slip in.
_KEPT = ("llm_", "user_", "daily_", "context_tokens", "streaming", "approval_hours")
_About = Callable[[], dict[str, Any]]


def play(load: Callable[[], Bot], *, is_scripted: bool, lists_tools: bool) -> None:
    """Runs the bot that `load` gives, until the supervisor lets go of it."""
    threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    logs.configure("WARNING")
    guest = _Guest()
    try:
        bot = load()
        guest.adopt(bot)
        about = _choose_model(bot, is_scripted, lists_tools)
        run_loop(until_signalled(lambda: guest.start(bot, about), lambda: guest.stop(bot)))
    except (Exception, SystemExit) as error:
        run_loop(guest.tell("appFailed", error=described(error), folders=_own_folders()))
        raise SystemExit(1) from None


class _Guest:
    def __init__(self) -> None:
        # Read before the app is, which may load a `.env` over the environment.
        self._token, self._url = os.environ["TELEGRAM_BOT_TOKEN"], os.environ["TELEGRAM_API_URL"]
        self._data_dir = Path(os.environ["PROTEUS_DATA_DIR"])
        self._api = BotApi(self._token, self._url)
        self._reporter = Reporter(self._api)
        self._reporting: asyncio.Task[None] | None = None

    def adopt(self, bot: Bot) -> None:
        """Cuts the bot off from the real Telegram and store, and listens to its work."""
        own = bot.settings
        bot.settings = Settings(
            telegram_bot_token=self._token,
            telegram_api_url=self._url,
            data_dir=self._data_dir,
            owners=own.owners | {OWNER.id},
            allowed_users="*" if own.allowed_users == "*" else frozenset({MEMBER.id, ADMIN.id}),
            send_rate=0,
            shutdown_seconds=1,
        ).model_copy(update={name: value for name, value in own if name.startswith(_KEPT)})
        reporter = bot.observer_override = self._reporter
        bot.store = reporter.store_at(database_of(bot.settings))
        bot.before_turn(reporter.turn_began)
        bot.after_turn(reporter.turn_ended)
        bot.on_error(reporter.failed)

    async def start(self, bot: Bot, about: _About) -> None:
        await self.tell("appLoaded", folders=_own_folders())  # returns once the old bot is gone
        approvers = [asdict(tool.approvers) for tool in bot.definition().agent.tools]
        roles = {"owners": list(bot.settings.owners), "approvers": approvers}
        await self.tell("reportRoles", report=roles)
        self._reporting = asyncio.create_task(self._reporter.run())
        await bot.start(listen=False)
        await self._reporter.catch_up(bot.running.store)
        await self.tell("appStarted", about=about())  # by now a server's tools are known

    async def stop(self, bot: Bot) -> None:
        await bot.stop()
        if self._reporting:
            await self._reporter.flush()
            await cancel(self._reporting)
        await self._api.close()

    async def tell(self, method: str, **params: Any) -> None:
        api = BotApi(self._token, self._url)
        try:
            await api.call(method, **params)
        finally:
            await api.close()


def _choose_model(bot: Bot, is_scripted: bool, lists_tools: bool) -> _About:
    """Puts the stand-in in place if need be. Returns what the page says about the model."""
    if not is_scripted:
        if provider := bot.provider or bot.agent.provider:
            return lambda: {"model": model_of(provider)}
        if bot.settings.llm_base_url and bot.settings.llm_model:
            return lambda: {"model": bot.settings.llm_model}
    stand_in = scripted.StandIn(bot)
    bot.provider_override = stand_in.model
    drafts = stand_in.drafts if lists_tools else dict
    return lambda: {"model": None, "phrases": stand_in.phrases(), "tools": drafts()}


def _stop_with_supervisor() -> None:
    """The pipe closes however the supervisor ends, so no bot is ever left behind."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _own_folders() -> list[str]:
    """Where the user's own modules are: all that are neither installed, Python's nor ours."""
    files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    folders = {Path(file).parent for file in files if isinstance(file, str)}
    others = [sysconfig.get_path("stdlib"), *proteus_bot.__path__]
    return [
        str(folder)
        for folder in folders
        if not {"site-packages", "dist-packages"} & {*folder.parts}
        if not any(map(folder.is_relative_to, others))
    ]
