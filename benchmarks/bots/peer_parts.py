"""What the two peers share: aiogram's side, the model, and the drafts."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterable
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from aiogram import Bot, Dispatcher
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.exceptions import TelegramAPIError, TelegramRetryAfter
from aiogram.types import InlineKeyboardButton, InlineKeyboardMarkup
from aiogram.webhook.aiohttp_server import SimpleRequestHandler
from aiohttp import web
from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

TURNS_KEPT = 200  # about the other bot's 32,000 tokens
_MESSAGE_CHARS = 4000
_BUTTONS = InlineKeyboardMarkup(
    inline_keyboard=[[InlineKeyboardButton(text=x, callback_data=x) for x in ("Approve", "Deny")]]
)

env = os.environ
host = OpenAIProvider(base_url=env["LLM_BASE_URL"], api_key=env["LLM_API_KEY"])
model = OpenAIChatModel(env["LLM_MODEL"], provider=host)
telegram = TelegramAPIServer.from_base(env["TELEGRAM_API_URL"])
bot = Bot(env["TELEGRAM_BOT_TOKEN"], AiohttpSession(api=telegram))
dispatcher = Dispatcher(disable_fsm=True)
locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
slots = asyncio.Semaphore(256)


class Draft(NamedTuple):
    chat: int
    id: int


async def preview(ctx: RunContext[Draft], events: AsyncIterable[AgentStreamEvent]) -> None:
    text, due = "", 0.0
    async for event in events:
        match event:
            case (
                PartStartEvent(part=TextPart(content=more))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=more))
            ):
                text += more
        if text and time.monotonic() >= due:
            due = time.monotonic() + 1.05
            with contextlib.suppress(TelegramAPIError):
                await bot.send_message_draft(
                    chat_id=ctx.deps.chat, draft_id=ctx.deps.id, text=text[-_MESSAGE_CHARS:]
                )


def messages_of(turns: list[bytes]) -> list[ModelMessage]:
    return [part for turn in turns for part in ModelMessagesTypeAdapter.validate_json(turn)]


def open_calls(output: str | DeferredToolRequests) -> list[str]:
    return [] if isinstance(output, str) else [call.tool_call_id for call in output.approvals]


def verdicts_for(calls: list[str], press: str | None) -> DeferredToolResults:
    return DeferredToolResults(approvals=dict.fromkeys(calls, press == "Approve"))


async def answer(chat: int, output: str | DeferredToolRequests) -> None:
    if isinstance(output, str):
        for start in range(0, len(output), _MESSAGE_CHARS):
            await _send(chat, output[start : start + _MESSAGE_CHARS])
    else:
        lines = (f"Approve {call.tool_name}? {call.args}" for call in output.approvals)
        await _send(chat, "\n".join(lines), _BUTTONS)


async def _send(chat: int, text: str, buttons: InlineKeyboardMarkup | None = None) -> None:
    while True:
        try:
            await bot.send_message(chat, text, reply_markup=buttons)
            return
        except TelegramRetryAfter as flood:
            await asyncio.sleep(flood.retry_after)


async def serve() -> None:
    webhook = env.get("WEBHOOK_URL")
    await (_serve_webhook(webhook) if webhook else dispatcher.start_polling(bot))


async def _serve_webhook(url: str, secret: str = "webhook-secret") -> None:
    app = web.Application()
    SimpleRequestHandler(dispatcher, bot, secret_token=secret).register(app, urlsplit(url).path)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(env["PROTEUS_PORT"])).start()
    await bot.set_webhook(url, secret_token=secret)
    await asyncio.Event().wait()
