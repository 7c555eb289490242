"""A Telegram bot with one tool.

proteus-bot dev examples/telegram_bot.py    # in the browser, with no token
proteus-bot run examples/telegram_bot.py    # on Telegram
"""

from proteus_bot import Bot, provider_from_env
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model.
demo = FakeModel(
    calls("get_weather", city="Paris"),
    "It is 21 C and sunny in Paris.",
    default="That was my whole script. Name a real model in .env to go on.",
)

bot = Bot("Answer questions about the weather.", provider=provider_from_env(default=demo))


@bot.tool(idempotent=True)
async def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return "21 C, sunny"
