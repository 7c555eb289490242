"""The audit trail: who asked for which call, what the policy said, who decided, how it ended."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from proteus_bot.agent import Context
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
    """What became of one call. One that needs approval has two: `waiting`, and how it ended."""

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


_CODEC: Codec[AuditEntry] = Codec(AuditEntry)


def record(session: HeldSession, context: Context, call: CallState, lifetime: float) -> AuditEntry:
    entry = AuditEntry(
        session.now(),
        call.id,
        context.user.id,
        context.chat.key,
        call.call.name,
        call.arguments,
        call.policy,
        call.decided_by,
        call.outcome or "waiting",
        call.effects,
    )
    put = Put(_SCOPE, key_by_time(entry.at), _CODEC.encode(entry), lifetime)
    session.stage(listed_in(context.chat, put))
    return entry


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
        return self._stripped(chat, await self.lasting(chat))

    async def erase_late(self, chat: Chat, call_prefix: str) -> Writes:
        """The same, for calls that were under way at the erasure and have been recorded since."""
        late = {k: e for k, e in (await self._of(chat)).items() if e.call.startswith(call_prefix)}
        kept = self._lasting_among(late)
        gone = (listed_in(chat, Put(_SCOPE, key, None)) for key in late.keys() - kept.keys())
        return Writes.of(*gone, self._stripped(chat, kept))

    async def lasting(self, chat: Chat) -> dict[str, AuditEntry]:
        return self._lasting_among(await self._of(chat))

    async def _of(self, chat: Chat) -> dict[str, AuditEntry]:
        listed = ChatData(self.store, chat).elsewhere(_SCOPE)
        return {key: _CODEC.decode(value) async for key, value in listed}

    def _stripped(self, chat: Chat, kept: dict[str, AuditEntry]) -> Writes:
        """The arguments stay only where someone else has decided on them."""
        writes = Writes()
        judged = {entry.call for entry in kept.values() if _someone_else_decided(entry)}
        for key, entry in kept.items():
            arguments = entry.arguments if entry.call in judged else {}
            entry = replace(entry, arguments=arguments, policy=entry.policy.partition(":")[0])
            left = max(entry.at + self.lifetime - self.store.clock.now(), 1)
            writes.add(listed_in(chat, Put(_SCOPE, key, _CODEC.encode(entry), left)))
        return writes

    def _lasting_among(self, entries: dict[str, AuditEntry]) -> dict[str, AuditEntry]:
        # Format version 1 noted no effects, so the tool's present ones count too.
        effects = {tool.name: tool.effects for tool in self.agent.tools}
        return {
            key: entry
            for key, entry in entries.items()
            if entry.policy == "ask" or {*entry.effects, *effects.get(entry.tool, ())} - _HARMLESS
        }


def _someone_else_decided(entry: AuditEntry) -> bool:
    return entry.decided_by not in (None, "expiry", "withdrawal", str(entry.user))
