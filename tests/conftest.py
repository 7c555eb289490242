import os
import uuid

import pytest

from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from tests.redis_server import RedisServer


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PROTEUS_", "LLM_", "TELEGRAM_", "WEBHOOK_", "REDIS_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(params=["sqlite", "redis"])
def any_store(request, tmp_path):
    """A fresh store of each kind, not yet open."""
    if request.param == "sqlite":
        return SQLiteStore(tmp_path / "bot.db")
    return RedisStore(request.getfixturevalue("redis_url"), uuid.uuid4().hex)
