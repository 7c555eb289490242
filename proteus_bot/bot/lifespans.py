"""Enters the lifespans of a bot and its features, and finds what `ctx.deps` is."""

from contextlib import AsyncExitStack
from typing import Any

from proteus_bot.errors import ConfigError
from proteus_bot.features.declarations import Declaration, Lifespan
from proteus_bot.features.feature import Feature, walk


async def enter_lifespans(bot: Feature, deps: Any, stack: AsyncExitStack) -> Any:
    """A feature's later lifespan may replace its own value, but never another feature's."""
    giver: object = None if deps is None else bot
    given_by = "Bot(deps=...)"
    for entry in walk(bot):
        if not (isinstance(entry, Declaration) and isinstance(entry.what, Lifespan)):
            continue
        if (value := await stack.enter_async_context(entry.what.enter())) is None:
            continue
        if giver not in (None, entry.owner):
            raise ConfigError(
                f"Both {given_by} and {entry} give ctx.deps. Let one yield nothing, "
                "and keep its value in a variable of its own."
            )
        deps, giver, given_by = value, entry.owner, str(entry)
    return deps
