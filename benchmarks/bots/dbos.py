"""The peer again, made durable with DBOS on Postgres.

As the docs of DBOS and Pydantic AI have it, a chat is a durable object whose state is its history,
a turn is a workflow, and each model call, tool and send is a step. To its own gain, it keeps a
chat's order with a lock in the process, and not with a queue that polls the database.
"""

import asyncio

import uvloop
from aiogram import F
from aiogram.filters import Command, CommandObject
from aiogram.types import CallbackQuery, Message
from dbos import DBOS, DurableObject
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.durable_exec.dbos import DBOSDurability

from benchmarks.bots import common
from benchmarks.bots import peer_parts as parts

url = parts.env["DBOS_SYSTEM_DATABASE_URL"]
DBOS(config={"name": "shop", "system_database_url": url, "log_level": "WARNING"})

find_order, refund, pack, answer, *others = (
    DBOS.step(name=function.__name__)(function)
    for function in (
        common.find_order,
        common.refund,
        common.pack,
        parts.answer,
        *common.other_tools(),
    )
)
agent = Agent(
    parts.model,
    name="shop",
    instructions=common.INSTRUCTIONS,
    tools=[find_order, Tool(refund, requires_approval=True), *others],
    output_type=[str, DeferredToolRequests],
    deps_type=parts.Draft,
    capabilities=[DBOSDurability(event_stream_handler=parts.preview)],
)


@DBOS.durable_object("Conversation")
class Conversation(DurableObject):
    @DBOS.workflow()
    async def take_turn(self, message_id: int, prompt: str | None, press: str | None) -> None:
        chat = int(self.object_id)
        async with parts.locks.setdefault(chat, asyncio.Lock()):
            async with parts.slots:
                turns, calls = await self.state.get_async("chat", ([], []))
                if press and not calls:
                    return
                result = await agent.run(
                    prompt,
                    message_history=parts.messages_of(turns),
                    deferred_tool_results=parts.verdicts_for(calls, press) if press else None,
                    deps=parts.Draft(chat, message_id),
                )
            turns = [*turns, result.new_messages_json()][-parts.TURNS_KEPT :]
            await self.state.set_async("chat", (turns, parts.open_calls(result.output)))
            await answer(chat, result.output)


@DBOS.workflow()
async def job(chat: int, count: int, ticket: str) -> None:
    for parcel in range(count):
        await pack(parcel)
    await answer(chat, ticket)


@parts.dispatcher.message(Command("job"))
async def on_job(message: Message, command: CommandObject) -> None:
    count, _, ticket = command.args.partition(" ")
    await job(message.chat.id, int(count), ticket)


@parts.dispatcher.message(F.text)
async def on_text(message: Message) -> None:
    await Conversation.ref(str(message.chat.id)).take_turn(message.message_id, message.text, None)


@parts.dispatcher.callback_query()
async def on_press(press: CallbackQuery) -> None:
    await press.answer()
    if isinstance(card := press.message, Message):
        await card.edit_text(f"{card.text}\n{press.data}")
        await Conversation.ref(str(card.chat.id)).take_turn(card.message_id, None, press.data)


async def main() -> None:
    DBOS.launch()  # within the loop, so that recovered workflows run on it
    await parts.serve()


if __name__ == "__main__":
    common.report_usage()
    uvloop.run(main())
