"""`ChatHandler` over aiohttp, with server-sent events for streaming."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any, get_args

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from proteus_bot.messaging.entries import ControlAction
from proteus_bot.tasks import cancel
from proteus_bot.web.channel import Json
from proteus_bot.web.chat import ChatError, ChatHandler
from proteus_bot.web.requests import json_errors, parse, read_body, require_token

KEEP_ALIVE_SECONDS = 15.0  # proxies drop a connection that is silent for a minute
_EVENT_STREAM = "text/event-stream"
_STREAM_HEADERS = {
    "Content-Type": _EVENT_STREAM,
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


class _Body(BaseModel):
    model_config = ConfigDict(strict=True)  # the string "false" must not approve anything

    stream: bool = False


class _Question(_Body):
    session_id: str
    message: str
    request_id: str | None = None


class _Decision(_Body):
    approve: bool
    reason: str = ""


def chat_routes(chat: Callable[[], ChatHandler], token: str) -> list[web.RouteDef]:
    def guarded(handler: Handler) -> Handler:
        async def checked(request: web.Request) -> web.StreamResponse:
            require_token(request, token)
            return await handler(request)

        return json_errors(checked)

    async def ask(request: web.Request) -> web.StreamResponse:
        body = parse(await read_body(request), _Question)
        question: dict[str, Any] = body.model_dump(exclude={"stream"})
        if _wants_stream(request, body):
            return await _send_events(request, chat().stream(**question))
        return _json(await chat().send(**question))

    async def decide(request: web.Request) -> web.StreamResponse:
        body, approval_id = parse(await read_body(request), _Decision), request.match_info["id"]
        decision = approval_id, body.approve, body.reason
        if _wants_stream(request, body):
            return await _send_events(request, chat().stream_decision(*decision))
        return _json(await chat().decide(*decision))

    async def control(request: web.Request) -> web.StreamResponse:
        action: Any = request.match_info["action"]
        return _json(await chat().control(request.match_info["session"], action))

    async def messages(request: web.Request) -> web.StreamResponse:
        session, after = request.match_info["session"], request.query.get("after", "")
        return _json({"messages": await chat().messages(session, after)})

    return [
        web.post("/chat", guarded(ask)),
        web.post("/approvals/{id}", guarded(decide)),
        web.post(
            "/chat/{session}/{action:" + "|".join(get_args(ControlAction)) + "}", guarded(control)
        ),
        web.get("/chat/{session}/messages", guarded(messages)),
    ]


def _json(body: Json) -> web.Response:
    return web.Response(body=to_json(body), content_type="application/json")


def _wants_stream(request: web.Request, body: _Body) -> bool:
    return body.stream or _EVENT_STREAM in request.headers.get("Accept", "")


async def _send_events(
    request: web.Request, events: AsyncGenerator[Json, None]
) -> web.StreamResponse:
    """The headers wait for the first bytes, so that until then an error has its own status."""
    response, writing = web.StreamResponse(headers=_STREAM_HEADERS), asyncio.Lock()

    async def write(data: bytes) -> None:
        async with writing:
            await response.prepare(request)
            await response.write(data)

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await write(b": waiting\n\n")

    beating = asyncio.create_task(keep_alive())
    with contextlib.suppress(ConnectionError):
        try:
            async for event in events:
                await write(_framed(event))
        except ChatError as error:
            if not response.prepared:
                raise
            await write(_framed({"type": "error", "status": "error", "error": str(error)}))
        finally:
            await cancel(beating)
            await events.aclose()
    return response


def _framed(event: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (event["type"].encode(), to_json(event))
