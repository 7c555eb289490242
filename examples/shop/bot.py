"""The bot itself. The features import it, and `app.py` includes them."""

from pathlib import Path

from proteus_bot import Bot

bot = Bot(
    "You are the support agent of a shop for kitchenware. Answer in the customer's language.",
    knowledge=Path(__file__).with_name("faq"),
)
bot.remove_command("usage")
