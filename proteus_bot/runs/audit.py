"""The audit trail: who asked for which call, what the policy said, who decided, how it ended."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal

from proteus_bot.agent import Context
from proteus_bot.agent.state import CallState, Outcome
from proteus_bot.messaging.chat_data import listed_in
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import key_by_time, scan_all
from proteus_bot.store import Put, SessionStore

_SCOPE = "audit"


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
    )
    put = Put(_SCOPE, key_by_time(entry.at), _CODEC.encode(entry), lifetime)
    session.stage(listed_in(context.chat, put))
    return entry


async def read_audit(store: SessionStore) -> AsyncIterator[AuditEntry]:
    """The newest first."""
    async for _, value in scan_all(store, _SCOPE, reverse=True):
        yield _CODEC.decode(value)
