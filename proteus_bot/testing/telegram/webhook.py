"""Posting updates to the bot's webhook: in order within a chat, again and again until a 2xx."""

import asyncio
import random
import re
from collections import deque
from itertools import count
from ssl import SSLContext
from urllib.parse import urlsplit

import aiohttp
from pydantic_core import to_json

from proteus_bot.testing.telegram.records import Json, bad_request, present
from proteus_bot.testing.telegram.updates import Update
from proteus_bot.testing.telegram.world import World

_SECRET = re.compile(r"[A-Za-z0-9_-]{0,256}")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1")
_DEFAULT_CONNECTIONS = 40
_MAX_BACKOFF_STEPS = 5


class Webhook:
    """The bot's webhook. A test may set these at any time:

    - `replicas`: addresses that take the posts in turn, in place of `url`, as behind a balancer.
    - `duplicates`: the share of updates, from 0 to 1, that are delivered twice.
    - `backoff`: seconds before the second retry, doubling from there. Telegram's own is 2.
    - `ssl`: a context that trusts the test's certificate.

    Posts go to loopback only, so a bot's real address can stay in its settings.
    """

    def __init__(self, world: World) -> None:
        self.url = ""
        self.secret = ""
        self.replicas: list[str] = []
        self.duplicates = 0.0
        self.backoff = 0.05
        self.ssl: SSLContext | bool = True
        self._world = world
        self._updates = world.updates
        self._last_error: Json = {}
        self._max_connections = _DEFAULT_CONNECTIONS
        self._connections = asyncio.Semaphore(_DEFAULT_CONNECTIONS)
        self._lanes: dict[str, deque[Update]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = count()
        self._random = random.Random(0)
        self._session: aiohttp.ClientSession | None = None

    def set(self, params: Json) -> bool:
        """Serve `setWebhook`, or `deleteWebhook` when there is no `url`."""
        url, secret = params.get("url") or "", params.get("secret_token") or ""
        if url and not url.startswith(("https://", "http://")):
            raise bad_request("bad webhook: An HTTPS URL must be provided for webhook")
        if not _SECRET.fullmatch(secret):
            raise bad_request("secret token contains unallowed characters")
        self._updates.allow(params.get("allowed_updates"))
        if params.get("drop_pending_updates"):
            self._updates.pending.clear()
        self._stop()
        self.url, self.secret, self._last_error = url, secret, {}
        if url:
            wanted = int(params.get("max_connections") or _DEFAULT_CONNECTIONS)
            self._max_connections = min(max(wanted, 1), 100)
            self._start()
        return True

    def info(self) -> Json:
        return {
            "url": self.url,
            "has_custom_certificate": False,
            "pending_update_count": len(self._updates.pending),
            **present(
                max_connections=self.url and self._max_connections,
                allowed_updates=self._updates.allowed,
            ),
            **self._last_error,
        }

    async def close(self) -> None:
        self._stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._session:
            await self._session.close()

    def _start(self) -> None:
        self._connections = asyncio.Semaphore(self._max_connections)
        self._updates.end_poll("terminated by setWebhook request")
        self._updates.on_push = self._enqueue
        for update in self._updates.pending.values():
            self._enqueue(update)

    def _stop(self) -> None:
        self._updates.on_push = None
        self._lanes.clear()
        for task in self._tasks:
            task.cancel()

    def _enqueue(self, update: Update) -> None:
        lane = _lane_of(update)
        if lane not in self._lanes:
            self._lanes[lane] = deque()
            task = asyncio.create_task(self._drain(lane))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._lanes[lane].append(update)

    async def _drain(self, lane: str) -> None:
        updates = self._lanes[lane]
        while updates:
            await self._deliver(updates.popleft())
        del self._lanes[lane]

    async def _deliver(self, update: Update) -> None:
        failures = 0
        while self._updates.is_live(update):
            error = await self._post(update)
            if error is None:
                if self._random.random() < self.duplicates:
                    await self._post(update)
                self._updates.pending.pop(update.id, None)
            else:
                date = int(self._world.now())
                self._last_error = {"last_error_date": date, "last_error_message": error}
            self._world.changed.notify()
            if error and failures:
                await asyncio.sleep(self.backoff * 2 ** min(failures - 1, _MAX_BACKOFF_STEPS))
            failures += 1

    async def _post(self, update: Update) -> str | None:
        """Make one attempt, and return what went wrong."""
        url = self.replicas[next(self._turns) % len(self.replicas)] if self.replicas else self.url
        if not _LOOPBACK.fullmatch(urlsplit(url).hostname or ""):
            return "The simulator posts to loopback only: set `webhook.replicas`"
        headers = {"Content-Type": "application/json"}
        if self.secret:
            headers["X-Telegram-Bot-Api-Secret-Token"] = self.secret
        self._session = self._session or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60))
        body = to_json(update.body)
        try:
            async with (
                self._connections,
                self._session.post(
                    url, data=body, headers=headers, ssl=self.ssl, allow_redirects=False
                ) as response,
            ):
                await response.read()
        except TimeoutError:
            return "Read timeout expired"
        except aiohttp.ClientSSLError as error:
            return f"SSL error {{{error.os_error}}}"
        except aiohttp.ClientConnectorError:
            return "Connection refused"
        except aiohttp.ClientError:
            return "Connection reset by peer"
        if response.status // 100 == 2:
            return None
        return f"Wrong response from the webhook: {response.status} {response.reason}"


def _lane_of(update: Update) -> str:
    """Telegram keeps order among a chat's messages and among a user's presses, and no more."""
    match update.kind, update.body.get(update.kind):
        case "callback_query", {"from": {"id": user_id}}:
            return f"user {user_id}"
        case "message" | "edited_message", {"chat": {"id": chat_id}}:
            return f"chat {chat_id}"
    return update.kind
