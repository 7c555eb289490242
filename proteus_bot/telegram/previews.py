"""Shows a turn while it is under way: typing, then drafts or edits. All of it is best effort."""

import asyncio
import logging
import time
from collections import OrderedDict
from typing import Literal

from proteus_bot.agent import Chat, ToolFinished, ToolStarted
from proteus_bot.agent.concurrency import cancel
from proteus_bot.agent.events import Progress
from proteus_bot.runtime.channel import LiveTurn, Part
from proteus_bot.runtime.inbox import Origin
from proteus_bot.telegram.api import BotApi, TelegramError
from proteus_bot.texts import Texts

log = logging.getLogger(__name__)

Streaming = Literal["drafts", "edits", "off"]

_FRAME_CHARS = 3800
_QUICK = 0.4  # a model or a tool that is this quick needs no sign of life
_TYPING_SECONDS = 4.5
_DRAFT_REFRESH_SECONDS = 20.0
_PRIVATE_INTERVAL = 1.05
_GROUP_INTERVAL = 3.2
_LONGEST_CLOSE = 2.0
_CHATS_REMEMBERED = 4096


class Previews:
    """What previews share across turns."""

    def __init__(self, api: BotApi, streaming: Streaming, texts: Texts) -> None:
        self.api, self.texts, self._streaming = api, texts, streaming
        self._quiet_until: OrderedDict[int | str, float] = OrderedDict()
        self._without_drafts: OrderedDict[int | str, float] = OrderedDict()

    def mode(self, chat: Chat) -> Streaming:
        needs_edits = chat.is_group or chat.id in self._without_drafts
        return "edits" if self._streaming == "drafts" and needs_edits else self._streaming

    def hush(self, chat: Chat, seconds: float) -> None:
        _note(self._quiet_until, chat, time.monotonic() + max(seconds, self.quiet_for(chat)))

    def quiet_for(self, chat: Chat) -> float:
        return self._quiet_until.get(chat.id, 0) - time.monotonic()

    def give_up_drafts(self, chat: Chat) -> None:
        _note(self._without_drafts, chat, 0)


def _note(recent: OrderedDict[int | str, float], chat: Chat, value: float) -> None:
    recent[chat.id] = value
    recent.move_to_end(chat.id)
    if len(recent) > _CHATS_REMEMBERED:
        recent.popitem(last=False)


class TurnPreview:
    def __init__(self, shared: Previews, turn: LiveTurn) -> None:
        self._shared, self._turn, self._chat = shared, turn, turn.origin.chat
        self._running: dict[str, tuple[str, float]] = {}
        self._changed = asyncio.Event()
        self._shown = ""
        self._is_sending = self._is_closed = False
        self._timer = asyncio.get_running_loop().call_later(_QUICK, self._changed.set)
        self._task = asyncio.create_task(self._run())

    def update(self, event: Progress) -> None:
        if isinstance(event, ToolStarted):
            self._running[event.id] = event.tool, time.monotonic()
            self._wake_in(_QUICK)
        elif isinstance(event, ToolFinished):
            self._running.pop(event.id, None)
        elif self._shared.mode(self._chat) != "off":
            self._changed.set()

    async def close(self) -> None:
        self._is_closed = True
        self._timer.cancel()
        try:
            if self._is_sending:  # a draft that lands after the answer would linger for 30 s
                await asyncio.wait([self._task], timeout=_LONGEST_CLOSE)
        finally:
            await cancel(self._task)

    def _wake_in(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._changed.set)

    async def _run(self) -> None:
        while not self._is_closed:
            await self._changed.wait()
            if (wait := self._shared.quiet_for(self._chat)) > 0:
                await asyncio.sleep(wait)
            self._changed.clear()
            self._is_sending = True
            await self._show(self._frame() if self._turn.is_held() else None)
            self._is_sending = False

    def _frame(self) -> str:
        if self._shared.mode(self._chat) == "off":
            return ""
        slow = time.monotonic() - _QUICK / 2
        tools = dict.fromkeys(tool for tool, since in self._running.values() if since < slow)
        status = [self._shared.texts.running_tool.format(tool=tool) for tool in list(tools)[:3]]
        return "\n\n".join(filter(None, [self._turn.tail(_FRAME_CHARS).strip(), *status]))

    async def _show(self, text: str | None) -> None:
        shared, chat = self._shared, self._chat
        is_draft = bool(text) and shared.mode(chat) == "drafts"
        self._wake_in(_DRAFT_REFRESH_SECONDS if is_draft else _TYPING_SECONDS)
        if text is None:
            return
        if is_draft:
            shared.hush(chat, _PRIVATE_INTERVAL)
            await self._call(
                "sendMessageDraft", draft_id=self._turn.number, text=text, can_stop=True
            )
        elif text and text != self._shown:
            shared.hush(chat, _GROUP_INTERVAL if chat.is_group else _PRIVATE_INTERVAL)
            self._shown = text
            payload = {"text": f"{text} …", **reply_to(self._turn.origin)}
            await self._turn.post(Part(chat, payload, key=self._turn.key, is_preview=True))
        else:
            self._is_sending = False  # typing is not worth delaying the answer for
            await self._call("sendChatAction", action="typing")

    async def _call(self, method: str, **params: object) -> None:
        chat = self._chat
        try:
            await self._shared.api.call(
                method, chat_id=chat.id, message_thread_id=chat.topic, **params
            )
        except TelegramError as error:
            log.debug("%s failed: %s", method, error)
            if error.retry_after:
                self._shared.hush(chat, error.retry_after)
            elif "draft_id" in params and (error.code == 404 or error.says("draft")):
                self._shared.give_up_drafts(chat)
                self._changed.set()


def reply_to(origin: Origin | None) -> dict[str, object]:
    """In a group, an answer points at its question."""
    if origin and origin.chat.is_group and origin.message_id:
        return {"reply_to": (origin.chat.id, origin.message_id)}
    return {}
