"""Long polling, as a session that never ends: its lease is what lets only one replica poll."""

import asyncio
import time
from typing import Any

from proteus_bot.backoff import backoff
from proteus_bot.logs import get_logger
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.store import Clock, Release, StoreUnavailable
from proteus_bot.tasks import cancel
from proteus_bot.telegram.api import BotApi, TelegramError
from proteus_bot.telegram.inbound import Inbound

log = get_logger(__name__)

LANE = "poller"
SESSION = f"{LANE}:telegram"
WEBHOOK_IS_SET = (
    "A webhook is set for this bot, so it cannot poll. If no other deployment uses it, "
    "start with --take-over or PROTEUS_TAKE_OVER=true to delete it."
)
TOKEN_IS_REJECTED = "Telegram rejected TELEGRAM_BOT_TOKEN. Copy it again from @BotFather."
_POLL_SECONDS = 30
_DEADLINE_SECONDS = 45
_HEAD_START_SECONDS = 0.001  # the turns that a batch begins go before the next poll
_WATCH_SECONDS = 1.0
_SLEPT_SECONDS = 10.0


class Poller(Processor):
    """Asks Telegram for updates for as long as it holds the one polling session."""

    def __init__(self, api: BotApi, inbound: Inbound, clock: Clock) -> None:
        self._api, self._inbound, self._clock = api, inbound, clock
        self._deadline: asyncio.Timeout | None = None
        self.failures = 0

    async def process(self, session: HeldSession) -> Release:
        watch = asyncio.create_task(self._watch_for_sleep())
        offset = None
        try:
            while True:
                await session.confirm()
                try:
                    updates = await self._poll(offset)
                    # Store before acknowledging: Telegram never resends a confirmed update.
                    await self._inbound.accept(updates)
                except (TelegramError, StoreUnavailable) as error:
                    await self._back_off(error)
                    continue
                self.failures = 0
                offset = _after(updates)
                await asyncio.sleep(_HEAD_START_SECONDS)
        finally:
            self.failures = 0
            await cancel(watch)

    async def _poll(self, offset: int | None) -> list[Any]:
        allowed = self._inbound.allowed_updates
        wait = 0 if self.failures else _POLL_SECONDS  # so that a recovery is known at once
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS) as self._deadline:
                updates: list[Any] = await self._api.call(
                    "getUpdates", offset=offset, timeout=wait, allowed_updates=allowed
                )
        except TimeoutError:
            raise TelegramError(0, "The poll got no answer in time.") from None
        finally:
            self._deadline = None
        return updates

    async def _back_off(self, error: TelegramError | StoreUnavailable) -> None:
        self.failures += 1
        wait, cause = backoff(self.failures, longest=2), str(error)
        if isinstance(error, TelegramError):
            wait = error.retry_after or backoff(self.failures, longest=15)
            if error.code == 409 and error.says("webhook"):
                cause = WEBHOOK_IS_SET
            elif error.code == 401:
                cause = TOKEN_IS_REJECTED
        if self.failures.bit_count() == 1:  # ever more rarely, so a long outage fills no log
            log.warning("Polling failed, and will be tried again. %s", cause)
        await asyncio.sleep(wait)

    async def _watch_for_sleep(self) -> None:
        """After a laptop's sleep the connection is dead, but its deadline has not moved on."""
        while True:
            before = self._clock.now() - time.monotonic()
            await asyncio.sleep(_WATCH_SECONDS)
            has_slept = self._clock.now() - time.monotonic() - before > _SLEPT_SECONDS
            if has_slept and self._deadline and not self._deadline.expired():
                self._deadline.reschedule(0)


def _after(updates: list[Any]) -> int | None:
    """From the latest batch and never a stored maximum, since ids can start again lower."""
    ids = [update.get("update_id") for update in updates if isinstance(update, dict)]
    return next((update_id + 1 for update_id in reversed(ids) if isinstance(update_id, int)), None)
