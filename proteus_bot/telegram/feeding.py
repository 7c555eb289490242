"""The bot's share of the updates, when it has one token with another program."""

import asyncio
from typing import Any

from proteus_bot.logs import get_logger
from proteus_bot.messaging.inbox import Inbox
from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram.buttons import Signer, read_decision
from proteus_bot.telegram.inbound.addressing import command_in
from proteus_bot.telegram.inbound.staff import StaffReplies
from proteus_bot.telegram.intake import Intake
from proteus_bot.telegram.subscriptions import SubscriptionCheck
from proteus_bot.telegram.types import CallbackQuery, Me, Message

log = get_logger(__name__)

_TOO_EARLY = (
    "aiogram acknowledges each update before it is fed and stored, so a crash can lose some. "
    "Pass %s."
)
_POLLING = "handle_as_tasks=False to start_polling"
_REMEDIES = {
    "Dispatcher._process_update": _POLLING,
    "Dispatcher._process_with_semaphore": _POLLING,
    "BaseRequestHandler._background_feed_update": "handle_in_background=False to its handler",
}
"""By the coroutine of the task that aiogram starts for an update, and does not wait for."""


class Feeding:
    """Tells the bot's own updates from the host program's, and stores those that it is fed."""

    def __init__(
        self, intake: Intake, inbox: Inbox, signer: Signer, me: Me, check: SubscriptionCheck
    ) -> None:
        self._intake, self._inbox, self._signer, self._me = intake, inbox, signer, me
        self._check, self._staff = check, StaffReplies(inbox, me)
        self._has_warned = False

    async def feed(self, update: dict[str, Any]) -> None:
        if not self._has_warned and (remedy := _remedy_for_caller()):
            self._has_warned = True
            log.warning(_TOO_EARLY, remedy)
        await self._intake.on_own_loop(self._feed(update))

    async def _feed(self, update: dict[str, Any]) -> None:
        self._check.note_update()
        if not self._is_hosts_press(update):
            await self._intake.store_in_order(update)

    async def owns(self, update: dict[str, Any]) -> bool:
        """Whether it answers something that this bot put out: a button, card, draft or link."""
        try:
            match update:
                case {"callback_query": query}:
                    return self._is_own_press(query)
                case {"message": {"text": str(text)} as message} if text.startswith("/start"):
                    return await self._intake.on_own_loop(self._is_own_link(message))
                case {"message": message} | {"edited_message": message}:
                    return await self._intake.on_own_loop(self._is_staffs(message))
        except (ValueError, StoreUnavailable):  # a link stays good, and can be opened again
            return False
        return "stopped_message_generation" in update

    def _is_hosts_press(self, update: dict[str, Any]) -> bool:
        """A press has one answer, so ours would take the place of the host's."""
        if "callback_query" not in update or "callback_query" in self._inbox.update_types():
            return False
        try:
            return not self._is_own_press(update["callback_query"])
        except ValueError:  # it is set aside when it is read
            return False

    def _is_own_press(self, payload: Any) -> bool:
        query = CallbackQuery.model_validate(payload)
        if read_decision(query.data):
            return True
        return bool(query.message and self._signer.read(query.message.place, query.data))

    async def _is_staffs(self, payload: Any) -> bool:
        return await self._staff.meaning_of(Message.model_validate(payload)) is not None

    async def _is_own_link(self, payload: Any) -> bool:
        command = command_in(Message.model_validate(payload), self._me)
        code = command.argument if command and command.name == "start" else ""
        return bool(code and await self._inbox.can_redeem(code))


def _remedy_for_caller() -> str | None:
    task = asyncio.current_task()
    return _REMEDIES.get(getattr(task and task.get_coro(), "__qualname__", ""))
