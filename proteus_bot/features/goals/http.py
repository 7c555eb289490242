"""`POST /events`: our own JSON or a GitHub delivery, with the bearer token or a signature."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from urllib.parse import unquote_to_bytes

from aiohttp import web
from pydantic_core import from_json, to_json

from proteus_bot.features.goals.events import BacklogFull, Event, EventRefused
from proteus_bot.web.chat import ChatError
from proteus_bot.web.requests import parse, read_body, require_token

_SIGNATURE = "X-Hub-Signature-256"
_FORM = b"payload="


async def receive(
    request: web.Request,
    publish: Callable[[Event], Awaitable[bool]],
    token: str | None,
    secret: str | None,
) -> web.Response:
    is_signed = bool(secret) and (_SIGNATURE in request.headers or not token)
    if not is_signed:
        require_token(request, token)
    body = await read_body(request)
    if secret and is_signed:
        _require_signature(request, body, secret)
    is_github = "X-GitHub-Event" in request.headers
    event = parse(_from_github(request, body) if is_github else body, Event)
    if "source" not in event.model_fields_set:
        event = event.model_copy(update={"source": "http"})
    try:
        is_new = await publish(event)
    except EventRefused as error:
        raise ChatError(400, str(error)) from None
    except BacklogFull as error:
        refusal = {"status": "error", "error": str(error)}
        return web.json_response(refusal, status=429, headers={"Retry-After": "30"})
    answer = {"status": "stored" if is_new else "duplicate", "id": event.id}
    return web.json_response(answer, status=202 if is_new else 200)


def _require_signature(request: web.Request, body: bytes, secret: str) -> None:
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = request.headers.get(_SIGNATURE, "").strip().lower().encode(errors="replace")
    if not hmac.compare_digest(given, expected.encode()):
        raise ChatError(
            401,
            f"The signature is missing or wrong. Send `{_SIGNATURE}: sha256=HEX`, "
            "the HMAC-SHA256 of the body under PROTEUS_EVENTS_SECRET.",
        )


def _from_github(request: web.Request, body: bytes) -> bytes:
    """The delivery as an event's JSON, of the type `github.EVENT` or `github.EVENT.ACTION`."""
    if not (delivery := request.headers.get("X-GitHub-Delivery")):
        raise ChatError(400, "X-GitHub-Delivery is missing. It is the event's id.")
    if body.startswith(_FORM):  # the content type that a new GitHub webhook starts with
        body = unquote_to_bytes(body.removeprefix(_FORM).replace(b"+", b" "))
    try:
        data = from_json(body)
        action = data.get("action") if isinstance(data, dict) else None
        kind = f"github.{request.headers['X-GitHub-Event']}"
        kind += f".{action}" if isinstance(action, str) else ""
        return to_json({"type": kind, "id": delivery, "source": "github", "data": data})
    except ValueError as error:
        raise ChatError(400, f"The delivery is not valid JSON: {error}") from None
