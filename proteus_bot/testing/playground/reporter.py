"""Tells the page's process what the bot does. It runs in the bot's own.

Calls, cards and flows are read from what the store has committed, since they also change outside
any turn: at an edit of a card, in a flow's step, in a goal's task.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from proteus_bot import logs
from proteus_bot.agent import Context
from proteus_bot.agent.state import CallState
from proteus_bot.chat import rule_behind
from proteus_bot.errors import ConfigError
from proteus_bot.features.flows.held import STATE
from proteus_bot.features.flows.journal import Entry, entries_in
from proteus_bot.llm import Message, Provider, Request
from proteus_bot.llm.watched import Watched
from proteus_bot.messaging import cards, flows, outbox
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.observer import Observer
from proteus_bot.redaction import redact
from proteus_bot.runs import audit
from proteus_bot.runs.hooks import TurnReport
from proteus_bot.sessions import set_aside
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Commit, Lease, SessionStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.telegram.api import BotApi
from proteus_bot.testing.telegram.records import Json

log = logs.get_logger(__name__)

_SHOWN_STEPS = 30
_EXCERPT_CHARS = 200
_RECHECKED_CALLS = 100
_FLUSH_SECONDS = 2
_STEP_ENDINGS = {"error": "failed", "unknown": "unknown"}
_SET_ASIDE: Codec[set_aside.SetAside] = Codec(set_aside.SetAside)


class Reporter(Observer):
    """Reports go out in order, and hold up none of the bot's work."""

    def __init__(self, api: BotApi) -> None:
        self._api = api
        self._reports: asyncio.Queue[tuple[str, Json]] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            method, params = await self._reports.get()
            try:
                await self._api.call(method, report=params)  # nested, or a None would be left out
            except Exception as error:
                log.warning("The panel has missed a report: %s", error)
            self._reports.task_done()

    async def flush(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._reports.join(), _FLUSH_SECONDS)

    async def catch_up(self, store: SessionStore) -> None:
        """The process before this one may have ended between a commit and its report."""
        newest = []
        async for entry in audit.read_audit(store):
            newest.append(entry)
            if len(newest) == _RECHECKED_CALLS:
                break
        self._tell("reportCalls", calls=newest)

    def store_at(self, path: Path) -> SessionStore:
        return _WatchedStore(path, self._committed)

    async def turn_began(self, ctx: Context, text: str) -> None:
        self._tell("reportStart", asked=text[:_EXCERPT_CHARS], **_who(ctx))

    async def turn_ended(self, ctx: Context, report: TurnReport) -> None:
        figures = {name: getattr(report, name) for name in ("usage", "seconds", "model", "cost")}
        said = report.text[:_EXCERPT_CHARS]
        self._tell("reportTurn", status=report.stop_reason, said=said, **figures, **_who(ctx))

    async def failed(self, ctx: Context, error: BaseException) -> None:
        self._tell("reportError", error=described(error), **_who(ctx))

    def model(self, provider: Provider) -> Provider:
        return Watched(provider, lambda r: self._tell("reportPrompt", prompt=_prompt(r)))

    def call_moved(self, context: Context, call: CallState) -> None:
        self._tell("reportCall", call=audit.entry_for(context, call, at=0))

    def flow_ended(self, start: flows.Start, how: str, journal: Sequence[Entry]) -> None:
        self._tell(
            "reportFlow", name=start.name, ending=how, **_steps(journal), **_who(start.origin)
        )

    async def _committed(self, store: SessionStore, session: str, commit: Commit) -> None:
        lane, _, name = session.partition(":")
        if lane == flows.LANE and (contents := await store.peek(session)).state:
            start, steps = STATE.decode(contents.state).start, _steps(entries_in(contents.history))
            self._tell(
                "reportFlow", session=session, name=start.name, **steps, **_who(start.origin)
            )
        elif lane == cards.LANE:
            approval = await cards.find_approval(store, name)
            card = _card(approval) if isinstance(approval, cards.Approval) else None
            self._tell("reportCard", id=name, card=card)
        elif lane == outbox.LANE:
            for put in commit.puts:
                if put.scope == set_aside.SCOPE and put.value:
                    why = _SET_ASIDE.decode(put.value).reason
                    self._tell("reportError", session=session, error=why, user=None, chat=None)
        for entry in audit.entries_in(commit):
            self._tell("reportCall", session=session, call=entry)

    def _tell(self, method: str, **params: Any) -> None:
        where = {"session": logs.session_id.get(), "run": logs.run_id.get()}
        self._reports.put_nowait((method, to_jsonable_python(where | params, fallback=repr)))


class _WatchedStore(SQLiteStore):
    def __init__(
        self, path: Path, listen: Callable[[SessionStore, str, Commit], Awaitable[None]]
    ) -> None:
        super().__init__(path)
        self._listen = listen

    async def commit(self, lease: Lease, number: int, commit: Commit) -> None:
        await super().commit(lease, number, commit)
        await self._listen(self, lease.session, commit)


def described(error: BaseException) -> str:
    kind = "" if isinstance(error, ConfigError) else f"{type(error).__name__}: "
    return redact(f"{kind}{error}")


def _who(at: Context | Origin) -> Json:
    chat = {"id": at.chat.id, "topic": at.chat.topic}
    return {"user": rule_behind(at.user) or at.user.name or str(at.user.id), "chat": chat}


def _card(approval: cards.Approval) -> Json:
    return {
        "call": approval.call.id,
        "approvers": asdict(approval.call.approvers),
        "asker": approval.asker.id,
        "places": [{"id": place.id, "topic": place.topic} for place in approval.places],
    }


def _steps(journal: Sequence[Entry]) -> Json:
    steps = [entry for entry in journal if entry.kind != "data"]
    shown = [_step(entry) for entry in steps[-_SHOWN_STEPS:]]
    return {"steps": shown, "steps_left_out": len(steps) - len(shown)}


def _step(entry: Entry) -> Json:
    """`status` is None for the one that is open."""
    ending = entry.ending
    status = ending and _STEP_ENDINGS.get(ending.outcome, "done")
    return {
        "kind": entry.kind,
        "name": entry.name[:_EXCERPT_CHARS],
        "status": "done" if entry.kind == "send" else status,
        "answer": ending and ending.shown[:_EXCERPT_CHARS],
    }


def _prompt(request: Request) -> Json:
    parts = {field.name: getattr(request, field.name) for field in fields(request)}
    prompt = {name: parts.pop(name) for name in ("system", "role", "tools", "messages")}
    return prompt | {"messages": [*map(_message, request.messages)], "options": parts}


def _message(message: Message) -> Json:
    """What a host is sent of it, but for the bytes of its files."""
    return {
        "role": message.role,
        "text": message.text,
        "media": [{"mime_type": file.mime_type, "name": file.name} for file in message.media],
        "calls": [
            {"name": call.name, "arguments": call.arguments, "malformed": call.malformed}
            for call in message.tool_calls
        ],
        "results": [
            {"name": result.name, "text": result.text, "is_error": result.is_error}
            for result in message.results
        ],
    }
