"""What the bot settles with Telegram at start-up. A failure is one line with its remedy."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from proteus_bot.errors import ConfigError
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.telegram.api import BotApi, TelegramError, patiently
from proteus_bot.telegram.polling import TOKEN_IS_REJECTED, WEBHOOK_IS_SET
from proteus_bot.telegram.types import Me

log = get_logger(__name__)

_PATIENCE_SECONDS = 20
_MAX_COMMANDS = 100


@dataclass(frozen=True)
class Menus:
    """The commands with their descriptions, for each language and with None for all others."""

    languages: Sequence[str]
    of: Callable[[str | None], Mapping[str, str]]


async def identify(api: BotApi) -> Me:
    return Me.model_validate(await _call(api, "getMe"))


def start_link(username: str, code: str) -> str:
    return f"https://t.me/{username}?start={code}"


async def prepare_polling(api: BotApi, take_over: bool) -> None:
    if (await _call(api, "getWebhookInfo")).get("url"):
        if not take_over:
            raise ConfigError(WEBHOOK_IS_SET)
        await _call(api, "deleteWebhook")


async def set_webhook(api: BotApi, url: str, secret: str, allowed_updates: list[str]) -> None:
    await _call(api, "setWebhook", url=url, secret_token=secret, allowed_updates=allowed_updates)


async def publish_menus(api: BotApi, menus: Menus) -> None:
    usual = menus.of(None)
    for language in (None, *(tag for tag in menus.languages if len(tag) == 2)):  # ISO 639-1 only
        call = partial(api.call, language_code=language)
        try:
            if (menu := menus.of(language)) != usual or not language:
                commands = [{"command": n, "description": about[:256]} for n, about in menu.items()]
                await patiently(partial(call, "setMyCommands", commands=commands[:_MAX_COMMANDS]))
            elif _is_ours(await patiently(partial(call, "getMyCommands")), language):
                await patiently(partial(call, "deleteMyCommands"))
        except TelegramError as error:
            log.warning("The menu of commands could not be published: %s", error)


def _is_ours(commands: object, language: str) -> bool:
    """An earlier deploy's menu is in our words. One that the author has set is left alone."""
    ours = vars(Languages(None).texts(language)).values()
    return isinstance(commands, list) and any(one["description"] in ours for one in commands)


async def _call(api: BotApi, method: str, **params: Any) -> Any:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await patiently(lambda: api.call(method, **params))
    except TimeoutError:
        cause = TelegramError(0, "no answer in time")
    except TelegramError as error:
        cause = error
    if cause.code in (401, 404):
        raise ConfigError(TOKEN_IS_REJECTED)
    if (method, cause.code) == ("setWebhook", 429):  # one a second, and workers start together
        info = await _call(api, "getWebhookInfo")
        if info.get("url") == params["url"]:
            return True
    if cause.is_transient:
        raise ConfigError(
            f"Cannot reach Telegram ({cause}). "
            "Check the network, TELEGRAM_API_URL and TELEGRAM_PROXY."
        )
    remedy = " Check WEBHOOK_URL." if method == "setWebhook" else ""
    raise ConfigError(f"Telegram refused {method} ({cause}).{remedy}")
