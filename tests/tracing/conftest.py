import pytest

from tests.conversation.conftest import fleet, shop  # noqa: F401
from tests.conversation.kit import obedient
from tests.telegram.conftest import Once
from tests.tracing.kit import Collector


@pytest.fixture
def collector(monkeypatch):
    """Not yet switched on."""
    return Collector(monkeypatch)


@pytest.fixture
def spans(collector):
    collector.switch_on()
    return collector


@pytest.fixture
def run(run_bot, any_store, monkeypatch):
    monkeypatch.setattr("proteus_bot.runs.models.Retry", Once)

    async def start(bot, *script, **settings):
        defaults = {"model": obedient(), "store": any_store, "streaming": "off"}
        return await run_bot(bot, *script, **defaults | settings)

    return start
