"""The pytest plugin. Every pytest run loads it, so it imports the framework only when used."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proteus_bot.testing import BotTester

if find_spec("pytest_asyncio"):
    import pytest_asyncio

    @pytest_asyncio.fixture
    async def run_bot() -> AsyncIterator[Callable[..., Awaitable["BotTester"]]]:
        """`await run_bot(bot, *script, **settings)` gives a running `BotTester`."""
        from proteus_bot.testing import BotTester

        async with AsyncExitStack() as stack:

            async def start(*args: Any, **options: Any) -> BotTester:
                return await stack.enter_async_context(BotTester(*args, **options))

            yield start
