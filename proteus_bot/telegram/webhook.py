"""The webhook. Anything but a 2xx makes Telegram retry, and blocks that chat meanwhile."""

import hmac
import json

from aiohttp import web

from proteus_bot.logs import get_logger
from proteus_bot.network import read_request
from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram.inbound import Inbound

log = get_logger(__name__)

MAX_BODY = 4 << 20
_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"


async def receive(request: web.Request, inbound: Inbound, secret: str) -> web.Response:
    given = request.headers.get(_SECRET_HEADER, "").encode(errors="replace")
    if not hmac.compare_digest(given, secret.encode()):
        return web.Response(status=401, text=f"{_SECRET_HEADER} is missing or wrong.")
    if (request.content_length or 0) > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
    body = await read_request(request, MAX_BODY)
    try:
        update = json.loads(body)
    except (ValueError, RecursionError):
        log.warning("Skipped a webhook post that is not JSON")
        return web.Response()
    try:
        await inbound.accept([update])
    except StoreUnavailable:
        return web.Response(status=503, text="The store is down. Try again.")
    return web.Response()
