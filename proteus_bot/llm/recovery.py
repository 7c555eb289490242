"""Providers that wrap others to get past a failure. They compose in any order."""

import asyncio
import itertools
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Self

from proteus_bot.llm.errors import ContextOverflowError, LLMError, TransportError
from proteus_bot.llm.provider import Provider, Request, Response, Restarted, StreamEvent, TextDelta
from proteus_bot.logs import get_logger

log = get_logger(__name__)

before_retry: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("retry", default=None)
"""Raises if this task may no longer send its request. A `Request` must stay plain data."""


async def close(client: object) -> None:
    """Closes its connections, if it has any. The `Provider` protocol does not ask for that."""
    if aclose := getattr(client, "aclose", None):
        await aclose()


def first_asked(provider: Provider) -> Provider:
    while isinstance(provider, _Recovering):
        provider = provider.provider
    return provider


def model_of(provider: Provider) -> str:
    """The name of the model that it asks first, or else of its class."""
    provider = first_asked(provider)
    return (
        name
        if isinstance(name := getattr(provider, "model", None), str)
        else type(provider).__name__
    )


class _Recovering(ABC):
    """Asks `provider`, and after each failure whichever provider `_recover` names."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await close(self.provider)

    @abstractmethod
    async def _recover(self, error: LLMError, failures: int, seconds: float) -> Provider | None: ...

    async def _next(self, error: LLMError, failures: int, began: float) -> Provider:
        provider = await self._recover(error, failures, time.monotonic() - began)
        if provider is None:
            raise error
        if check := before_retry.get():
            await check()
        return provider

    async def complete(self, request: Request) -> Response:
        provider, failures = self.provider, itertools.count(1)
        while True:
            began = time.monotonic()
            try:
                return await provider.complete(request)
            except LLMError as error:
                provider = await self._next(error, next(failures), began)

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        provider, failures = self.provider, itertools.count(1)
        while True:
            began = time.monotonic()
            last: StreamEvent | None = None
            try:
                async with aclosing(provider.stream(request)) as events:
                    async for last in events:
                        yield last
                return
            except LLMError as error:
                provider = await self._next(error, next(failures), began)
            if isinstance(last, TextDelta):
                yield Restarted()


class Retry(_Recovering):
    """Asks again after an error that may pass, up to `attempts` calls in all.

    The wait is random, up to `delay` seconds doubled after each failure, and comes on top of any
    wait that the host asked for. If that is over `max_wait`, the error is raised at once,
    as it is when the host has kept silent for that long.
    """

    def __init__(
        self, provider: Provider, attempts: int = 4, *, delay: float = 0.5, max_wait: float = 60
    ) -> None:
        if attempts < 1:
            raise ValueError(f"Retry needs at least 1 attempt, not {attempts}.")
        super().__init__(provider)
        self.attempts = attempts
        self.delay = delay
        self.max_wait = max_wait

    async def _recover(self, error: LLMError, failures: int, seconds: float) -> Provider | None:
        asked = error.retry_after or 0
        if not error.retryable or failures >= self.attempts or asked > self.max_wait:
            return None
        if isinstance(error, TransportError) and seconds > self.max_wait:
            return None
        ceiling = min(self.max_wait, self.delay * 2 ** min(failures - 1, 32))
        wait = asked + random.uniform(0, ceiling)
        log.warning("The model call failed; trying again in %.1f s: %s", wait, error)
        await asyncio.sleep(wait)
        return self.provider


class Fallback(_Recovering):
    """Asks `secondary` when `primary` fails. Every call starts with `primary`."""

    def __init__(self, primary: Provider, secondary: Provider) -> None:
        super().__init__(primary)
        self.secondary = secondary

    async def aclose(self) -> None:
        await super().aclose()
        await close(self.secondary)

    async def _recover(self, error: LLMError, failures: int, seconds: float) -> Provider | None:
        # An overflow is the caller's cue to shorten the prompt, so it must get through.
        if failures > 1 or isinstance(error, ContextOverflowError):
            return None
        log.warning("The model call failed; asking the fallback: %s", error)
        return self.secondary
