import aiohttp
import pytest

from proteus_bot.testing.telegram import TelegramSimulator


class Clock:
    time = 1_800_000_000.0

    def __call__(self):
        return self.time


class Api:
    """The least that a bot needs."""

    def __init__(self, telegram, session):
        self.session = session
        self.url = f"{telegram.url}/bot{telegram.token}"

    async def call(self, method, **params):
        async with self.session.post(f"{self.url}/{method}", json=params) as response:
            return await response.json()

    async def result(self, method, **params):
        answer = await self.call(method, **params)
        assert answer["ok"], answer
        return answer["result"]

    async def error(self, method, **params):
        return (await self.call(method, **params))["description"]

    async def updates(self, kind="message"):
        return [update[kind] for update in await self.result("getUpdates") if kind in update]


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def options():
    return {}


@pytest.fixture
async def telegram(clock, options):
    async with TelegramSimulator(now=clock, **options) as simulator:
        yield simulator


@pytest.fixture
async def api(telegram):
    async with aiohttp.ClientSession() as session:
        yield Api(telegram, session)


@pytest.fixture
def chat(telegram):
    return telegram.private(5, name="Ann")
