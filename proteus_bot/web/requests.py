"""What every JSON route does first: the token, the size limit, the body, and errors as JSON."""

import functools
import hmac
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from proteus_bot.errors import problems_of
from proteus_bot.network import read_request
from proteus_bot.store import StoreUnavailable
from proteus_bot.web.chat import ChatError

Body = TypeVar("Body", bound=BaseModel)

MAX_BODY = 1 << 20


def json_errors(handler: Handler) -> Handler:
    @functools.wraps(handler)
    async def wrapped(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except ChatError as error:
            status, message = error.status, str(error)
        except StoreUnavailable:
            status, message = 503, "The store is down. Try again."
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        return web.json_response(
            {"status": "error", "error": message}, status=status, headers=headers
        )

    return wrapped


def require_token(request: web.Request, token: str | None) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode(errors="replace"), (token or "").encode())
    if not (token and matches and scheme.lower() == "bearer"):
        raise ChatError(401, "Send the header `Authorization: Bearer <PROTEUS_API_TOKEN>`.")


async def read_body(request: web.Request) -> bytes:
    too_large = ChatError(413, f"The body is larger than {MAX_BODY} bytes.")
    if (request.content_length or 0) > MAX_BODY:
        raise too_large
    try:
        return await read_request(request, MAX_BODY)
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except web.RequestPayloadError:
        raise ChatError(
            400, "The body is cut short, or not as its Content-Encoding says."
        ) from None


def parse(body: bytes, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ChatError(400, "The body is not UTF-8.") from None
    except ValidationError as error:
        raise ChatError(400, problems_of(error, "body", most=5)) from None
