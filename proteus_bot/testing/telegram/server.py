"""The Bot API over HTTP: tokens, the four ways to pass parameters, faults and the envelope."""

import inspect
from contextlib import suppress
from http.client import responses
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from pydantic_core import from_json, to_json

from proteus_bot.testing.telegram.faults import Fault, FloodControl, Stall, take_plan
from proteus_bot.testing.telegram.files import MAX_LOCAL_UPLOAD
from proteus_bot.testing.telegram.records import (
    Call,
    File,
    Json,
    Method,
    Refusal,
    bad_request,
    present,
)
from proteus_bot.testing.telegram.world import World

# In a form, every other field is read as JSON if it can be.
_TEXT_FIELDS = {"text", "caption", "callback_query_id", "secret_token", "payload", "title"}
_GATEWAY_ERRORS = (502, 503, 504)


class Server:
    def __init__(
        self, world: World, token: str, methods: dict[str, Method], flood: FloodControl
    ) -> None:
        self.faults: list[Fault] = []
        self.stalls: list[Stall] = []
        self.calls: list[Call] = []
        self.record_calls = True
        self._world = world
        self._token = token
        self._methods = methods
        self._flood = flood
        app = web.Application(client_max_size=MAX_LOCAL_UPLOAD)
        app.router.add_route("*", "/bot{token}/{method}", self._serve_call)
        app.router.add_get("/file/bot{token}/{path:.+}", self._serve_file)
        # A call whose client has gone is dropped, so a killed bot leaves no poll behind.
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )

    async def start(self, port: int) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=2048).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _serve_call(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        return await self._serve(request, name, self._methods.get(name.lower()))

    async def _serve_file(self, request: web.Request) -> web.Response:
        path = request.match_info["path"]
        return await self._serve(request, "download", lambda _: self._world.files.download(path))

    async def _serve(self, request: web.Request, name: str, method: Method | None) -> web.Response:
        call = Call(name, {}, self._world.now())
        try:
            if request.match_info["token"] != self._token:
                raise Refusal(401, "Unauthorized")
            call.params = await _read_params(request)
            if self.record_calls:
                self.calls.append(call)
            self._world.changed.notify()
            response = _success(await self._run_with_stall(call, method))
        except Refusal as refusal:
            call.description = refusal.description
            self._world.refusals.append(call)
            response = _failure(refusal)
        call.status = response.status
        self._world.changed.notify()
        return response

    async def _run_with_stall(self, call: Call, method: Method | None) -> Any:
        stall = take_plan(self.stalls, call)
        if stall is None:
            return await self._run(call, method)
        stall.reached += 1
        result = await self._run(call, method) if stall.applied else None
        await stall.wait()
        return result if stall.applied else await self._run(call, method)

    async def _run(self, call: Call, method: Method | None) -> Any:
        if fault := take_plan(self.faults, call):
            seconds = fault.refusal.parameters.get("retry_after")
            if seconds and "chat_id" in call.params:
                self._flood.bar(call.params["chat_id"], seconds)
            raise fault.refusal.with_traceback(None)
        if method is None:
            raise Refusal(404, "Not Found")
        try:
            result = method(call.params)
            return await result if inspect.isawaitable(result) else result
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise bad_request(f"can't parse the parameters: {error!r}") from error


async def _read_params(request: web.Request) -> Json:
    params = {name: _read_field(name, value) for name, value in request.query.items()}
    try:
        if request.content_type == "application/json":
            params |= from_json(await request.read() or b"{}")
        else:
            form = await request.post()
            params |= {name: _read_field(name, value) for name, value in form.items()}
    except (TypeError, ValueError):
        raise bad_request("can't parse the request's body") from None
    if isinstance(params.get("chat_id"), str):
        params["chat_id"] = _read_field("chat_id", params["chat_id"])
    return params


def _read_field(name: str, value: object) -> Any:
    if isinstance(value, web.FileField):
        with value.file:
            return File(name, value.file.read(), unquote(value.filename), value.content_type)
    if isinstance(value, bytes | bytearray):
        value = value.decode()
    if isinstance(value, str) and name not in _TEXT_FIELDS:
        with suppress(ValueError):
            return from_json(value)
    return value


def _success(result: Any) -> web.Response:
    if isinstance(result, bytes):
        return web.Response(body=result)
    return _json_response(200, {"ok": True, "result": result})


def _failure(refusal: Refusal) -> web.Response:
    code = refusal.code
    if code in _GATEWAY_ERRORS:  # these come from the proxy in front, which does not speak JSON
        page = f"<html><body><center><h1>{code} {responses[code]}</h1></center></body></html>"
        return web.Response(status=code, text=page, content_type="text/html")
    body = {"ok": False, "error_code": code, "description": refusal.description}
    return _json_response(code, body | present(parameters=refusal.parameters))


def _json_response(status: int, body: Json) -> web.Response:
    return web.Response(status=status, body=to_json(body), content_type="application/json")
