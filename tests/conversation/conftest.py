from contextlib import AsyncExitStack

import pytest

from proteus_bot.testing import TelegramSimulator
from tests.conversation.kit import Fleet, Shop, obedient


@pytest.fixture(autouse=True)
def _no_pause_between_attempts(monkeypatch):
    monkeypatch.setattr("proteus_bot.sessions.retries.backoff", lambda *_, **__: 0)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def run(run_bot):
    """Runs a shop on the obedient model, with no previews to tell from answers."""

    async def start(shop, *script, **settings):
        return await run_bot(shop.bot, *script, model=obedient(), **{"streaming": "off"} | settings)

    return start


@pytest.fixture
async def fleet(redis_url):
    async with TelegramSimulator() as telegram, AsyncExitStack() as stack:
        yield Fleet(stack, telegram, redis_url)
