"""The process that `proteus-bot dev` runs the bot in: `python -m ... APP [--scripted]`."""

import random
import sys
from typing import Annotated, Literal

from pydantic import Field

from proteus_bot.bot import Bot
from proteus_bot.cli.loading import load_bot
from proteus_bot.testing.playground.guest import play


def roll_die(sides: Annotated[int, Field(ge=2)] = 6) -> str:
    """Roll a die."""
    return f"{random.randint(1, sides)} out of {sides}"


def order_pizza(topping: str, size: Literal["small", "large"]) -> str:
    """Pretend to order a pizza. It is a demonstration, and nothing is ordered."""
    return f"One {size} {topping} pizza (pretend)."


def assistant_with_demo_tools() -> Bot:
    bot = load_bot(None)
    bot.tool(roll_die, idempotent=True)
    bot.tool(order_pizza, confirm=True)
    return bot


if __name__ == "__main__":
    app, *flags = sys.argv[1:]
    sys.dont_write_bytecode = True  # a cached module would hide two edits within one second
    play(
        (lambda: load_bot(app)) if app else assistant_with_demo_tools,
        is_scripted="--scripted" in flags,
        lists_tools=bool(app),
    )
