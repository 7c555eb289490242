from contextlib import AsyncExitStack

import aiohttp
import pytest

from proteus_bot import Bot, Settings
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel
from tests.web.kit import AUTHORIZED, TOKEN, refund


@pytest.fixture
async def serve():
    """Starts a bot with no Telegram token, and gives it with a client for its port."""
    async with AsyncExitStack() as stack:

        async def start(*script, tools=(refund,), store=None, model=None, **settings):
            bot = Bot(
                tools=tools,
                provider=model or FakeModel(*script),
                store=store or SQLiteStore(None),
                settings=Settings(**{"api_token": TOKEN} | settings, port=0, shutdown_seconds=0.1),
            )
            await stack.enter_async_context(bot)
            client = aiohttp.ClientSession(f"http://127.0.0.1:{bot.port}", headers=AUTHORIZED)
            return bot, await stack.enter_async_context(client)

        yield start
