"""A long job with progress. Save this file halfway, so that the bot restarts: the job goes on.

    proteus-bot dev examples/long_job.py

Send /report. Other messages are answered meanwhile, and /stop cancels it.
"""

import asyncio
import calendar

from proteus_bot import Bot, Flow

SECONDS_A_MONTH = 0.5

bot = Bot("You help with sales figures. For a year's total, point to /report.")


async def sales_in(year: int, month: int) -> int:
    await asyncio.sleep(SECONDS_A_MONTH)  # in place of a slow query
    return 100 * calendar.monthrange(year, month)[1]


@bot.command("report")
async def report(flow: Flow, argument: str) -> str:
    """Add up a year's sales"""
    year = await flow.ask("Which year?", choices=[2025, 2026])
    total = 0
    for month in range(1, 13):
        await flow.progress(f"Adding up month {month} of 12")
        total += await flow.step(sales_in, year, month, idempotent=True)
    return f"Sales in {year}: **{total:,} €**"
