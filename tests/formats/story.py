"""A bot left in the middle of everything. `python -m tests.formats.story` saves it as a sample.

Run that once for each new format version. Never write an old sample again: it stands for what
users have stored.
"""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from proteus_bot import Attachment, Bot, Context, Event, Flow, HandOff
from proteus_bot.goals import Plan, Raise, Task, Update
from proteus_bot.store.backup import export_to
from proteus_bot.store.base import FORMAT_VERSION
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import BotTester, calls
from tests.conversation.kit import settled

SAMPLES = Path(__file__).parent
SAVED_AT = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
TALKER, ASKER, CUT_OFF, BARRED, WATCHER, READER, RETURNER = range(1, 8)
COLLECTOR, CONFIDER, COMPLAINER, SUBSCRIBER = range(8, 12)
STAFF = -100


def make_bot(deposit=Decimal("2.50")):
    bot = Bot("You run a shop.", memory=True, reminders=True)

    @bot.tool(confirm=True)
    async def refund(ctx: Context, order: int) -> str:
        return f"Order {order} of user {ctx.user.id} is refunded."

    @bot.tool
    async def ship(order: int) -> str:
        await asyncio.Event().wait()

    async def deposit_on(order):
        return deposit

    @bot.command("return")
    async def start_return(flow: Flow, argument: str) -> str:
        """Return an order"""
        await flow.send("Let us see.")
        order = await flow.ask("Which order?", choices=["Kettle", "Pan"])
        each = await flow.step(deposit_on, order)
        count = await flow.ask("How many?", int)
        return f"For the {order} you get {count * each} back."

    @bot.tool
    def weigh(file: Attachment) -> str:
        return f"{file.name} has {file.size} bytes."

    @bot.command("collect")
    async def collect(flow: Flow, argument: str) -> str:
        """Send receipts"""
        files = await flow.ask("Receipts?", list[Attachment])
        return f"Got {', '.join(file.name for file in files)}."

    @bot.on("message", when=lambda message: message.get("text", "").startswith("PIN"))
    async def keep_pin(ctx: Context, message: dict) -> str:
        before = await ctx.data.get("pin", str)
        await ctx.data.set("pin", message["text"])
        return f"It was {before}."

    bot.include(HandOff(staff=STAFF))

    @bot.reducer("order.lost")
    def note(event):
        return Update("order:9", {"status": "lost"})

    @bot.attention("order.lost")
    def lost(event):
        return Raise("Make up for the lost order", chat=WATCHER)

    return bot


def at_the_time_of_saving(store):
    store.clock.offset = SAVED_AT - store.clock.now()
    return store


async def save():
    store = at_the_time_of_saving(SQLiteStore(None))
    async with BotTester(make_bot(), store=store) as tester:
        model, telegram = tester.model, tester.telegram
        reminder = calls("set_reminder", text="Call back", in_minutes=60)
        model.queue([calls("remember", text="Likes tea"), reminder], "Noted, in 日本語 too.")
        telegram.private(TALKER).send("I like tea")
        await telegram.private(TALKER).reply()

        model.queue("A long list.")
        telegram.private(READER).send_document(b"nothing\n" * 20_000 + b"quinces", "list.txt")
        await telegram.private(READER).reply()

        returner = telegram.private(RETURNER)
        returner.send("/return")
        await returner.wait_for("Which order?")
        await settled(store)
        returner.send("Pan")  # a press would take an id that a new simulator gives out again
        await returner.wait_for("How many?")

        collector = telegram.private(COLLECTOR)
        collector.send("/collect")
        await collector.wait_for("Receipts?")
        await settled(store)
        collector.send_document(b"2.50", "first.txt")
        await collector.wait_for("Files so far: 1")

        await tester.say("PIN 1234", chat=telegram.private(CONFIDER))

        staff = telegram.group(STAFF)
        await tester.say("/human My kettle leaks", chat=telegram.private(COMPLAINER))
        await staff.wait_for("My kettle leaks")

        telegram.private(SUBSCRIBER)
        await (await tester.bot.broadcast([SUBSCRIBER], "Sale", key="sale")).wait()
        await settled(store)

        model.queue(calls("refund", order=7))
        telegram.private(ASKER).send("Refund order 7")
        await telegram.private(ASKER).reply()

        model.queue(calls("ship", order=8))
        telegram.private(CUT_OFF).send("Ship order 8")
        await telegram.until(lambda: telegram.private(CUT_OFF).drafts)

        model.queue("A late answer.")
        telegram.fail("sendMessage", 429, retry_after=600, chat=telegram.private(BARRED))
        telegram.private(BARRED).send("Hello")
        await telegram.until(lambda: telegram.refusals)

        plan = Plan(title="A lost order", tasks=[Task(instruction="Refund it.", tools=["refund"])])
        model.queue(plan, calls("refund", order=9))
        await tester.bot.publish(Event(type="order.lost"))
        await telegram.private(WATCHER).reply()
        await export_to(store, SAMPLES / f"version-{FORMAT_VERSION}.jsonl")


if __name__ == "__main__":
    asyncio.run(save())
