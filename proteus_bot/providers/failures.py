"""Translates a host's error, in any of its spellings, into an `LLMError`."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from proteus_bot.llm import (
    AuthError,
    BadRequestError,
    ContextOverflowError,
    LLMError,
    QuotaError,
    RateLimitError,
    ServerError,
)
from proteus_bot.providers.codec import Json, dumps

# Codes, not words: some passing rate limits speak of quota and billing too.
_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)"
    r"|credit balance is too low|billing_hard_limit_reached|billing_error"
    r"|reached your specified (workspace )?API usage limits"
)
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|request_too_large|request too large for"
    r"|prompt is too long|maximum context length|reduce the length of the messages"
    r"|current length is .{1,40} while limit is|exceeds the maximum number of tokens allowed"
    r"|exceed(s|ed)? (the )?(available |max )?context (size|length|window|limit)"
    r"|(greater|longer) than the (context|maximum model) length"
)
_BAD_KEY = r"api_key_invalid|api key not valid|pass a valid api key"
_MODEL_SLIP = r"tool_use_failed|json_validate_failed|output_parse_failed"

# An error inside a 200 has no status of its own, only a type or a code.
_IMPLIED_STATUS = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "not_found_error": 404,
}
_REMEDIES = {
    r"tools with reasoning_effort|reasoning_effort.{0,40}none": (
        "This model takes tools only on the Responses API: set LLM_PROVIDER=responses."
    ),
    r"^(404|405|30\d) ": "Check the base URL, to which {path} is added, and the model's name.",
    r"^40[13] ": "Check the API key.",
}


class Failure(Exception):
    """An error as the host sent it. It may quote the key, so it never leaves this package."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.error = _innermost(body)
        self.status = status or _implied_status(self.error)
        self.headers = headers or {}
        self.text = dumps(body).decode()[:20_000]

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    def describe(self) -> str:
        message = self.error.get("message")
        # A router's own message says little without the upstream error in `metadata`.
        return message if isinstance(message, str) and "metadata" not in self.error else self.text

    def translate(self, description: str, path: str) -> LLMError:
        summary = f"{self.status} {description.removeprefix(f'{self.status}: ')}".rstrip(". ")
        remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, summary)), "")
        return self._kind()(
            f"The model host answered {summary}. {remedy.format(path=path)}".strip(),
            status=self.status,
            retry_after=self._retry_after(),
            retryable=self._retryable(),
        )

    def _kind(self) -> type[LLMError]:
        if self.status == 402 or self.says(_QUOTA):
            return QuotaError
        if self.status in (401, 403) or self.says(_BAD_KEY):
            return AuthError
        if self.status == 413 or self.says(_OVERFLOW):
            return ContextOverflowError
        if self.status == 429:
            return RateLimitError
        return ServerError if self.status in (408, 409) or self.status >= 500 else BadRequestError

    def _retryable(self) -> bool | None:
        if self._kind() in (QuotaError, ContextOverflowError):
            return False
        if self.says(_MODEL_SLIP):
            return True
        return {"true": True, "false": False}.get(self.headers.get("x-should-retry", ""))

    def _retry_after(self) -> float | None:
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after"]))
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(self.headers["retry-after"])
            return max(0, date.timestamp() - time.time())
        delay = re.search(r'"retryDelay":"(\d+(\.\d+)?)s"', self.text)
        return float(delay[1]) if delay else None


def _innermost(body: Any) -> Json:
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and body.get("error"):
            body = body["error"]
        else:
            return body if isinstance(body, dict) else {"message": body}


def _implied_status(error: Json) -> int:
    for key in ("status_code", "code", "status", "type"):
        value = str(error.get(key))
        if re.fullmatch(r"[45]\d\d", value):
            return int(value)
        if value in _IMPLIED_STATUS:
            return _IMPLIED_STATUS[value]
    return 500
