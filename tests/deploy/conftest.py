import asyncio
import ssl
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest

from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from tests.deploy import programs
from tests.kit import COMMAND, Server, free_port

TURNS_PER_REPLICA = 3


@dataclass
class Site:
    telegram: TelegramSimulator
    model: FakeModel
    replicas: list[Server]
    client: aiohttp.ClientSession
    """Reaches the proxy, with the API token."""
    url: str


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    programs.make_certificate(folder)
    return folder


@pytest.fixture(params=[programs.nginx, programs.caddy])
async def deploy(request, tmp_path, tls, redis_url):
    """Starts a proxy, with two replicas on Redis behind it."""

    async def start(*, serves_api=False):
        port, model = free_port(), FakeModel()
        url, trust = f"https://localhost:{port}", ssl.create_default_context(cafile=certificate)
        telegram = await stack.enter_async_context(TelegramSimulator(timeout=30))
        telegram.webhook.ssl = trust
        host = await stack.enter_async_context(ModelServer(model))
        env = {
            **telegram.env,
            **host.env(),
            "REDIS_URL": redis_url,
            "WEBHOOK_URL": f"{url}/telegram",
            "PROTEUS_NAME": uuid.uuid4().hex,
            "PROTEUS_ALLOWED_USERS": "*",
            "PROTEUS_USER_TURNS_PER_MINUTE": "none",
            "PROTEUS_API_TOKEN": "the-api-token",
            "PROTEUS_LEASE_SECONDS": "3",
            "PROTEUS_MAX_CONCURRENCY": str(TURNS_PER_REPLICA),
            "PROTEUS_SEND_RATE": "0",
        }
        command = [*COMMAND, "run", Path(__file__).with_name("shop.py")]
        replicas = [
            programs.isolated(command, tmp_path, own, PROTEUS_PORT=str(own), **env)
            for own in (free_port(), free_port())
        ]
        addresses = [f"127.0.0.1:{replica.port}" for replica in replicas]
        proxy = request.param(tmp_path, tls, port, addresses, serves_api)
        for process in (*replicas, proxy):
            stack.push_async_callback(process.kill)
        await asyncio.gather(*(replica.start() for replica in replicas))
        await proxy.start()
        client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust),
            headers={"Authorization": "Bearer the-api-token"},
        )
        return Site(telegram, model, replicas, await stack.enter_async_context(client), url)

    certificate = tls / "fullchain.pem"
    async with AsyncExitStack() as stack:
        yield start
