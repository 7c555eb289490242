import pytest

from tests.conversation.kit import obedient
from tests.flows.kit import Desk


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def run(run_bot, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.flows.progress._DEPLOY_SECONDS", 0)

    async def start(bot, *script, **settings):
        return await run_bot(bot, *script, model=obedient(), **{"streaming": "off"} | settings)

    return start
