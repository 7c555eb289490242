"""The same bot on aiogram and Pydantic AI, as a careful user of both would write it.

It keeps order within a chat, streams drafts, keeps history and approvals in Redis, and waits out
429s. It does less than the other bot, to its own gain: it sends plain text, has no budgets, and
confirms an update before it is stored.
"""

import asyncio

import uvloop
from aiogram import F
from aiogram.types import CallbackQuery, Message
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
from redis.asyncio import BlockingConnectionPool, Redis

from benchmarks.bots import common
from benchmarks.bots import peer_parts as parts

agent = Agent(
    parts.model,
    instructions=common.INSTRUCTIONS,
    tools=[common.find_order, Tool(common.refund, requires_approval=True), *common.other_tools()],
    output_type=[str, DeferredToolRequests],
    deps_type=parts.Draft,
)
redis = Redis(connection_pool=BlockingConnectionPool.from_url(parts.env["REDIS_URL"], timeout=None))


@parts.dispatcher.message(F.text)
async def on_text(message: Message) -> None:
    await take_turn(message, prompt=message.text)


@parts.dispatcher.callback_query()
async def on_press(press: CallbackQuery) -> None:
    card = press.message
    await press.answer()
    if isinstance(card, Message) and (calls := await redis.getdel(f"pending:{card.chat.id}")):
        await card.edit_text(f"{card.text}\n{press.data}")
        await take_turn(card, verdicts=parts.verdicts_for(calls.decode().split(), press.data))


async def take_turn(
    message: Message, prompt: str | None = None, verdicts: DeferredToolResults | None = None
) -> None:
    chat, key = message.chat.id, f"history:{message.chat.id}"
    async with parts.locks.setdefault(chat, asyncio.Lock()):
        async with parts.slots:
            result = await agent.run(
                prompt,
                message_history=parts.messages_of(await redis.lrange(key, 0, -1)),
                deferred_tool_results=verdicts,
                deps=parts.Draft(chat, message.message_id),
                event_stream_handler=parts.preview,
            )
        save = redis.pipeline().rpush(key, result.new_messages_json())
        save.ltrim(key, -parts.TURNS_KEPT, -1)
        if calls := parts.open_calls(result.output):
            save.set(f"pending:{chat}", " ".join(calls))
        await save.execute()
        await parts.answer(chat, result.output)


if __name__ == "__main__":
    common.report_usage()
    uvloop.run(parts.serve())
