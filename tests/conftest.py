import asyncio
import os
import uuid
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import AsyncExitStack, ExitStack

import pytest
from redis import Redis

from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from tests.kit import SETTING_PREFIXES, end, free_port
from tests.redis_server import RedisServer


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(SETTING_PREFIXES):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def start_redis(tmp_path):
    """Starts a server for this test alone. Its `admin` is a plain client."""
    with ExitStack() as stack:

        def start(*settings, **options):
            server = RedisServer(tmp_path / str(free_port()), *settings, **options)
            server.admin = stack.enter_context(Redis.from_url(server.url))
            return stack.enter_context(server)

        yield start


@pytest.fixture(params=["sqlite", "redis"])
def any_store(request, tmp_path):
    """A fresh store of each kind, not yet open."""
    if request.param == "sqlite":
        return SQLiteStore(tmp_path / "bot.db")
    return RedisStore(request.getfixturevalue("redis_url"), uuid.uuid4().hex)


@pytest.fixture
async def spawn(tmp_path):
    """Starts a process in `tmp_path`, with `env` added, and kills it when the test ends."""
    async with AsyncExitStack() as stack:

        async def start(*command, env=None, **options):
            options = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE} | options
            process = await asyncio.create_subprocess_exec(
                *command, cwd=tmp_path, env=os.environ | (env or {}), **options
            )
            stack.push_async_callback(process.communicate)  # closes the pipes
            stack.push_async_callback(end, process)
            return process

        yield start
