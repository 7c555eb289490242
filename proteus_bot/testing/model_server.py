"""A model host on loopback, so that a whole bot can be tested over real sockets."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Self

from aiohttp import web

from proteus_bot import llm
from proteus_bot.testing.model_requests import read_request
from proteus_bot.testing.model_wires import MODEL, WIRES, Json, Wire

API_KEY = "fake-model-key"

# The first match counts, so subclasses come before their bases.
_ERRORS: list[tuple[type[Exception], int, str]] = [
    (llm.QuotaError, 429, "insufficient_quota"),
    (llm.RateLimitError, 429, "rate_limit_error"),
    (llm.AuthError, 401, "authentication_error"),
    (llm.ContextOverflowError, 400, "context_length_exceeded"),
    (llm.ServerError, 500, "api_error"),
    (Exception, 400, "invalid_request_error"),
]


class ModelServer:
    """Serves `model` on all four wires. The errors that it raises become HTTP statuses.

    `bodies` records each request as it came over the wire.
    """

    def __init__(self, model: llm.Provider, port: int = 0) -> None:
        self.model = model
        self.port = port
        self.bodies: list[Json] = []

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**27)
        for wire in WIRES.values():
            app.router.add_post(wire.path, partial(self._serve, wire))
        # A held answer must neither outlive its client nor keep the server from stopping.
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def base_url(self, provider: str = "compat") -> str:
        if provider not in WIRES:
            raise ValueError(f"No provider is named {provider!r}. Use one of {', '.join(WIRES)}.")
        return f"http://127.0.0.1:{self.port}{WIRES[provider].base_path}"

    def env(self, provider: str = "compat") -> dict[str, str]:
        """The variables that point a bot here."""
        return {
            "LLM_PROVIDER": provider,
            "LLM_BASE_URL": self.base_url(provider),
            "LLM_API_KEY": API_KEY,
            "LLM_MODEL": MODEL,
        }

    async def _serve(self, wire: Wire, http: web.Request) -> web.StreamResponse:
        body = await http.json()
        self.bodies.append(body)
        try:
            request = read_request(body)
            if not body.get("stream"):
                return web.json_response(wire.whole(await self.model.complete(request)))
            async with aclosing(self.model.stream(request)) as events:
                return await _stream(wire, http, events)
        except (llm.StreamError, llm.TransportError, ConnectionError):
            return _hang_up(http)
        except Exception as error:
            status, body = _describe(error)
            wait = getattr(error, "retry_after", None)
            headers = {} if wait is None else {"Retry-After": str(wait)}
            return web.json_response(body, status=status, headers=headers)


async def _stream(
    wire: Wire, http: web.Request, events: AsyncGenerator[llm.StreamEvent, None]
) -> web.StreamResponse:
    event = await anext(events)  # an error before the first word can still be a status
    reply = web.StreamResponse(headers={"Content-Type": wire.content_type})
    await reply.prepare(http)
    await reply.write(b"".join(map(wire.frame, wire.opening())))
    with suppress(llm.LLMError):
        while isinstance(event, llm.TextDelta):
            await reply.write(wire.frame(wire.text(event.text)))
            event = await anext(events)
    if not isinstance(event, llm.Completed):
        return _hang_up(http)
    await reply.write_eof(b"".join(map(wire.frame, wire.closing(event.response))) + wire.terminator)
    return reply


def _hang_up(http: web.Request) -> web.StreamResponse:
    if http.transport:
        http.transport.close()
    return web.Response()


def _describe(error: Exception) -> tuple[int, Json]:
    status, code = next((status, code) for kind, status, code in _ERRORS if isinstance(error, kind))
    body = {"type": "error", "error": {"type": code, "code": code, "message": str(error)}}
    return getattr(error, "status", None) or status, body
