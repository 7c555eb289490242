"""The webhook, for any server. Anything but a 2xx makes Telegram retry, and blocks that chat."""

import hmac
import json
from collections.abc import Iterable
from typing import Any, Protocol

from proteus_bot.logs import get_logger
from proteus_bot.settings import Settings
from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram.intake import Intake

log = get_logger(__name__)

MAX_BODY = 4 << 20
_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
REASONS = {
    401: f"{_SECRET_HEADER} is missing or wrong.",
    503: "The bot is not running, or its store is down. Try again.",
}
_NO_SECRET = (
    "Refused a webhook post, as the bot has set no webhook. Set WEBHOOK_URL for it to do so, or "
    "set WEBHOOK_SECRET to the secret_token that your program gave to setWebhook."
)
_WRONG_SECRET = (
    "Refused a webhook post with a missing or wrong secret. If it was Telegram's, pass on all "
    "its headers, and make any secret_token that your program sets equal to WEBHOOK_SECRET."
)


class Headers(Protocol):
    """Any framework's. Not all of them are a `Mapping`."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


class Webhook:
    """Turns a post into an HTTP status. Without an intake, as before a start, that is 503."""

    def __init__(self, serving: tuple[Intake, Settings] | None = None) -> None:
        self._serving = serving
        self._has_warned = False

    def refusal(self, headers: Headers) -> int | None:
        """The status of a post whose body need not be read."""
        if self._serving is None:
            return 503
        _, settings = self._serving
        if hmac.compare_digest(_secret_in(headers), settings.webhook_token.encode()):
            return None
        if not self._has_warned:  # once, since anyone can post
            self._has_warned = True
            has_secret = settings.webhook_url or settings.webhook_secret
            log.warning(_WRONG_SECRET if has_secret else _NO_SECRET)
        return 401

    async def receive(self, body: bytes | str, headers: Headers) -> int:
        body = _as_bytes(body)
        if status := self.refusal(headers):
            return status
        if len(body) > MAX_BODY:
            return 413
        try:
            update = json.loads(body)
        except (ValueError, RecursionError):
            log.warning("Skipped a webhook post that is not JSON")
            return 200
        assert self._serving
        intake, _ = self._serving
        try:
            await intake.store_now(update)
        except StoreUnavailable:
            return 503
        return 200


def _as_bytes(body: object) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    raise TypeError(
        f"bot.webhook takes the request's body as bytes or text, and got {type(body).__name__}. "
        "In FastAPI that is `await request.body()`."
    )


def _secret_in(headers: Headers) -> bytes:
    wanted = _SECRET_HEADER.lower().encode()
    return next(
        (_raw(value) for name, value in headers.items() if _raw(name).lower() == wanted), b""
    )


def _raw(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode(errors="replace")
