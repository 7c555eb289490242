"""Hands each update to the reader of its kind. One that cannot be read holds up no other."""

import logging
from typing import Any

from proteus_bot.runtime.inbox import session_of
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.stops import Stop
from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram.buttons import Signer
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.telegram.inbound.batch import Batch
from proteus_bot.telegram.inbound.messages import Messages
from proteus_bot.telegram.inbound.others import pass_to_handler
from proteus_bot.telegram.inbound.presses import Presses
from proteus_bot.telegram.types import CallbackQuery, Me, Message, StoppedGeneration

log = logging.getLogger(__name__)

_ALWAYS_READ = ("message", "edited_message", "callback_query", "stopped_message_generation")


class Inbound:
    def __init__(self, runtime: Runtime, channel: TelegramChannel, signer: Signer, me: Me) -> None:
        self._runtime, self._channel = runtime, channel
        self._messages, self._presses = Messages(runtime, me), Presses(runtime, signer)
        self._handled = runtime.hooks.named("update")
        self.allowed_updates = list(dict.fromkeys([*_ALWAYS_READ, *self._handled]))

    async def accept(self, updates: list[Any]) -> None:
        """Returns once they are stored. Raises only `StoreUnavailable`."""
        batch = Batch(self._runtime)
        for update in updates:
            try:
                await self._read(update, batch)
            except StoreUnavailable:
                raise
            except Exception as error:  # its message could quote the user's text
                log.warning("Skipped an update that cannot be read (%s)", type(error).__name__)
        await batch.store()
        for press_id, text in batch.press_answers.items():
            self._channel.answer_press(press_id, text)

    async def _read(self, update: dict[str, Any], batch: Batch) -> None:
        kind = next((kind for kind in self.allowed_updates if kind in update), None)
        if kind and not await self._take(kind, update[kind], batch) and kind in self._handled:
            await pass_to_handler(self._runtime, kind, update, batch)

    async def _take(self, kind: str, payload: Any, batch: Batch) -> bool:
        """Whether the bot deals with it itself."""
        match kind:
            case "message":
                return await self._messages.read(Message.model_validate(payload), batch)
            case "edited_message":
                return await self._messages.read_edit(Message.model_validate(payload), batch)
            case "callback_query":
                return await self._presses.read(CallbackQuery.model_validate(payload), batch)
            case "stopped_message_generation":
                stopped = StoppedGeneration.model_validate(payload)
                session = session_of(stopped.chat.as_chat(stopped.message_thread_id))
                batch.writes.signals.append(Stop(session, stopped.draft_id).signal())
                return True
        return False
