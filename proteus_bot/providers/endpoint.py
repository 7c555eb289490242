"""One URL of a model host: its connections, its credentials and its errors."""

import asyncio
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import aiohttp
from yarl import URL

from proteus_bot.llm import LLMError, TransportError
from proteus_bot.network import open_session, proxy_for, read_up_to
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.frames import json_or_text

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_HUNG_UP = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)
_JSON = {"Content-Type": "application/json"}
_MAX_ERROR_BYTES = 2**16


@dataclass(kw_only=True, eq=False)
class Endpoint:
    """Connects on first use. `async with` or `aclose()` closes it, and it can be used again."""

    base_url: str = field(repr=False)
    model: str
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    timeout: float = 180
    """The longest that the host may stay silent, in seconds."""

    _path: ClassVar[str]

    def __post_init__(self) -> None:
        base = URL(self.base_url.strip())
        if base.scheme not in ("http", "https") or not base.host:
            raise ValueError("The model's base URL must start with http:// or https://.")
        if base.user or base.password:
            raise ValueError("The model's base URL must hold no password. Send it in a header.")
        self._url = base.with_path(base.path.rstrip("/") + self._path).with_query(base.query)
        key = (self.api_key or "").strip()
        given = {name.lower(): value for name, value in (self.headers or {}).items()}
        self._headers = self._own_headers(key) | given
        if not all((name + value).isprintable() for name, value in self._headers.items()):
            raise ValueError("The model's API key or a header holds a line break. Copy it again.")
        self._proxy = proxy_for(base)
        # A short value is no secret, and hiding it would garble the message.
        words = " ".join([key, *given.values(), *base.query.values()]).split()
        self._secrets = [word for word in words if len(word) >= 6]
        if self._proxy and self._proxy.raw_password:
            self._secrets.append(self._proxy.raw_password)
        self._session: aiohttp.ClientSession | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._is_warm = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _own_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def _connect(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if self._session is None or loop is not self._loop:
            self._loop = loop
            self._session = open_session(
                self._proxy,
                headers=self._headers,
                # Silence is timed by us: aiohttp's read timeout sets a timer for every chunk.
                timeout=aiohttp.ClientTimeout(sock_connect=15),
            )
        return self._session

    async def _post(
        self, data: bytes | aiohttp.FormData, *, is_repeat: bool = False
    ) -> aiohttp.ClientResponse:
        """A successful response, which the caller releases. Otherwise raises `Failure`."""
        session, headers = self._connect(), _JSON if isinstance(data, bytes) else None
        # aiohttp writes bytes in one go, which would hold up the loop if they are many.
        payload = io.BytesIO(data) if isinstance(data, bytes) and len(data) > 2**20 else data
        try:
            async with asyncio.timeout(self.timeout):
                # A redirect could carry the key to another host.
                response = await session.post(
                    self._url, data=payload, headers=headers, allow_redirects=False
                )
                if response.status < 300:
                    self._is_warm = True
                    return response
                async with response:
                    body = await read_up_to(response, _MAX_ERROR_BYTES)
        except Exception as error:  # proxy libraries raise types of their own
            was_warm, self._is_warm = self._is_warm, False
            # Some hosts close a kept connection just as we use it again, as llama.cpp does.
            # Once only: any other chat's answer makes the endpoint warm again.
            may_repeat = was_warm and not is_repeat and isinstance(data, bytes)
            if may_repeat and isinstance(error, _HUNG_UP):
                return await self._post(data, is_repeat=True)
            raise self._unreachable(error) from None
        raise Failure(json_or_text(body), response.status, response.headers)

    async def _ask(self, data: bytes | aiohttp.FormData) -> Any:
        """The whole answer, as JSON if it is that. Raises `LLMError`."""
        try:
            async with await self._post(data) as response, asyncio.timeout(self.timeout):
                return json_or_text(await response.read())
        except Failure as failure:
            raise self._translate(failure) from None
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> TransportError:
        cause = self._redact(str(error) or type(error).__name__)
        return TransportError(f"No answer from the model host at {self._url.origin()}: {cause}")

    def _translate(self, failure: Failure) -> LLMError:
        return failure.translate(self._redact(failure.describe()), self._path)

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text[:600].split())
