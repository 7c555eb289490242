"""Shows a turn while it is under way: typing, then drafts or edits. All of it is best effort."""

import asyncio
import math
import time
from collections import OrderedDict, deque
from typing import Literal

from proteus_bot.agent import ToolFinished, ToolStarted
from proteus_bot.agent.events import Progress
from proteus_bot.chat import Chat
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import LiveTurn, Part
from proteus_bot.messaging.entries import Origin
from proteus_bot.tasks import cancel
from proteus_bot.telegram.api import BotApi, TelegramError
from proteus_bot.telegram.rendering import Formatted, may_have_spoiler, render, split, utf16_length
from proteus_bot.texts import Texts

log = get_logger(__name__)

Streaming = Literal["drafts", "edits", "off"]

_FRAME_CHARS = 3800
_SPOILER_CHARS = 32_000  # how far back a frame looks for the start of a spoiler
_QUICK = 0.4  # a model or a tool that is this quick needs no sign of life
_TYPING_SECONDS = 4.5
_DRAFT_REFRESH_SECONDS = 20.0
_PRIVATE_INTERVAL = 1.05
_GROUP_INTERVAL = 3.2
_LONGEST_INTERVAL = 5.0
_LONGEST_CLOSE = 2.0
_CHATS_REMEMBERED = 4096
_FRAMES_PER_SECOND = 100  # for the whole process, so that in a crowd the answers come first


class Previews:
    """What previews share across turns."""

    def __init__(self, api: BotApi, streaming: Streaming, texts: Texts) -> None:
        self.api, self.texts, self._streaming = api, texts, streaming
        self.under_way = 0
        self._waiting_shown: deque[float] = deque(maxlen=_FRAMES_PER_SECOND)
        self._quiet_until: OrderedDict[int | str, float] = OrderedDict()
        self._without_drafts: OrderedDict[int | str, float] = OrderedDict()

    def mode(self, chat: Chat) -> Streaming:
        needs_edits = chat.is_group or chat.id in self._without_drafts
        return "edits" if self._streaming == "drafts" and needs_edits else self._streaming

    def interval(self, chat: Chat) -> float:
        in_crowd = min(self.under_way / _FRAMES_PER_SECOND, _LONGEST_INTERVAL)
        return max(_GROUP_INTERVAL if chat.is_group else _PRIVATE_INTERVAL, in_crowd)

    def hush(self, chat: Chat, seconds: float) -> None:
        _note(self._quiet_until, chat, time.monotonic() + max(seconds, self.quiet_for(chat)))

    def quiet_for(self, chat: Chat) -> float:
        return self._quiet_until.get(chat.id, 0) - time.monotonic()

    def may_show_waiting(self, chat: Chat) -> bool:
        shown, now = self._waiting_shown, time.monotonic()
        if self.quiet_for(chat) > 0 or (len(shown) == shown.maxlen and now - shown[0] < 1):
            return False
        shown.append(now)
        return True

    def give_up_drafts(self, chat: Chat) -> None:
        _note(self._without_drafts, chat, 0)


def _note(recent: OrderedDict[int | str, float], chat: Chat, value: float) -> None:
    recent[chat.id] = value
    recent.move_to_end(chat.id)
    if len(recent) > _CHATS_REMEMBERED:
        recent.popitem(last=False)


class TurnPreview:
    """One task shows the latest state, so a frame costs the same however long the answer is."""

    def __init__(self, shared: Previews, turn: LiveTurn) -> None:
        self._shared, self._turn, self._chat = shared, turn, turn.origin.chat
        self._running: dict[str, tuple[str, float]] = {}
        self._changed = asyncio.Event()
        self._shown = ""
        self._typing_until = 0.0
        self._shows_status = self._is_sending = self._is_closed = False
        self._timer = asyncio.get_running_loop().call_later(_QUICK, self._changed.set)
        self._task = asyncio.create_task(self._run())
        shared.under_way += 1

    def update(self, event: Progress) -> None:
        if isinstance(event, ToolStarted):
            self._running[event.id] = event.tool, time.monotonic()
            self._wake_in(_QUICK)
        elif isinstance(event, ToolFinished):
            self._running.pop(event.id, None)
            if self._shows_status:
                self._wake_in(_QUICK)
        elif self._shared.mode(self._chat) != "off":
            self._changed.set()

    async def close(self) -> None:
        self._shared.under_way -= 1
        self._is_closed = True
        self._timer.cancel()
        try:
            if self._is_sending:  # a draft that lands after the answer would linger for 30 s
                await asyncio.wait([self._task], timeout=_LONGEST_CLOSE)
        finally:
            await cancel(self._task)
            del self._task  # a cycle through it would keep the turn's history in memory

    def _wake_in(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._changed.set)

    async def _run(self) -> None:
        while not self._is_closed:
            await self._changed.wait()
            if (wait := self._shared.quiet_for(self._chat)) > 0:
                await asyncio.sleep(wait)
                continue  # a 429 may have lengthened it meanwhile
            self._changed.clear()
            if self._turn.is_held():
                await self._show()
            else:
                self._wake_in(_TYPING_SECONDS)

    async def _show(self) -> None:
        mode, now = self._shared.mode(self._chat), time.monotonic()
        slow = [tool for tool, since in self._running.values() if now - since > _QUICK / 2]
        soon = _QUICK if len(slow) < len(self._running) else math.inf
        frame = Formatted("") if mode == "off" else self._frame(slow, mode)
        self._shows_status = bool(slow)
        if mode == "drafts" and (frame.text or self._shown):  # an empty draft says "thinking"
            self._wake_in(min(soon, _DRAFT_REFRESH_SECONDS))
            await self._send(frame, mode)
        elif frame.text and frame.text != self._shown:
            self._wake_in(min(soon, _TYPING_SECONDS))
            await self._send(frame, mode)
        elif now < self._typing_until:
            self._wake_in(min(soon, self._typing_until - now))
        else:
            self._typing_until = now + _TYPING_SECONDS
            self._wake_in(min(soon, _TYPING_SECONDS))
            await self._call("sendChatAction", action="typing")

    def _frame(self, tools: list[str], mode: Streaming) -> Formatted:
        frame = _answer_so_far(self._turn.tail(_SPOILER_CHARS))
        status = self._shared.texts.running_tool
        ending = "".join(f"\n\n{status.format(tool=t)}" for t in list(dict.fromkeys(tools))[:3])
        if mode == "edits" and frame.text:
            ending = ending or " …"
        return _last(split(Formatted(frame.text + ending, frame.entities))) if ending else frame

    async def _send(self, frame: Formatted, mode: Streaming) -> None:
        chat, turn = self._chat, self._turn
        content = {"text": frame.text, "entities": frame.entities or None}
        self._shared.hush(chat, self._shared.interval(chat))
        self._shown, self._is_sending = frame.text, True
        if mode == "drafts":
            await self._call("sendMessageDraft", draft_id=turn.number, can_stop=True, **content)
        else:
            payload = {**content, **reply_to(turn.origin)}
            await turn.post(Part(chat, payload, key=turn.key, is_preview=True))
        self._is_sending = False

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
            elif error.code == 403:
                self._is_closed = True
            elif "draft_id" in params and (error.code == 404 or error.says("draft")):
                self._shared.give_up_drafts(chat)
                self._changed.set()


def _answer_so_far(tail: str) -> Formatted:
    may_hide = may_have_spoiler(tail)
    if len(tail) >= (_SPOILER_CHARS if may_hide else _FRAME_CHARS):
        end = f"…{tail[-_FRAME_CHARS:]}"  # Markdown that has lost its beginning would be misread
        cover = {"type": "spoiler", "offset": 0, "length": utf16_length(end)}
        return _last(split(Formatted(end, [cover] if may_hide else [])))
    frame = _last(render(tail, is_partial=True))
    # A draft has no way to turn link previews off.
    return Formatted(frame.text, [entity for entity in frame.entities if "url" not in entity])


def _last(messages: list[Formatted]) -> Formatted:
    return messages[-1] if messages else Formatted("")


def reply_to(origin: Origin | None) -> dict[str, object]:
    """In a group, an answer points at its question."""
    if origin and origin.chat.is_group and origin.message_id:
        return {"reply_to": (origin.chat.id, origin.message_id)}
    return {}
