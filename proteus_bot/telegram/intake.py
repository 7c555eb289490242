"""Stores the updates that are handed to the bot, as opposed to those that it polls for.

Telegram posts again what a webhook refuses, so a post is tried once. A fed update may already be
acknowledged, so it waits in memory for the store, in one queue that keeps the order of the calls.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from proteus_bot.backoff import backoff
from proteus_bot.logs import get_logger
from proteus_bot.store import StoreUnavailable
from proteus_bot.tasks import cancel

log = get_logger(__name__)

T = TypeVar("T")

MOST_WAITING = 10_000
PATIENCE_SECONDS = 30.0  # Telegram gives a host's own webhook 60
CLOSING_SECONDS = 3.0
_BATCH = 100  # as in a poll


@dataclass(frozen=True, slots=True)
class _Fed:
    """An update in the queue. `outcome` gives the error, as its caller may have stopped waiting."""

    update: dict[str, Any]
    outcome: asyncio.Future[Exception | None]


class Intake:
    """The door for `bot.webhook` and `bot.feed`."""

    def __init__(self, accept: Callable[[list[Any]], Awaitable[None]]) -> None:
        self._accept = accept
        self._loop = asyncio.get_running_loop()
        self._queue: deque[_Fed] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._posts: set[asyncio.Future[None]] = set()
        self._is_closed = False

    async def store_now(self, update: Any) -> None:
        """Raises `StoreUnavailable` at once in an outage."""
        await self.on_own_loop(self._store_now(update))

    async def on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """A threaded server runs each request in a loop of its own, which the store cannot use."""
        if asyncio.get_running_loop() is self._loop:
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def close(self) -> None:
        """Before the store closes: finishes what is under way, and names what is lost."""
        self._is_closed = True
        draining = [self._draining] if self._draining else []
        if under_way := [*self._posts, *draining]:
            await asyncio.wait(under_way, timeout=CLOSING_SECONDS)
        await cancel(*draining)
        if self._queue:
            self._drop(len(self._queue), StoreUnavailable("The bot stopped during an outage."))

    async def _store_now(self, update: Any) -> None:
        self._require_open()
        done = self._loop.create_future()
        self._posts.add(done)
        try:
            await self._accept([update])
        finally:
            self._posts.remove(done)
            done.set_result(None)

    async def store_in_order(self, update: dict[str, Any]) -> None:
        """Waits out a short outage. `StoreUnavailable` says whether the update is still kept."""
        self._require_open()
        name = f"Update {update['update_id']}"
        if len(self._queue) >= MOST_WAITING:
            raise StoreUnavailable(f"{name} is not stored: {MOST_WAITING:,} wait for the store.")
        fed = _Fed(update, self._loop.create_future())
        self._queue.append(fed)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await asyncio.wait([fed.outcome], timeout=PATIENCE_SECONDS)
        if not fed.outcome.done():
            raise StoreUnavailable(
                f"{name} is not stored yet, as the store is down. It is kept in memory, and is "
                "stored if the store comes back before the bot stops. Feeding it again is safe."
            )
        if error := fed.outcome.result():
            raise error

    def _require_open(self) -> None:
        if self._is_closed:
            raise StoreUnavailable(
                "The update is not stored, as the bot has stopped. Stop your receiver first."
            )

    async def _drain(self) -> None:
        failures = 0
        while batch := [fed.update for fed in islice(self._queue, _BATCH)]:
            try:
                await self._accept(batch)
            except StoreUnavailable as error:
                failures += 1
                if failures == 1:
                    log.warning("Fed updates wait in memory for the store: %s", error)
                await asyncio.sleep(backoff(failures, longest=1))
            except Exception as error:
                self._drop(len(batch), error)
            else:
                failures = 0
                self._settle(len(batch), None)

    def _drop(self, count: int, error: Exception) -> None:
        ids = ", ".join(str(fed.update["update_id"]) for fed in islice(self._queue, count))
        log.error("These fed updates were not stored: %s. %s", ids, error)
        self._settle(count, error)

    def _settle(self, count: int, error: Exception | None) -> None:
        for _ in range(count):
            self._queue.popleft().outcome.set_result(error)
