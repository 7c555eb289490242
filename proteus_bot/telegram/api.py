"""A thin client for the Bot API. Its errors never hold the token."""

import asyncio
import io
import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
from pydantic_core import to_json
from yarl import URL

from proteus_bot.backoff import backoff
from proteus_bot.chat import File
from proteus_bot.network import open_session, proxy_for, read_up_to
from proteus_bot.redaction import keep_secret, redact

T = TypeVar("T")

_CONNECTIONS = 256
_ATTEMPTS = 4
_LONGEST_WAIT = 10
_TOO_LARGE = 413
DEFAULT_URL = "https://api.telegram.org"
_JSON = {"Content-Type": "application/json"}
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=60)
_FILE_TIMEOUT = aiohttp.ClientTimeout(total=300)


class TelegramError(Exception):
    """`code` is Telegram's, or 0 when there was no answer."""

    def __init__(
        self, code: int, description: str, parameters: dict[str, Any] | None = None
    ) -> None:
        super().__init__(description)
        self.code, self.description = code, description
        self.retry_after: float | None = (parameters or {}).get("retry_after")
        self.migrate_to_chat_id: int | None = (parameters or {}).get("migrate_to_chat_id")

    @property
    def is_transient(self) -> bool:
        return self.code in (0, 429) or self.code >= 500

    def says(self, *phrases: str) -> bool:
        return any(phrase in self.description.lower() for phrase in phrases)


class BotApi:
    def __init__(self, token: str, url: str | None = None, proxy: str | None = None) -> None:
        self._token, self._url = token, (url or DEFAULT_URL).rstrip("/")
        self._base = URL(f"{self._url}/bot{token}")
        self._url_of = lru_cache(self._base.joinpath)  # a URL keeps what it has worked out
        self._proxy = proxy_for(self._base, proxy)
        keep_secret(token.partition(":")[2])
        self._session: aiohttp.ClientSession | None = None

    async def call(self, method: str, /, **params: Any) -> Any:
        """Calls any method. None is left out, and a `File` is uploaded."""
        params = {name: value for name, value in params.items() if value is not None}
        if any(isinstance(value, File) for value in params.values()):
            options: dict[str, Any] = {"data": _form(params), "timeout": _FILE_TIMEOUT}
        else:
            options = {"data": to_json(params), "headers": _JSON}
        http, url = self._http(), self._url_of(method)
        try:
            async with http.post(url, allow_redirects=False, **options) as response:
                status, body = response.status, await response.read()
        except Exception as error:  # proxy libraries raise types of their own
            raise self._no_answer(error) from None
        return _result(status, body)

    async def download(self, path: str, limit: int) -> bytes:
        """Reads at most one byte more than `limit`."""
        if self._url != DEFAULT_URL and Path(path).is_absolute():  # from a `--local` server
            return await asyncio.to_thread(_read_file, Path(path), limit + 1)
        http = self._http()
        try:
            url = URL(f"{self._url}/file/bot{self._token}") / path
            async with http.get(url, timeout=_FILE_TIMEOUT) as response:
                if response.status == 200:
                    return await read_up_to(response, limit + 1)
        except Exception as error:
            raise self._no_answer(error) from None
        raise TelegramError(response.status, f"The download got HTTP {response.status}.")

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _http(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = open_session(self._proxy, _CONNECTIONS, timeout=_CALL_TIMEOUT)
            self._session.trace_configs.clear()  # they would export the token in each URL
        return self._session

    def _no_answer(self, error: Exception) -> TelegramError:
        return TelegramError(0, redact(f"{type(error).__name__}: {error}"))


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries a few times through passing failures. Only for calls that are safe to repeat."""
    for failures in range(1, _ATTEMPTS):
        try:
            return await attempt()
        except TelegramError as error:
            if not error.is_transient or (error.retry_after or 0) > _LONGEST_WAIT:
                raise
            await asyncio.sleep((error.retry_after or 0) + backoff(failures))
    return await attempt()


def _result(status: int, body: bytes) -> Any:
    try:
        answer = json.loads(body)
        if answer["ok"]:
            return answer["result"]
        raise TelegramError(answer["error_code"], answer["description"], answer.get("parameters"))
    except (ValueError, LookupError, TypeError):  # a proxy's page, most often
        code = status if status == _TOO_LARGE else 0  # the one refusal that waiting cannot mend
        raise TelegramError(code, f"HTTP {status}, and the body is not the Bot API's.") from None


def _form(params: dict[str, Any]) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)
    for name, value in params.items():
        if isinstance(value, File):
            filename = "".join(
                c if c.isprintable() and c not in '"\\/' else "_" for c in value.name
            )
            form.add_field(name, io.BytesIO(value.data), filename=filename or "file")
        else:
            form.add_field(name, value if isinstance(value, str) else to_json(value).decode())
    return form


def _read_file(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:  # its message holds the path, and the path holds the token
        remedy = "Give the bot the local Bot API server's folder, at the same path."
        raise TelegramError(404, f"{error.strerror}. {remedy}") from None
