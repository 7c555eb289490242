"""Chat with the bot from any program. It knows no web framework: JSON-like dicts in and out."""

import asyncio
import contextlib
import hashlib
import secrets
import time
from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from typing import Literal

from pydantic_core import from_json

from proteus_bot.chat import Chat, User
from proteus_bot.messaging.cards import MAX_REASON, Press
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import ControlAction, Incoming, Invocation, Origin, Receipt
from proteus_bot.messaging.headers import escape_headers, unescape_headers
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.store import Conflict, Put, SessionStore, Signal, StoreUnavailable, Writes
from proteus_bot.web.channel import (
    BEGUN,
    KEPT_SECONDS,
    MESSAGES,
    UNSETTLED,
    Json,
    messages_topic,
    outliving,
    receipt_key,
)

CallerKind = Literal["http", "terminal"]

MAX_SESSION_ID = 200
_RECHECK_SECONDS = 2.0
_LONGEST_WAIT = 900.0
_SPENT = "This approval is already decided, withdrawn or expired."
_STATUSES = {
    "limit": 429,
    "input": 413,
    "model": 502,
    "internal": 500,
    "forbidden": 403,
    "closed": 409,
    "outdated": 409,
    "gone": 410,
}
_REFUSALS = {
    "forbidden": "This call must be decided by its approvers, in Telegram.",
    "closed": _SPENT,
    "outdated": "An approver has changed this call, so it must be decided in Telegram.",
    "gone": "This request has been handled, and its answer is past the retention.",
}


class ChatError(Exception):
    """`status` is the HTTP status that fits. The message names the cause."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ChatHandler:
    """A caller's way to the bot. A turn is stored first, so it finishes even if they go."""

    def __init__(self, inbox: Inbox, store: SessionStore, channel: CallerKind) -> None:
        self._inbox, self._store, self._channel = inbox, store, channel
        self._listeners: dict[str, list[asyncio.Queue[Json]]] = {}
        store.on_signal(self._receive)

    async def send(self, session_id: str, message: str, *, request_id: str | None = None) -> Json:
        """A repeat with the same `request_id` gets the first one's outcome, and no second turn."""
        return await _outcome(self._ask(session_id, message, request_id, streams=False))

    def stream(
        self, session_id: str, message: str, *, request_id: str | None = None
    ) -> AsyncGenerator[Json, None]:
        """Events as they happen. The last has the type `done`, and is what `send` returns."""
        return self._ask(session_id, message, request_id, streams=True)

    async def decide(self, approval_id: str, approve: bool, reason: str = "") -> Json:
        """A denial's `reason` goes to the model and the audit."""
        return await _outcome(self._decide(approval_id, approve, reason, streams=False))

    def stream_decision(
        self, approval_id: str, approve: bool, reason: str = ""
    ) -> AsyncGenerator[Json, None]:
        return self._decide(approval_id, approve, reason, streams=True)

    async def control(self, session_id: str, action: ControlAction) -> Json:
        """What `/new`, `/stop` and `/forget` do in Telegram."""
        origin = self._origin(session_id, Receipt(secrets.token_hex(16)))
        batch = self._inbox.batch()
        await batch.control(origin, action)
        return await _outcome(self._exchange(origin, batch))

    async def messages(self, session_id: str, after: str = "") -> list[Json]:
        """Up to 100 of the bot's messages of the past week, from just after the id `after`."""
        data = ChatData(self._store, self._origin(session_id).chat)
        records = await data.page(MESSAGES, MESSAGES + after, 100)
        return [from_json(value) for _, value in records]

    def unasked(self, session_id: str) -> contextlib.AbstractContextManager[asyncio.Queue[Json]]:
        """A queue of the messages that answer no request, such as reminders and tools' own."""
        return self._listening(messages_topic(self._origin(session_id).chat))

    async def _ask(
        self, session_id: str, message: str, request_id: str | None, *, streams: bool
    ) -> AsyncGenerator[Json, None]:
        if not message.strip():
            raise ChatError(400, "message is empty.")
        name = hashlib.sha256(repr((session_id, request_id)).encode()).hexdigest()
        receipt = Receipt(name if request_id else secrets.token_hex(16), streams)
        origin = self._origin(session_id, receipt)
        entry = Incoming(
            origin,
            escape_headers(message.encode(errors="replace").decode()),
            self._store.clock.now(),
        )
        batch, taken = self._inbox.batch(), None
        name, _, argument = entry.text.strip().partition(" ")
        if name.startswith("/") and self._inbox.is_for_flows(name[1:]):
            batch.post(
                Invocation(origin, f"command:{name[1:]}", unescape_headers(argument.strip()))
            )
        else:
            batch.post(entry)
        if request_id:
            data = ChatData(self._store, origin.chat)
            taken = data.put(receipt_key(receipt.id), UNSETTLED, KEPT_SECONDS, expect=None)
            batch.add(taken)
            batch.add(data.put(outliving(receipt_key(receipt.id)), None, expect=None))
        async with contextlib.aclosing(self._exchange(origin, batch, taken)) as events:
            async for event in events:
                yield event

    async def _decide(
        self, approval_id: str, approve: bool, reason: str, *, streams: bool
    ) -> AsyncGenerator[Json, None]:
        reason = reason.strip().encode(errors="replace").decode()
        if len(reason) > MAX_REASON or (reason and approve is True):
            raise ChatError(400, f"reason is for a denial, and has up to {MAX_REASON} characters.")
        approval = await self._inbox.approval(approval_id)
        if approval == "spent":
            raise ChatError(409, _SPENT)
        if approval is None or approval.chat.channel != self._channel:
            raise ChatError(404, "There is no approval with this id.")
        origin = Origin(
            approval.asker, approval.chat, receipt=Receipt(secrets.token_hex(16), streams)
        )
        batch = self._inbox.batch()
        press = Press(origin, "approved" if approve is True else "denied", text=reason)
        batch.press(approval_id, press)
        async with contextlib.aclosing(self._exchange(origin, batch)) as events:
            async for event in events:
                yield event

    async def _exchange(
        self, origin: Origin, batch: Batch, taken: Put | None = None
    ) -> AsyncGenerator[Json, None]:
        assert origin.receipt
        key = receipt_key(origin.receipt.id)
        with self._listening(key) as queue:
            try:
                await self._hand_in(batch, taken)
            except Conflict:  # a repeat
                await self._recheck(origin.chat, key)
            event: Json = {"type": BEGUN}
            shown = 0
            while event["type"] != "done":
                event = await self._next_event(queue, origin.chat, key)
                if event["type"] == BEGUN:
                    if not shown:
                        continue
                    event = {"type": "retract", "length": shown}
                shown += len(event["text"]) if event["type"] == "text" else -event.get("length", 0)
                yield event

    async def _hand_in(self, batch: Batch, taken: Put | None) -> None:
        if await batch.store():
            if taken:  # a refusal does not use up the request's id
                await self._store.write(Writes.of(replace(taken, value=None, expect=UNSETTLED)))
            raise ChatError(429, "Too many requests of this session are waiting.")

    async def _next_event(self, queue: asyncio.Queue[Json], chat: Chat, key: str) -> Json:
        deadline = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < deadline:
            try:
                async with asyncio.timeout(_RECHECK_SECONDS):
                    event = await queue.get()
            except TimeoutError:
                await self._recheck(chat, key)
                continue
            if cause := event.get("cause"):
                raise ChatError(_STATUSES[cause], event.get("error") or _REFUSALS[cause])
            return event
        raise ChatError(504, "The turn is still under way. Its answer will be among the messages.")

    async def _recheck(self, chat: Chat, key: str) -> None:
        """Signals can be lost, but the outcome is also a record."""
        with contextlib.suppress(StoreUnavailable):
            data = ChatData(self._store, chat)
            if record := await data.get(key) or await data.get(outliving(key)):
                self._receive(Signal(key, record))

    def _origin(self, session_id: str, receipt: Receipt | None = None) -> Origin:
        if not (0 < len(session_id) <= MAX_SESSION_ID and session_id.isprintable()):
            raise ChatError(400, f"session_id must be 1 to {MAX_SESSION_ID} printable characters.")
        user = User(f"{self._channel}:{session_id}", is_owner=self._channel == "terminal")
        chat = Chat(session_id, channel=self._channel)
        return Origin(user, chat, time.time_ns() // 1000, receipt)

    @contextlib.contextmanager
    def _listening(self, topic: str) -> Iterator[asyncio.Queue[Json]]:
        queue: asyncio.Queue[Json] = asyncio.Queue()
        self._listeners.setdefault(topic, []).append(queue)
        try:
            yield queue
        finally:
            self._listeners[topic].remove(queue)
            if not self._listeners[topic]:
                del self._listeners[topic]

    def _receive(self, signal: Signal) -> None:
        for queue in self._listeners.get(signal.topic, ()):
            for event in from_json(signal.body):
                queue.put_nowait(event)


async def _outcome(events: AsyncGenerator[Json, None]) -> Json:
    *_, done = [event async for event in events]
    return {name: value for name, value in done.items() if name not in ("type", "id")}
