"""A bot with two tools. One just runs, and one waits for a button, across restarts too.

    proteus-bot dev examples/telegram_gate.py

Ask for the free tables, and then book one.
"""

from typing import Annotated, Literal

from pydantic import Field

from proteus_bot import Bot, Context

bot = Bot("You take a restaurant's bookings.")


@bot.tool(idempotent=True)
async def free_tables() -> list[str]:
    """List the times at which a table is free tonight."""
    return ["19:30", "21:00"]


@bot.tool(confirm=True)
async def book_table(
    ctx: Context, people: Annotated[int, Field(ge=2, le=8)], time: Literal["19:30", "21:00"]
) -> str:
    """Book a table for tonight."""
    return f"A table for {people} at {time} is booked for {ctx.user.name}."
