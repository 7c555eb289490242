"""The pytest plugin. Every pytest run loads it, so it imports the framework only when used."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from proteus_bot.testing import BotTester

if find_spec("pytest_asyncio"):
    import pytest_asyncio

    @pytest.hookimpl(wrapper=True, trylast=True)  # inside pytest-asyncio's, which reads the mark
    def pytest_pycollect_makeitem() -> Generator[None, Any, Any]:
        """An async test that uses `run_bot` needs neither a mark nor `asyncio_mode = auto`."""
        made = yield
        for item in made if isinstance(made, list) else ():
            uses_kit = isinstance(item, pytest.Function) and "run_bot" in item.fixturenames
            is_marked = item.get_closest_marker("asyncio") or item.get_closest_marker("anyio")
            if uses_kit and not is_marked and inspect.iscoroutinefunction(item.obj):
                item.add_marker("asyncio")
        return made

    @pytest_asyncio.fixture
    async def run_bot() -> AsyncIterator[Callable[..., Awaitable["BotTester"]]]:
        """`await run_bot(bot, *script, **settings)` gives a running `BotTester`."""
        from proteus_bot.testing import BotTester

        async with AsyncExitStack() as stack:

            async def start(*args: Any, **options: Any) -> BotTester:
                return await stack.enter_async_context(BotTester(*args, **options))

            yield start

else:

    @pytest.fixture
    def run_bot() -> None:
        pytest.fail("run_bot needs pytest-asyncio. Install it, or the `test` extra.", pytrace=False)
