"""What the page shows and what it can do: three chats on the simulator, and the turns so far."""

import itertools
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict

from proteus_bot.testing.playground.people import BOT_USERNAME, MEMBER, OWNER
from proteus_bot.testing.telegram import Chat, ChatMessage, TelegramSimulator, User
from proteus_bot.testing.telegram.records import Json
from proteus_bot.testing.telegram.waiting import Signal

_SHOWN = 200
_TYPING_SECONDS = 5
_PRESS_SECONDS = 5
_EXCERPT_CHARS = 120


class Scene:
    def __init__(self, app: str) -> None:
        self.changed = Signal()
        # Any page in the browser can reach the simulator's port, but it cannot guess this token.
        self.telegram = TelegramSimulator(
            token=f"7000000001:{secrets.token_urlsafe(24)}",
            username=BOT_USERNAME,
            privacy_mode=False,
            on_change=self._on_change,
        )
        self.telegram.define("reportTurn", self._add_turn)
        self.people: dict[int, User] = {OWNER.id: OWNER, MEMBER.id: MEMBER}
        chats = [*map(self.telegram.private, (OWNER, MEMBER)), self.telegram.group(admins=[OWNER])]
        self.chats: dict[int, Chat] = {chat.id: chat for chat in chats}
        self._status: Json = {"app": app, "phase": "loading", "error": None, "about": None}
        self._turns: deque[Json] = deque(maxlen=_SHOWN)
        self._turn_numbers = itertools.count(1)
        self._typing: dict[int, tuple[float, int]] = {}

    def set_status(self, **status: object) -> None:
        self._status |= status
        self.changed.notify()

    async def press(self, chat: Chat, user: User, message_id: int, data: str) -> str:
        """Returns what the presser alone is told."""
        press = chat.press_data(data, message=find_message(chat, message_id), user=user)
        with suppress(TimeoutError):
            return await press.answer(_PRESS_SECONDS)
        return "The bot has not answered the press."

    def stop(self, chat: Chat, user: User) -> None:
        if chat.draft:
            chat.stop_draft()
        else:
            chat.send("/stop", user=user)

    def view(self) -> Json:
        return {
            **self._status,
            "bot": BOT_USERNAME,
            "people": [{"id": user.id, "name": user.name} for user in self.people.values()],
            "commands": self.telegram.commands,
            "chats": [self._chat_view(chat) for chat in self.chats.values()],
            "turns": list(self._turns),
        }

    def _chat_view(self, chat: Chat) -> Json:
        until, messages_then = self._typing.get(chat.id, (0, 0))
        return {
            "id": chat.id,
            "title": chat.title,
            "role": "group" if chat.id < 0 else "owner" if chat.id == OWNER.id else "member",
            "messages": [_message_view(m) for m in chat.transcript[-_SHOWN:] if not m.deleted],
            "draft": (draft := chat.draft) and asdict(draft),
            "is_typing": time.monotonic() < until and len(chat.messages) == messages_then,
        }

    def _on_change(self, chat: Chat) -> None:
        if chat.actions:
            self._typing[chat.id] = time.monotonic() + _TYPING_SECONDS, len(chat.messages)
        # The simulator keeps these for tests to read. Here they would only pile up.
        for kept in (chat.actions, chat.drafts, self.telegram.calls):
            kept.clear()
        self.changed.notify()

    def _add_turn(self, params: Json) -> bool:
        self._turns.append(params["turn"] | {"id": next(self._turn_numbers)})
        self.changed.notify()
        return True


def find_message(chat: Chat, message_id: int) -> ChatMessage:
    return {message.id: message for message in chat.transcript}[message_id]


def _message_view(message: ChatMessage) -> Json:
    file, quoted = message.file, message.reply_to
    return {
        "id": message.id,
        "sender": message.sender.name,
        "is_bot": message.sender.is_bot,
        "date": message.fields["date"],
        "text": message.text,
        "entities": message.entities,
        "keyboard": message.keyboard,
        "file": file and {"kind": file.kind, "name": file.name or file.kind, "size": file.size},
        "quote": quoted and {"sender": quoted.sender.name, "text": quoted.text[:_EXCERPT_CHARS]},
    }
