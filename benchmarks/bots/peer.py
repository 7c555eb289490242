"""The same bot on aiogram and Pydantic AI, as a careful user of both would write it.

It keeps order within a chat, streams drafts, keeps history and approvals in Redis, and waits out
429s. It does less than the other bot, to its own gain: it sends plain text, has no budgets, and
confirms an update before it is stored.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterable
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import uvloop
from aiogram import Bot, Dispatcher, F
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.exceptions import TelegramAPIError, TelegramRetryAfter
from aiogram.types import CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup, Message
from aiogram.webhook.aiohttp_server import SimpleRequestHandler
from aiohttp import web
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, Tool
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from redis.asyncio import BlockingConnectionPool, Redis

from benchmarks.bots import common

TURNS_KEPT = 200  # about the other bot's 32,000 tokens
MESSAGE_CHARS = 4000
BUTTONS = InlineKeyboardMarkup(
    inline_keyboard=[[InlineKeyboardButton(text=x, callback_data=x) for x in ("Approve", "Deny")]]
)

env = os.environ
host = OpenAIProvider(base_url=env["LLM_BASE_URL"], api_key=env["LLM_API_KEY"])
agent = Agent(
    OpenAIChatModel(env["LLM_MODEL"], provider=host),
    instructions=common.INSTRUCTIONS,
    tools=[common.find_order, Tool(common.refund, requires_approval=True), *common.spare_tools()],
    output_type=[str, DeferredToolRequests],
)
telegram = TelegramAPIServer.from_base(env["TELEGRAM_API_URL"])
bot = Bot(env["TELEGRAM_BOT_TOKEN"], AiohttpSession(api=telegram))
redis = Redis(connection_pool=BlockingConnectionPool.from_url(env["REDIS_URL"], timeout=None))
dispatcher = Dispatcher(disable_fsm=True)
locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
slots = asyncio.Semaphore(256)


@dispatcher.message(F.text)
async def on_text(message: Message) -> None:
    await take_turn(message, prompt=message.text)


@dispatcher.callback_query()
async def on_press(press: CallbackQuery) -> None:
    card = press.message
    await press.answer()
    if isinstance(card, Message) and (calls := await redis.getdel(f"pending:{card.chat.id}")):
        await card.edit_text(f"{card.text}\n{press.data}")
        approvals = dict.fromkeys(calls.decode().split(), press.data == "Approve")
        await take_turn(card, verdicts=DeferredToolResults(approvals=approvals))


async def take_turn(
    message: Message, prompt: str | None = None, verdicts: DeferredToolResults | None = None
) -> None:
    async def preview(_: RunContext, events: AsyncIterable[AgentStreamEvent]) -> None:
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
                        chat_id=chat, draft_id=message.message_id, text=text[-MESSAGE_CHARS:]
                    )

    chat, key = message.chat.id, f"history:{message.chat.id}"
    async with locks.setdefault(chat, asyncio.Lock()):
        async with slots:
            turns = map(ModelMessagesTypeAdapter.validate_json, await redis.lrange(key, 0, -1))
            result = await agent.run(
                prompt,
                message_history=[part for turn in turns for part in turn],
                deferred_tool_results=verdicts,
                event_stream_handler=preview,
            )
        save = redis.pipeline().rpush(key, result.new_messages_json()).ltrim(key, -TURNS_KEPT, -1)
        if isinstance(result.output, str):
            await save.execute()
            for start in range(0, len(result.output), MESSAGE_CHARS):
                await send(chat, result.output[start : start + MESSAGE_CHARS])
        else:
            calls = result.output.approvals
            await save.set(f"pending:{chat}", " ".join(c.tool_call_id for c in calls)).execute()
            await send(chat, "\n".join(f"Approve {c.tool_name}? {c.args}" for c in calls), BUTTONS)


async def send(chat: int, text: str, buttons: InlineKeyboardMarkup | None = None) -> Message:
    while True:
        try:
            return await bot.send_message(chat, text, reply_markup=buttons)
        except TelegramRetryAfter as flood:
            await asyncio.sleep(flood.retry_after)


async def serve_webhook(url: str, secret: str = "webhook-secret") -> None:
    app = web.Application()
    SimpleRequestHandler(dispatcher, bot, secret_token=secret).register(app, urlsplit(url).path)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(env["PROTEUS_PORT"])).start()
    await bot.set_webhook(url, secret_token=secret)
    await asyncio.Event().wait()


if __name__ == "__main__":
    common.report_usage()
    webhook = env.get("WEBHOOK_URL")
    uvloop.run(serve_webhook(webhook) if webhook else dispatcher.start_polling(bot))
