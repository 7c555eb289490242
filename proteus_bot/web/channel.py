"""The channel for callers who wait for an answer: HTTP clients and the terminal.

The caller may be on another replica than the turn. So an outcome is kept as a record, which is
sure, and is also signalled, which is quick. Streamed text is only signalled.
"""

import asyncio
import base64
import contextlib
from dataclasses import asdict
from typing import Any

from pydantic_core import to_json

from proteus_bot.agent import TextDelta, TextRetracted, ToolFinished, ToolStarted
from proteus_bot.agent.events import Progress
from proteus_bot.chat import Button, Chat
from proteus_bot.messaging.cards import Card, Press, PressOutcome
from proteus_bot.messaging.channel import Channel, LiveTurn, Part, Preview, Reply
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.messaging.entries import Receipt
from proteus_bot.sessions.records import DAY, key_by_time
from proteus_bot.store import Put, SessionStore, Signal, StoreUnavailable, Writes

Json = dict[str, Any]

MESSAGES = "message/"
BEGUN = "begun"
"""Heads a turn's events. It comes a second time if the turn is taken over after a crash."""
KEPT_SECONDS = 7 * DAY
UNSETTLED = b"[]"
"""An outcome's record with no events yet, which marks its request as taken."""
_PAST_RETENTION = to_json([{"type": "done", "status": "error", "cause": "gone"}])
_RECEIPTS = "receipt/"
_EVENT_TYPES = {
    TextDelta: "text",
    TextRetracted: "retract",
    ToolStarted: "tool_started",
    ToolFinished: "tool_finished",
}


def receipt_key(receipt_id: str) -> str:
    """Both the record of the outcome, and the topic of the events."""
    return _RECEIPTS + receipt_id


def outliving(key: str) -> str:
    """The record, with no text, that keeps a request's id once the retention has its outcome."""
    return f"{key}/done"


def messages_topic(chat: Chat) -> str:
    return MESSAGES + chat.key


class CallerChannel(Channel, ChatKeeper):
    """Keeps each reply for its caller to collect, and signals it to one who is waiting."""

    needs_access_check = False  # whoever reaches it has the API token, or runs the process

    def __init__(self, store: SessionStore, retention: float | None) -> None:
        self._store, self._kept_seconds = store, min(retention or KEPT_SECONDS, KEPT_SECONDS)

    def prepare(self, chat: Chat, outgoing: Reply | Card) -> list[Part]:
        if isinstance(outgoing, Card):  # the turn's own reply lists what is pending
            return []
        receipt = outgoing.to.receipt if outgoing.to else None
        if not (receipt or outgoing.text or outgoing.pending or outgoing.file):
            return []
        message = {"id": key_by_time(self._store.clock.now()), **_body(outgoing)}
        return [Part(chat, {"message": message, "receipt": receipt.id if receipt else None})]

    async def deliver(self, part: Part, replaces: str | None, failures: int) -> str:
        message, receipt = part.payload["message"], part.payload["receipt"]
        kept = ChatData(self._store, part.chat).put(
            MESSAGES + message["id"], to_json(message), self._kept_seconds
        )
        if receipt:
            await self._settle(part.chat, receipt, message, kept)
        else:
            signal = Signal(messages_topic(part.chat), to_json([message]))
            await self._store.write(Writes(puts=[kept], signals=[signal]))
        return str(message["id"])

    async def acknowledge(self, press: Press, outcome: PressOutcome) -> None:
        if press.origin.receipt and outcome != "accepted":
            refusal = {"status": "error", "cause": outcome}
            await self._settle(press.origin.chat, press.origin.receipt.id, refusal)

    def preview(self, turn: LiveTurn) -> Preview:
        return _Relay(self._store, turn.receipt)

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """A request that is still unsettled came after the `/forget`, and must not run twice."""
        data = ChatData(self._store, chat)
        later = [key async for key, value in data.scan(_RECEIPTS) if value == UNSETTLED]
        return Writes.of(*(data.put(key, UNSETTLED, KEPT_SECONDS) for key in later))

    async def _settle(self, chat: Chat, receipt_id: str, outcome: Json, *puts: Put) -> None:
        key, events = receipt_key(receipt_id), to_json([{"type": "done", **outcome}])
        data = ChatData(self._store, chat)
        records = [data.put(key, events, self._kept_seconds), *puts]
        if self._kept_seconds < KEPT_SECONDS:
            records.append(data.put(outliving(key), _PAST_RETENTION, KEPT_SECONDS))
        await self._store.write(Writes(puts=records, signals=[Signal(key, events)]))


def _body(reply: Reply) -> Json:
    if reply.failure:
        return {"status": "error", "cause": reply.failure, "error": reply.text}
    body: Json = {"status": "pending" if reply.pending else "reply", "text": reply.text}
    if reply.stop_reason not in (None, "done"):
        body["stop_reason"] = reply.stop_reason
    if reply.pending:
        body["approvals"] = [
            {"id": a.id, "tool": a.call.tool, "arguments": a.call.arguments}
            | ({"summary": a.call.summary} if a.call.summary else {})
            | ({"is_repeat": True} if a.call.is_repeat else {})
            for a in reply.pending
        ]
    if reply.asks and reply.asks.state == "asking":
        body |= {"status": "question", "choices": _choices_of(reply)}
    if reply.file:
        body["file"] = {
            "name": reply.file.name,
            "base64": base64.b64encode(reply.file.data).decode(),
        }
    return body


def _choices_of(question: Reply) -> list[str]:
    return [button.label for button in question.buttons if isinstance(button, Button)]


class _Relay:
    """Signals a turn's events in order. Those that come during a write go out together."""

    def __init__(self, store: SessionStore, receipt: Receipt | None) -> None:
        self._store = store
        self._topic = receipt_key(receipt.id) if receipt and receipt.streams else ""
        self._events: list[Json] = [{"type": BEGUN}]
        self._task: asyncio.Task[None] | None = None

    def update(self, event: Progress) -> None:
        if self._topic:
            fields = asdict(event)
            fields.pop("result", None)  # a tool's result is for the model, not for the caller
            self._events.append({"type": _EVENT_TYPES[type(event)], **fields})
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._flush())

    async def close(self) -> None:
        if self._task:
            await self._task

    async def _flush(self) -> None:
        while self._events:
            events, self._events = self._events, []
            with contextlib.suppress(StoreUnavailable):
                await self._store.write(Writes(signals=[Signal(self._topic, to_json(events))]))
