import pytest

from proteus_bot import Bot
from proteus_bot.llm import Retry
from proteus_bot.telegram import previews
from proteus_bot.testing import FakeModel


class Once(Retry):
    def __init__(self, provider):
        super().__init__(provider, attempts=1)


@pytest.fixture(autouse=True)
def _short_back_offs(monkeypatch):
    for module in ("telegram.api", "telegram.polling", "messaging.outbox"):
        monkeypatch.setattr(f"proteus_bot.{module}.backoff", lambda *_, **__: 0.01)
    monkeypatch.setattr("proteus_bot.runs.models.Retry", Once)


@pytest.fixture
def quick_frames(monkeypatch):
    for name in ("_QUICK", "_PRIVATE_INTERVAL", "_GROUP_INTERVAL"):
        monkeypatch.setattr(previews, name, 0.02)


@pytest.fixture
def bot():
    return Bot()


@pytest.fixture
def start(run_bot, bot):
    """Runs `bot` with a model that says "OK" once its script is used up, and no previews."""

    async def start(*script, **settings):
        settings.setdefault("streaming", "off")
        return await run_bot(bot, *script, model=FakeModel(default="OK"), **settings)

    return start
