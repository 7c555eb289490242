"""The audit trail: who asked for which call, what the policy said, who decided, how it ended."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from proteus_bot.agent import Context
from proteus_bot.agent.edits import Edit
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import CallState, Outcome
from proteus_bot.chat import Chat
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper, listed_in
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import key_by_time, scan_all
from proteus_bot.store import Put, SessionStore, Writes

_SCOPE = "audit"
_HARMLESS = {"reads", "writes_memory", "writes_reminders"}  # the last two are built-in tools'


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """What became of one call. A gated one has `waiting` too, and again at each edit."""

    at: float
    call: str
    user: int | str
    chat: str
    tool: str
    arguments: dict[str, Any]
    policy: str
    decided_by: str | None
    outcome: Outcome | Literal["waiting"]
    effects: list[str] = field(default_factory=list)
    reason: str = ""
    """What whoever denied it has said."""
    edits: list[Edit] = field(default_factory=list)


_CODEC: Codec[AuditEntry] = Codec(AuditEntry)


def entry_for(context: Context, call: CallState, at: float) -> AuditEntry:
    return AuditEntry(
        at,
        call.id,
        context.user.id,
        context.chat.key,
        call.call.name,
        call.arguments,
        call.policy,
        call.decided_by,
        call.outcome or "waiting",
        call.effects,
        call.reason,
        call.edits,
    )


def record(session: HeldSession, context: Context, call: CallState, lifetime: float) -> AuditEntry:
    entry = entry_for(context, call, session.now())
    put = Put(_SCOPE, key_by_time(entry.at), _CODEC.encode(entry), lifetime)
    session.stage(listed_in(context.chat, put))
    return entry


def entries_in(writes: Writes) -> list[AuditEntry]:
    return [_CODEC.decode(put.value) for put in writes.puts if put.scope == _SCOPE and put.value]


async def read_audit(store: SessionStore) -> AsyncIterator[AuditEntry]:
    """The newest first."""
    async for _, value in scan_all(store, _SCOPE, reverse=True):
        yield _CODEC.decode(value)


@dataclass(frozen=True)
class AuditKeeper(ChatKeeper):
    """Keeps through an erasure the entries of calls that had a card or changed something, so that
    whoever is audited cannot delete the trail."""

    store: SessionStore
    agent: Runnable
    lifetime: float

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """Arguments, edits and a reason stay only where someone else has decided or edited."""
        kept, writes = await self.lasting(chat), Writes()
        judged = {entry.call for entry in kept.values() if _someone_else_decided(entry)}
        for key, entry in kept.items():
            if entry.call not in judged:
                entry = replace(entry, arguments={}, reason="", edits=[])
            entry = replace(entry, policy=entry.policy.partition(":")[0])
            left = max(entry.at + self.lifetime - self.store.clock.now(), 1)
            writes.add(listed_in(chat, Put(_SCOPE, key, _CODEC.encode(entry), left)))
        return writes

    async def lasting(self, chat: Chat) -> dict[str, AuditEntry]:
        # Format version 1 noted no effects, so the tool's present ones count too.
        effects = {tool.name: tool.effects for tool in self.agent.tools}
        listed = ChatData(self.store, chat).elsewhere(_SCOPE)
        entries = {key: _CODEC.decode(value) async for key, value in listed}
        return {
            key: entry
            for key, entry in entries.items()
            if entry.policy == "ask" or {*entry.effects, *effects.get(entry.tool, ())} - _HARMLESS
        }


def _someone_else_decided(entry: AuditEntry) -> bool:
    deciders = {entry.decided_by, *(edit.by for edit in entry.edits)}
    return bool(deciders - {None, "expiry", "withdrawal", str(entry.user)})
