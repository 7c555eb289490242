"""The shop's bot on proteus_bot. BENCH_FEATURE turns on what a workload needs."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

from benchmarks.bots import common
from proteus_bot import Bot, Context, Orchestrator, Specialist

feature = os.environ.get("BENCH_FEATURE")
if feature == "specialists":
    team = [Specialist(name, f"Questions about {name}.") for name in ("orders", "billing")]
    bot = Bot(agent=Orchestrator(team, instructions=common.INSTRUCTIONS))
elif feature == "knowledge":
    bot = Bot(common.INSTRUCTIONS, knowledge=common.FAQ)
else:
    bot = Bot(common.INSTRUCTIONS, memory=feature == "memory", reminders=feature == "reminders")

bot.tool(common.refund, confirm=True)
bot.tool(common.find_order, idempotent=True, effects=["reads"])
for other in common.other_tools():
    bot.tool(other)


@bot.command("render")
async def render(ctx: Context, argument: str) -> None:
    paragraphs, _, ticket = argument.partition(" ")
    await ctx.send(common.PARAGRAPH * int(paragraphs) + ticket)


@bot.command("learn")
async def learn(ctx: Context, argument: str) -> None:
    count, _, ticket = argument.partition(" ")
    for number in range(int(count)):
        await ctx.remember(f"Order {number} was a gift, to be wrapped and left with a neighbour.")
    await ctx.send(ticket)


@bot.command("plan")
async def plan(ctx: Context, argument: str) -> None:
    count, _, ticket = argument.partition(" ")
    for day in range(1, int(count) + 1):
        await ctx.remind(f"Parcel {day} is due.", datetime.now(UTC) + timedelta(days=day))
    await ctx.send(ticket)


@bot.command("broadcast")
async def broadcast(ctx: Context, argument: str) -> None:
    style, first, count = argument.split()
    chats = range(int(first), int(first) + int(count))
    if style == "stored":
        await bot.broadcast(chats, common.NEWS, key=argument)
    elif style == "gather":
        await asyncio.gather(*(bot.send(chat, common.NEWS) for chat in chats))
    else:
        for chat in chats:
            await bot.send(chat, common.NEWS)


def follow_events() -> None:
    from proteus_bot.goals import Event, GoalLimits, Raise, Update

    @bot.reducer("parcel.*")
    def note(event: Event) -> Update:
        return Update(f"parcel:{event.data['chat']}", {"status": event.type})

    @bot.subscriber("parcel.shipped")
    async def tell(event: Event) -> None:
        await bot.send(event.data["chat"], event.data["text"])

    @bot.attention("parcel.lost")
    def investigate(event: Event) -> Raise:
        limits = GoalLimits(per_hour=10**6)
        return Raise(event.data["text"], chat=event.data["chat"], grants=["reads"], limits=limits)


if feature == "events":
    follow_events()
if feature == "all":
    from benchmarks.bots import features

    features.add_to(bot)
if feature in ("flows", "all"):
    from benchmarks.bots import flows

    bot.include(flows.feature)

if __name__ == "__main__":
    common.report_usage()
    if program := os.environ.get("BENCH_INSIDE"):
        from benchmarks.bots import embedded

        embedded.PROGRAMS[program](bot)
    else:
        bot.run()
