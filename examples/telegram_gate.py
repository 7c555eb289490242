"""A Telegram bot whose tool waits for a button, across restarts too.

proteus-bot dev examples/telegram_gate.py    # in the browser, with no token
proteus-bot run examples/telegram_gate.py    # on Telegram
"""

from proteus_bot import Bot, Context, provider_from_env
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model. It answers with the tool's result.
demo = FakeModel(
    calls("book_table", people=2, time="19:30"),
    lambda request: request.messages[-1].results[0].text,
    default="That was my whole script. Name a real model in .env to go on.",
)

bot = Bot("You take a restaurant's bookings.", provider=provider_from_env(default=demo))


@bot.tool(confirm=True)
async def book_table(ctx: Context, people: int, time: str) -> str:
    """Book a table for tonight."""
    return f"A table for {people} at {time} is booked for {ctx.user.name}."
