"""The audit trail: who asked for which call, what the policy said, who decided, how it ended."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from proteus_bot.agent import Context
from proteus_bot.agent.state import CallState
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.records import key_by_time, put_for_chat, scan_all
from proteus_bot.store import Put, SessionStore

_SCOPE = "audit"


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """A gated call has two: one with the outcome `waiting`, and one when it ends."""

    at: float
    call: str
    user: int | str
    chat: str
    tool: str
    arguments: dict[str, Any]
    policy: str
    decided_by: str | None
    outcome: str


_CODEC: Codec[AuditEntry] = Codec(AuditEntry)


def record(hold: Hold, context: Context, call: CallState, lifetime: float) -> AuditEntry:
    entry = AuditEntry(
        hold.now(),
        call.id,
        context.user.id,
        context.chat.key,
        call.call.name,
        call.arguments,
        call.policy,
        call.decided_by,
        call.outcome or "waiting",
    )
    put = Put(_SCOPE, key_by_time(entry.at), _CODEC.encode(entry), lifetime)
    put_for_chat(hold.staged, context.chat, put)
    return entry


async def read_audit(store: SessionStore) -> AsyncIterator[AuditEntry]:
    """The newest first."""
    async for _, value in scan_all(store, _SCOPE, reverse=True):
        yield _CODEC.decode(value)
