"""Warns when the program that receives the updates has not asked for those that the bot reads."""

import asyncio
import contextlib
from collections.abc import Sequence

from proteus_bot.logs import get_logger
from proteus_bot.telegram.api import BotApi, TelegramError, patiently

log = get_logger(__name__)

QUIET_SECONDS = 30.0
_OFF_BY_DEFAULT = ("chat_member", "message_reaction", "message_reaction_count")
_LOSSES = {
    "message": "no message arrives",
    "edited_message": "edits are not seen",
    "callback_query": "cards and buttons do nothing",
    "stopped_message_generation": "a draft's Stop button does nothing",
}


class SubscriptionCheck:
    """Compares `allowed_updates` at Telegram with what the bot needs, and changes nothing."""

    def __init__(self, api: BotApi, needed: Sequence[str]) -> None:
        self._api, self._needed = api, needed
        self._has_update = asyncio.Event()
        self._reported: list[str] = []

    def note_update(self) -> None:
        self._has_update.set()

    async def run(self) -> None:
        """Telegram's list is the last run's until the host has polled, which an update proves."""
        try:
            await asyncio.wait_for(self._has_update.wait(), QUIET_SECONDS)
        except TimeoutError:  # the list may be the very reason that none comes
            await self._compare()
            await self._has_update.wait()
        await self._compare()

    async def _compare(self) -> None:
        with contextlib.suppress(TelegramError):
            info = await patiently(lambda: self._api.call("getWebhookInfo"))
            allowed = info.get("allowed_updates") or set(self._needed) - set(_OFF_BY_DEFAULT)
            missing = [kind for kind in self._needed if kind not in allowed]
            if missing and missing != self._reported:
                self._reported = missing
                log.warning(
                    "Add these to the allowed_updates of the program that receives updates: %s",
                    ", ".join(f"{k} ({_LOSSES.get(k, 'its handler never runs')})" for k in missing),
                )
