import asyncio
from uuid import uuid4

import pytest

from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore


@pytest.fixture
async def opened():
    """Opens a store, and closes it when the test ends."""
    stores = []

    async def open_store(store):
        stores.append(store)
        await store.open()
        return store

    yield open_store
    await asyncio.gather(*(store.close() for store in stores))


@pytest.fixture
def new_store(redis_url, tmp_path):
    def make(kind):
        if kind == "redis":
            return RedisStore(redis_url, uuid4().hex)
        return SQLiteStore(tmp_path / f"{uuid4().hex}.db" if kind == "sqlite" else None)

    return make


@pytest.fixture(params=["sqlite", "redis"])
async def store(request, new_store, opened):
    return await opened(new_store(request.param))
