"""Hands each update to the reader of its kind. One that cannot be read is set aside."""

from typing import Any

from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.store import Conflict, StoreUnavailable
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.telegram.inbound import replays
from proteus_bot.telegram.inbound.messages import Messages
from proteus_bot.telegram.inbound.others import money_in, pass_to_handler
from proteus_bot.telegram.inbound.presses import PressAnswers, Presses
from proteus_bot.telegram.types import CallbackQuery, Me, StoppedGeneration

_ALWAYS_READ = ("message", "edited_message", "callback_query", "stopped_message_generation")


class Inbound:
    """Telegram's side of the `Inbox`, for polls and webhook posts alike."""

    def __init__(
        self,
        inbox: Inbox,
        channel: TelegramChannel,
        presses: Presses,
        me: Me,
        *,
        is_shared: bool = False,
    ) -> None:
        self._inbox, self._channel = inbox, channel
        self._messages, self._presses = Messages(inbox, me, is_shared), presses
        self._handled = inbox.update_types()
        self.allowed_updates = list(dict.fromkeys([*_ALWAYS_READ, *self._handled]))

    async def accept(self, updates: list[Any]) -> None:
        """Returns once they are stored. Raises only `StoreUnavailable`."""
        # A move is stored as soon as it is read, so what came before it must be stored first.
        if move := next((n for n, update in enumerate(updates) if n and _is_move(update)), None):
            await self.accept(updates[:move])
            await self.accept(updates[move:])
            return
        try:
            await self._store(updates)
        except StoreUnavailable:
            raise
        except Conflict:  # read again, they are known as duplicates
            await self.accept(updates)
        except Exception as error:
            if len(updates) == 1:
                await replays.set_aside(self._inbox, updates[0], error)
                return
            for update in updates:
                await self.accept([update])

    async def _store(self, updates: list[Any]) -> None:
        batch = self._inbox.batch()
        answers: PressAnswers = {}
        for update in updates:
            if not await replays.put_off(update, batch):
                await self._read(update, batch, answers)
        refused = await batch.store()
        if refused:
            await self._inbox.tell_of_full(refused)
        for press_id, text in answers.items():
            self._channel.answer_press(press_id, text)

    async def _read(self, update: dict[str, Any], batch: Batch, answers: PressAnswers) -> None:
        kind = next((kind for kind in self.allowed_updates if kind in update), None)
        if (
            kind
            and (money_in(update[kind]) or not await self._take(kind, update[kind], batch, answers))
            and kind in self._handled
        ):
            await pass_to_handler(self._inbox, kind, update, batch)

    async def _take(self, kind: str, payload: Any, batch: Batch, answers: PressAnswers) -> bool:
        """Whether the bot deals with it itself."""
        match kind:
            case "message":
                return await self._messages.read(payload, batch)
            case "edited_message":
                return await self._messages.read_edit(payload, batch)
            case "callback_query":
                query = CallbackQuery.model_validate(payload)
                return await self._presses.read(query, batch, answers)
            case "stopped_message_generation":
                stopped = StoppedGeneration.model_validate(payload)
                batch.stop_turn(stopped.chat.as_chat(stopped.message_thread_id), stopped.draft_id)
                return True
        return False


def _is_move(update: Any) -> bool:
    match update:
        case {"message": {"migrate_to_chat_id": _} | {"migrate_from_chat_id": _}}:
            return True
    return False
