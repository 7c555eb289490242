"""The bot's side of the playground. It runs in a process that the supervisor has started."""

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
from proteus_bot.agent import Context
from proteus_bot.bot import Bot
from proteus_bot.bot.process import run_loop, until_signalled
from proteus_bot.errors import ConfigError
from proteus_bot.redaction import redact
from proteus_bot.runs.hooks import TurnReport
from proteus_bot.settings import Settings
from proteus_bot.telegram.api import BotApi
from proteus_bot.testing.playground import scripted
from proteus_bot.testing.playground.people import MEMBER, OWNER

# Only these settings are the user's own. A list of what to keep, so that a new setting which
# names something real cannot slip in.
_KEPT = ("llm_", "user_", "daily_", "context_tokens", "streaming", "approval_hours")


def play(load: Callable[[], Bot], *, is_scripted: bool, lists_tools: bool) -> None:
    """Runs the bot that `load` gives, until the supervisor lets go of it."""
    threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    logs.configure("WARNING")
    guest = _Guest()
    try:
        bot = load()
        guest.adopt(bot)
        about = _choose_model(bot, is_scripted, lists_tools)
        run_loop(until_signalled(lambda: guest.start(bot, about), bot.stop))
    except (Exception, SystemExit) as error:
        run_loop(guest.tell("appFailed", error=_described(error), folders=_own_folders()))
        raise SystemExit(1) from None


class _Guest:
    def __init__(self) -> None:
        # Read before the app is, which may load a `.env` over the environment.
        self._token, self._url = os.environ["TELEGRAM_BOT_TOKEN"], os.environ["TELEGRAM_API_URL"]
        self._data_dir = Path(os.environ["PROTEUS_DATA_DIR"])

    def adopt(self, bot: Bot) -> None:
        """Cuts the bot off from the real Telegram and store, and listens to its turns."""
        own = bot.settings
        bot.store = None
        bot.settings = Settings(
            telegram_bot_token=self._token,
            telegram_api_url=self._url,
            data_dir=self._data_dir,
            owners=frozenset({OWNER.id}),
            allowed_users=frozenset({MEMBER.id}),
            send_rate=0,
            shutdown_seconds=1,
        ).model_copy(update={name: value for name, value in own if name.startswith(_KEPT)})
        bot.after_turn(self._report_turn)
        bot.on_error(self._report_error)

    async def start(self, bot: Bot, about: dict[str, Any]) -> None:
        await self.tell("appLoaded", folders=_own_folders())  # returns once the old bot is gone
        await bot.start(listen=False)
        await self.tell("appStarted", about=about)

    async def tell(self, method: str, **params: Any) -> None:
        api = BotApi(self._token, self._url)
        try:
            await api.call(method, **params)
        finally:
            await api.close()

    async def _report_turn(self, ctx: Context, report: TurnReport) -> None:
        await self._report(ctx, asdict(report) | {"text": None})  # the chat shows that

    async def _report_error(self, ctx: Context, error: BaseException) -> None:
        await self._report(ctx, {"stop_reason": "error", "error": _described(error)})

    async def _report(self, ctx: Context, turn: dict[str, Any]) -> None:
        who = {"user": ctx.user.name, "is_group": ctx.chat.is_group}
        await self.tell("reportTurn", turn=turn | who)


def _choose_model(bot: Bot, is_scripted: bool, lists_tools: bool) -> dict[str, Any]:
    """Puts the stand-in in place if need be. Returns what the page says about the model."""
    if not is_scripted:
        if provider := bot.provider or bot.agent.provider:
            return {"model": str(getattr(provider, "model", type(provider).__name__))}
        if bot.settings.llm_base_url and bot.settings.llm_model:
            return {"model": bot.settings.llm_model}
    stand_in = scripted.StandIn(bot)
    bot.provider_override = stand_in.model
    examples = stand_in.drafts() if lists_tools else {}
    return {"model": None, "phrases": stand_in.phrases(), "tools": examples}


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


def _described(error: BaseException) -> str:
    kind = "" if isinstance(error, ConfigError) else f"{type(error).__name__}: "
    return redact(f"{kind}{error}")
