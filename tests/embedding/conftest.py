from contextlib import AsyncExitStack

import pytest

from proteus_bot import Bot
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, TelegramSimulator
from tests.embedding.kit import point_at


@pytest.fixture
async def telegram():
    async with TelegramSimulator(privacy_mode=False) as telegram:
        telegram.private()
        yield telegram


@pytest.fixture
def model():
    return FakeModel(default="OK")


@pytest.fixture
def bot():
    return Bot()


@pytest.fixture
async def start(telegram, bot, model):
    """Starts `bot` as a program that receives updates itself would."""
    async with AsyncExitStack() as stack:

        async def start(store=None, receive=False, **settings):
            point_at(telegram, bot, model, store or SQLiteStore(None), **settings)
            await bot.start(receive=receive)
            stack.push_async_callback(bot.stop)

        yield start
