"""The shop's bot on proteus_bot. BENCH_FEATURE turns on what a workload needs."""

import os

from benchmarks.bots import common
from proteus_bot import Bot, Context, Orchestrator, Specialist

feature = os.environ.get("BENCH_FEATURE")
if feature == "specialists":
    team = [Specialist(name, f"Questions about {name}.") for name in ("orders", "billing")]
    bot = Bot(agent=Orchestrator(team, instructions=common.INSTRUCTIONS))
else:
    bot = Bot(common.INSTRUCTIONS, memory=feature == "memory")

bot.tool(common.refund, confirm=True)
for tool in (common.find_order, *common.spare_tools()):
    bot.tool(tool, idempotent=True)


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


if __name__ == "__main__":
    common.report_usage()
    bot.run()
