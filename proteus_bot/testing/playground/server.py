"""Serves the page on loopback, to this machine's browser and to no other site."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.resources import files
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from proteus_bot.errors import ConfigError
from proteus_bot.testing.playground.actions import ACTION, Refused, find_message
from proteus_bot.testing.playground.scene import Scene

_USUAL_PORT = 8765
_MAX_BODY_BYTES = 28 << 20  # Telegram's 20 MB for a file, in base64
_FRAME_SECONDS = 0.03
_RECHECK_SECONDS = 1  # typing and drafts run out with no event
_PAGE = files(__package__) / "page"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_ASSETS = {"/": "index.html"} | {f"/{file.name}": file.name for file in _PAGE.iterdir()}
_json = partial(to_json, inf_nan_mode="strings")  # a browser reads no NaN
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@asynccontextmanager
async def serving(scene: Scene, port: int | None) -> AsyncIterator[str]:
    """Gives the page's address. With no `port`: the usual one, or any if that is taken."""
    app = web.Application(middlewares=[_own_origin_only], client_max_size=_MAX_BODY_BYTES)
    app.on_response_prepare.append(_add_headers)
    routes = _Routes(scene)
    app.add_routes(web.get(path, _asset) for path in _ASSETS)
    app.router.add_get("/events", routes.events)
    app.router.add_get(r"/files/{chat:-?\d{1,20}}/{message:\d{1,20}}", routes.file)
    app.router.add_get(r"/prompts/{number:\d{1,20}}", routes.prompt)
    app.router.add_post("/actions", routes.act)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await _listen(runner, [_USUAL_PORT, 0] if port is None else [port])
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, ports: list[int]) -> None:
    for port in ports:
        with suppress(OSError):
            return await web.TCPSite(runner, "127.0.0.1", port).start()
    raise ConfigError(f"Cannot listen on port {ports[0]}. Free it, or name another with --port.")


@web.middleware
async def _own_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A site that points its own name at 127.0.0.1 is its own origin, but sends that name as Host.
    if request.host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        raise web.HTTPForbidden(text="Open the playground as 127.0.0.1 or localhost.")
    own = f"http://{request.host}"
    if request.headers.get("Origin", own if request.method == "GET" else None) != own:
        raise web.HTTPForbidden(text="Only the playground's own page may do this.")
    return await handler(request)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _asset(request: web.Request) -> web.Response:
    name = _ASSETS[request.path]
    body, content_type = (_PAGE / name).read_bytes(), _TYPES.get(name.rpartition(".")[2])
    return web.Response(body=body, content_type=content_type, charset="utf-8")


class _Routes:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    async def events(self, request: web.Request) -> web.StreamResponse:
        """The whole view after each change, so a page that reconnects has nothing to catch up."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        sent = b""

        def news() -> bytes | None:
            return view if (view := _json(self._scene.view())) != sent else None

        with suppress(ConnectionError):
            while True:
                with suppress(TimeoutError):
                    sent = await asyncio.wait_for(self._scene.changed.until(news), _RECHECK_SECONDS)
                    await response.write(b"data: %b\n\n" % sent)
                    await asyncio.sleep(_FRAME_SECONDS)
        return response

    async def act(self, request: web.Request) -> web.Response:
        try:
            action = ACTION.validate_json(await request.read())
            notice = await action.carry_out(self._scene.telegram)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"][1:])
            raise web.HTTPBadRequest(text=f"{where}{first['msg']}.") from None
        except Refused as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except KeyError:
            raise web.HTTPNotFound(text="There is no such chat, person or message.") from None
        self._scene.changed.notify()
        return web.Response(text=notice)

    async def prompt(self, request: web.Request) -> web.Response:
        if prompt := self._scene.activity.prompts.get(int(request.match_info["number"])):
            return web.Response(body=_json(prompt, indent=2), content_type="application/json")
        raise web.HTTPNotFound

    async def file(self, request: web.Request) -> web.Response:
        chat_id, message_id = int(request.match_info["chat"]), int(request.match_info["message"])
        with suppress(KeyError):
            if file := find_message(self._scene.telegram.chat(chat_id), message_id).file:
                # Never under its own type: an HTML file would run as this origin.
                name = quote(file.name or file.kind, safe="")
                return web.Response(
                    body=file.data,
                    content_type="image/jpeg" if file.kind == "photo" else None,
                    headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"},
                )
        raise web.HTTPNotFound
