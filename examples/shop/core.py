"""The bot before its features, for those of them that need to reach it."""

from pathlib import Path

from proteus_bot import Bot

bot = Bot(
    "You are the support agent of a shop for kitchenware. Answer in the customer's language.",
    knowledge=Path(__file__).with_name("faq"),
)
bot.remove_command("usage")
