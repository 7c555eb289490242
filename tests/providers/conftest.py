from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from proteus_bot.providers import OpenAICompat
from tests.providers.kit import KEY, Host


@pytest.fixture
async def host(aiohttp_server):
    host, app = Host(), web.Application()
    app.router.add_post("/{path:.*}", host.serve)
    host.url = str((await aiohttp_server(app)).make_url(""))
    return host


@pytest.fixture
async def connect(host):
    """Makes an adapter whose host gives these replies."""
    async with AsyncExitStack() as stack:

        def make(*replies, adapter=OpenAICompat, **options):
            host.replies += replies
            provider = adapter(**{"base_url": host.url, "api_key": KEY, "model": "m"} | options)
            stack.push_async_callback(provider.aclose)
            return provider

        yield make
