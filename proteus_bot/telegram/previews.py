"""Shows a turn under way: as a draft, or as typing and edits. All of it is best effort."""

import asyncio
import math
import re
import time
from collections import deque
from typing import Literal

from cachetools import FIFOCache

from proteus_bot.agent import ToolFinished, ToolStarted
from proteus_bot.agent.events import Progress
from proteus_bot.chat import Chat, has_group_limits
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import LiveTurn, Part
from proteus_bot.messaging.entries import Origin
from proteus_bot.tasks import cancel
from proteus_bot.telegram.api import BotApi, TelegramError
from proteus_bot.telegram.rendering import Formatted, may_have_spoiler, render, split, utf16_length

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
_DOT_IN_A_HOST = re.compile(r"(?<=\S)\.(?=[^\W\d_]{2}|\d{1,3}\.\d{1,3}\.\d)")


class Previews:
    """What previews share across turns."""

    def __init__(self, api: BotApi, streaming: Streaming) -> None:
        self.api, self._streaming = api, streaming
        self.under_way = 0
        self._waiting_shown: deque[float] = deque(maxlen=_FRAMES_PER_SECOND)
        self._quiet_until: FIFOCache[int | str, float] = FIFOCache(_CHATS_REMEMBERED)
        self._without_drafts: FIFOCache[int | str, bool] = FIFOCache(_CHATS_REMEMBERED)

    def mode(self, chat: Chat) -> Streaming:
        needs_edits = has_group_limits(chat) or chat.id in self._without_drafts
        return "edits" if self._streaming == "drafts" and needs_edits else self._streaming

    def interval(self, chat: Chat) -> float:
        in_crowd = min(self.under_way / _FRAMES_PER_SECOND, _LONGEST_INTERVAL)
        return max(_GROUP_INTERVAL if has_group_limits(chat) else _PRIVATE_INTERVAL, in_crowd)

    def hush(self, chat: Chat, seconds: float) -> None:
        self._quiet_until[chat.id] = time.monotonic() + max(seconds, self.quiet_for(chat))

    def quiet_for(self, chat: Chat) -> float:
        return self._quiet_until.get(chat.id, 0) - time.monotonic()

    def may_show_waiting(self, chat: Chat) -> bool:
        shown, now = self._waiting_shown, time.monotonic()
        if not _has_typing(chat):
            return False
        if self.quiet_for(chat) > 0 or (len(shown) == shown.maxlen and now - shown[0] < 1):
            return False
        shown.append(now)
        return True

    def give_up_drafts(self, chat: Chat) -> None:
        self._without_drafts[chat.id] = True


def _has_typing(chat: Chat) -> bool:
    return chat.subscriber is None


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
            await self._show_thinking(mode)

    async def _show_thinking(self, mode: Streaming) -> None:
        """An empty draft has a Stop button, unlike typing. The first words need not wait for it."""
        may_linger = self._turn.is_retry  # only a message takes a draft away
        if mode == "drafts" and not may_linger and await self._draft(Formatted("")):
            return
        is_barred = self._is_closed or self._shared.quiet_for(self._chat) > 0
        if _has_typing(self._chat) and not is_barred:
            await self._call("sendChatAction", action="typing")

    def _frame(self, tools: list[str], mode: Streaming) -> Formatted:
        frame = _answer_so_far(self._turn.tail(_SPOILER_CHARS))
        statuses = list(dict.fromkeys(map(self._turn.status_of, tools)))
        ending = "".join(f"\n\n{status}" for status in statuses[:3])
        if mode == "edits" and frame.text:
            ending = ending or " …"
        return _last(split(Formatted(frame.text + ending, frame.entities))) if ending else frame

    async def _send(self, frame: Formatted, mode: Streaming) -> None:
        chat, turn = self._chat, self._turn
        self._shared.hush(chat, self._shared.interval(chat))
        self._shown = frame.text
        if mode == "drafts":
            await self._draft(frame)
            return
        payload = {"text": frame.text, "entities": frame.entities or None, **reply_to(turn.origin)}
        self._is_sending = True
        await turn.post(Part(chat, payload, key=turn.key, is_preview=True))
        self._is_sending = False

    async def _draft(self, frame: Formatted) -> bool:
        # A draft cannot turn link previews off. With a look-alike dot, an address is none.
        text = _DOT_IN_A_HOST.sub("\N{ONE DOT LEADER}", frame.text)
        content = {"text": text, "entities": frame.entities or None, "can_stop": True}
        self._is_sending = True
        is_shown = await self._call("sendMessageDraft", draft_id=self._turn.number, **content)
        self._is_sending = False
        return is_shown

    async def _call(self, method: str, **params: object) -> bool:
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
            return False
        return True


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
