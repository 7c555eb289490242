"""The checks of `doctor` and `init`. None takes an update, sends a message or holds a lease."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from yarl import URL

from proteus_bot.bot.app import NO_TOKEN, Bot
from proteus_bot.bot.factories import database_of, embedder_from, provider_from, store_from
from proteus_bot.errors import ConfigError
from proteus_bot.llm import (
    Completed,
    LLMError,
    Message,
    Provider,
    QuotaError,
    Request,
    Response,
    ToolSpec,
    TransportError,
)
from proteus_bot.llm.recovery import close
from proteus_bot.settings import Settings
from proteus_bot.telegram import setup
from proteus_bot.telegram.api import BotApi, TelegramError
from proteus_bot.telegram.polling import WEBHOOK_IS_SET
from proteus_bot.telegram.types import Me

_MODEL_SECONDS = 120  # a local model may have to be loaded first
_RECENT_SECONDS = 600
_PROBE = Request(
    [Message.user("What is the status of order 42? Use the tool.")],
    tools=[
        ToolSpec(
            "order_status",
            "Look up the status of an order.",
            {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
        )
    ],
)
_WEBHOOK_REMEDIES = {
    "ssl": "Serve a valid certificate for this name, with its whole chain.",
    " 401": "Give every replica the same WEBHOOK_SECRET, and restart them.",
    " 403": "Let Telegram through the proxy, and give every replica the same WEBHOOK_SECRET.",
    " 404": "Have the proxy pass the path of WEBHOOK_URL to the bot unchanged.",
    "wrong response": "Check that the bot is running, and that the proxy points at PROTEUS_PORT.",
    "": "Check the name's DNS record, the firewall, and that the proxy is running.",
}


@dataclass(frozen=True, slots=True)
class Finding:
    """Unless it is `ok`, its text ends with the remedy."""

    level: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


async def check_everything(bot: Bot) -> AsyncIterator[Finding]:
    settings = bot.settings
    for check in (
        check_telegram(settings),
        check_agent(bot),
        check_embedder(settings),
        check_store(settings),
    ):
        async for finding in check:
            yield finding


async def check_telegram(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.telegram_bot_token:
        yield Finding("FAIL", "Token", NO_TOKEN)
        return
    api = BotApi(settings.telegram_bot_token, settings.telegram_api_url, settings.telegram_proxy)
    try:
        me = await setup.identify(api)
        yield Finding("ok", "Token", f"Telegram knows it as @{me.username}.")
        info = await api.call("getWebhookInfo")
        yield _webhook_conflict(settings, info.get("url", ""))
        if info.get("url") and info.get("last_error_message"):
            yield _webhook_error(info)
        yield _privacy(me)
    except ConfigError as error:
        yield Finding("FAIL", "Token", str(error))
    except TelegramError as error:
        yield Finding("FAIL", "Webhook", f"Telegram would not describe it ({error}). Try again.")
    finally:
        await api.close()


def _webhook_conflict(settings: Settings, actual: str) -> Finding:
    wanted, host = settings.webhook_url or "", URL(actual).host  # a path can be a secret
    if actual == wanted:
        text = f"Telegram posts to {host}." if wanted else "None is set, so the bot can poll."
        return Finding("ok", "Webhook", text)
    if not actual:
        return Finding("warn", "Webhook", "Telegram has none yet. Start the bot, which sets it.")
    if not wanted:
        level: Literal["warn", "FAIL"] = "warn" if settings.take_over else "FAIL"
        return Finding(level, "Webhook", f"Telegram posts to {host}. {WEBHOOK_IS_SET}")
    return Finding(
        "FAIL",
        "Webhook",
        f"Telegram posts to an address at {host} that is not WEBHOOK_URL. Starting this bot takes "
        "the updates from there. If another deployment needs them, give this one its own token.",
    )


def _webhook_error(info: dict[str, Any]) -> Finding:
    """Telegram keeps its last error long after the cause has gone."""
    error, age = info["last_error_message"], time.time() - info.get("last_error_date", 0)
    waiting = info.get("pending_update_count", 0)
    text = f"A post failed {max(age, 0) / 60:,.0f} min ago ({error}). Updates waiting: {waiting}."
    if not waiting and age > _RECENT_SECONDS:
        return Finding("ok", "Delivery", text)
    remedy = next(cure for sign, cure in _WEBHOOK_REMEDIES.items() if sign in error.lower())
    return Finding("FAIL" if waiting else "warn", "Delivery", f"{text} {remedy}")


def _privacy(me: Me) -> Finding:
    if me.can_read_all_group_messages:
        return Finding("ok", "Groups", "Privacy mode is off, so mentions reach the bot.")
    return Finding(
        "warn",
        "Groups",
        "Privacy mode is on, so in a group the bot may miss mentions. To use it in groups, send "
        "/setprivacy to @BotFather, choose Disable, and add the bot to the group again.",
    )


async def check_agent(bot: Bot) -> AsyncIterator[Finding]:
    """Asks the models with the bot's own tools. MCP servers are connected to list theirs."""
    tools: list[ToolSpec] = []
    try:
        async with bot.definition().agent as agent:
            tools = [tool.spec for tool in agent.tools]
    except ConfigError as error:
        yield Finding("FAIL", "Tools", str(error))
    async for finding in check_models(bot.settings, bot.provider or bot.agent.provider, tools):
        yield finding


async def check_models(
    settings: Settings, own: Provider | None = None, tools: Sequence[ToolSpec] = ()
) -> AsyncIterator[Finding]:
    """`own` is the provider that the app sets in its code, if it does.

    The fallback is asked apart, as it would otherwise hide a first model that is broken.
    """
    specs = {spec.name: spec for spec in (*_PROBE.tools, *tools)}
    request = replace(_PROBE, tools=tuple(specs.values()))
    alone = settings.model_copy(update={"llm_fallback_model": None, "llm_fallback_base_url": None})
    yield await _check_model("Model", alone, own, request)
    if not own and (settings.llm_fallback_model or settings.llm_fallback_base_url):
        fallback = {
            f"llm_{name}": getattr(settings, f"llm_fallback_{name}")
            for name in ("provider", "base_url", "api_key", "model")
        }
        extras = {"llm_extra_headers": None, "llm_extra_body": None}  # the first host's alone
        yield await _check_model(
            "Fallback", alone.model_copy(update=fallback | extras), None, request
        )


async def _check_model(
    subject: str, settings: Settings, own: Provider | None, request: Request
) -> Finding:
    name = "The app's own provider" if own else settings.llm_model
    try:
        response = await _probe(own or provider_from(settings), request)
    except ConfigError as error:
        problem = str(error)
    except TimeoutError:
        problem = f"No answer came in {_MODEL_SECONDS} s. Check the host, or try a smaller model."
    except LLMError as error:
        problem = f"{str(error).rstrip('.')}. {_model_remedy(error)}"
    else:
        if refused := response.refused_tools:
            reasons = " ".join(
                f"It refuses the tool {tool}: {why}" for tool, why in refused.items()
            )
            remedy = "The bot goes on without a refused tool. Simplify its schema, or remove it."
            return Finding("FAIL", subject, f"{name} answers. {reasons} {remedy}")
        if {call.name for call in response.tool_calls} & {tool.name for tool in request.tools}:
            return Finding("ok", subject, f"{name} answers, and calls tools.")
        problem = (
            f"{name} answers, but did not call the tool that it was told to. Choose a model that "
            "supports tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice."
        )
        if response.finish == "truncated":
            problem = f"{name} ran out of tokens before it called a tool. Raise LLM_MAX_TOKENS."
    if subject == "Fallback":
        problem = re.sub(r"LLM_(?!MAX)", "LLM_FALLBACK_", problem)
    return Finding("FAIL", subject, problem)


async def _probe(provider: Provider, request: Request) -> Response:
    """Streamed, as the bot's own calls are: some hosts lose tool calls only then."""
    try:
        async with asyncio.timeout(_MODEL_SECONDS), aclosing(provider.stream(request)) as events:
            return [event.response async for event in events if isinstance(event, Completed)][-1]
    finally:
        await close(provider)


def _model_remedy(error: LLMError) -> str:
    if isinstance(error, QuotaError):
        return "Add credit to the account."
    if isinstance(error, TransportError):
        return "Check LLM_BASE_URL, and that the host is running."
    if error.retryable:
        return "This may pass, so try again."
    return "See LLM_PROVIDER, LLM_BASE_URL, LLM_API_KEY and LLM_MODEL in .env."


async def check_embedder(settings: Settings) -> AsyncIterator[Finding]:
    embedder = None
    try:
        if embedder := embedder_from(settings):
            async with asyncio.timeout(_MODEL_SECONDS):
                [vector] = await embedder.embed(["Where is my order?"])
            yield Finding("ok", "Search", f"{embedder.model} gives {len(vector)} dimensions.")
    except ConfigError as error:
        yield Finding("FAIL", "Search", str(error))
    except (LLMError, TimeoutError) as error:
        problem = str(error).rstrip(".") or f"No embedding came in {_MODEL_SECONDS} s"
        remedy = "See LLM_EMBED_MODEL, LLM_EMBED_BASE_URL and LLM_EMBED_API_KEY in .env."
        yield Finding("FAIL", "Search", f"{problem}. {remedy}")
    finally:
        await close(embedder)


async def check_store(settings: Settings) -> AsyncIterator[Finding]:
    database = database_of(settings)
    if not (settings.redis_url or _is_there(database)):
        yield _room_for(database)
        return
    try:
        warnings = await _store_warnings(settings)
    except ConfigError as error:
        yield Finding("FAIL", "Store", str(error))
        return
    place = "Redis" if settings.redis_url else f"SQLite at {database}"
    is_durable = settings.redis_url and not warnings
    durability = ", with AOF on and no eviction" if is_durable else ""
    yield Finding("ok", "Store", f"{place} answers{durability}.")
    for warning in warnings:
        yield Finding("warn", "Store", warning)


async def _store_warnings(settings: Settings) -> list[str]:
    store = store_from(settings, exclusive=False)
    try:
        await store.open()
        await store.counters("ready")
        return await store.warnings()
    finally:
        await store.close()


def _room_for(database: Path) -> Finding:
    """Creates nothing: a file made by `sudo proteus-bot doctor` would lock the bot out."""
    folder = next(parent for parent in database.absolute().parents if _is_there(parent))
    if folder.is_dir() and os.access(folder, os.W_OK | os.X_OK):
        return Finding("ok", "Store", f"SQLite will be created at {database}.")
    remedy = "Set PROTEUS_DATA_DIR to a folder that this user can write to."
    return Finding("FAIL", "Store", f"{database} cannot be created. {remedy}")


def _is_there(path: Path) -> bool:
    """Unlike `Path.exists`, it does not raise in a folder that this user cannot enter."""
    return os.access(path, os.F_OK)
