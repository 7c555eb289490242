"""The bot's routes, and the server that it starts for them. Imported only when HTTP is used."""

import errno
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from aiohttp import web
from yarl import URL

from proteus_bot.bot.assembly import Assembly
from proteus_bot.errors import ConfigError
from proteus_bot.logs import get_logger
from proteus_bot.network import read_request
from proteus_bot.settings import Settings
from proteus_bot.store import Put, Writes
from proteus_bot.telegram.webhook import MAX_BODY, REASONS, Webhook
from proteus_bot.web.chat import ChatError
from proteus_bot.web.requests import json_errors, require_token

log = get_logger(__name__)

_POLL_FAILURES = 3  # in a row, before the replica calls itself unready


def routes_for(
    settings: Settings,
    running: Callable[[], Assembly],
    webhook: Callable[[], Webhook],
    publish: Callable[[Any], Awaitable[bool]],
) -> list[web.RouteDef]:
    async def telegram(request: web.Request) -> web.Response:
        status = webhook().refusal(request.headers)  # so that a stranger's body is never read
        if status is None:
            if (request.content_length or 0) > MAX_BODY:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
            status = await webhook().receive(await read_request(request, MAX_BODY), request.headers)
        return web.Response(status=status, text=REASONS.get(status))

    async def healthz(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readyz(request: web.Request) -> web.Response:
        assembly = running()
        await assembly.store.write(Writes.of(Put("health", "ready", b"1", 60)))  # a full one reads
        if not (assembly.runner and assembly.runner.is_taking_work):
            raise ChatError(503, "The bot is starting or stopping.")
        poller = assembly.telegram.poller if assembly.telegram else None
        if poller and poller.failures >= _POLL_FAILURES:
            raise ChatError(503, "Polling Telegram keeps failing.")
        return web.json_response({"status": "ok"})

    async def metrics(request: web.Request) -> web.Response:
        require_token(request, settings.api_token)
        if (counted := running().metrics) is None:
            raise ChatError(501, "Metrics need the `metrics` extra: pip install prometheus-client")
        return web.Response(
            body=counted.exposition(), headers={"Content-Type": "text/plain; version=0.0.4"}
        )

    async def events(request: web.Request) -> web.Response:
        from proteus_bot.features.goals.http import receive  # as in built_ins.py

        return await receive(request, publish, settings.api_token, settings.events_secret)

    routes = [web.get("/healthz", healthz), web.get("/readyz", json_errors(readyz))]
    if settings.api_token:
        from proteus_bot.web.chat_routes import chat_routes  # as in built_ins.py

        routes += chat_routes(lambda: running().chats["http"], settings.api_token)
        routes.append(web.get("/metrics", json_errors(metrics)))
    if settings.api_token or settings.events_secret:
        routes.append(web.post("/events", json_errors(events)))
    if settings.webhook_url:
        routes.append(web.post(URL(settings.webhook_url).path, telegram))
    return routes


async def listen(settings: Settings, routes: list[web.RouteDef], stack: AsyncExitStack) -> int:
    """Returns the port."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        if error.errno == errno.EADDRINUSE:
            raise ConfigError(
                f"The port of {where} is in use. Free it, or set PROTEUS_PORT. "
                "Inside another web server, use `await bot.start(listen=False)`."
            ) from None
        raise ConfigError(
            f"Cannot listen on {where} ({error.strerror}). Check PROTEUS_HOST and PROTEUS_PORT."
        ) from None
    port: int = runner.addresses[0][1]
    log.info("Listening on http://%s:%d", settings.host, port)
    return port
