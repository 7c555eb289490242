"""Updates that could not be read. They are set aside as they came, for a replay to read."""

import json
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from proteus_bot.chat import Chat, as_chat
from proteus_bot.logs import get_logger
from proteus_bot.messaging.inbox import Inbox
from proteus_bot.redaction import redact
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.store import Release

log = get_logger(__name__)

LANE = "replay"


async def set_aside(inbox: Inbox, update: Any, error: Exception) -> None:
    # Only the type is logged, as the message could quote the user's text.
    log.error("Set aside an update that cannot be read (%s)", type(error).__name__)
    lines = [f"{type(error).__name__} while it was read\n", *traceback.format_exception(error)]
    reason = redact("".join(lines).rstrip()).encode(errors="replace").decode()
    await inbox.set_aside(f"{LANE}:telegram", json.dumps(update), reason, _chat_of(update))


def _chat_of(update: Any) -> Chat | None:
    for payload in update.values() if isinstance(update, dict) else ():
        match payload:
            case (
                {"chat": {"id": int(chat_id)}}
                | {"message": {"chat": {"id": int(chat_id)}}}
                | {"from": {"id": int(chat_id)}}
                | {"user": {"id": int(chat_id)}}
            ):
                return as_chat(chat_id)
    return None


@dataclass(frozen=True)
class Replays(Processor):
    """Hands a replayed update to `accept`, which sets it aside anew if it still fails."""

    accept: Callable[[list[Any]], Awaitable[None]]

    async def process(self, session: HeldSession) -> Release:
        await self.accept([json.loads(item.body) for item in session.items])
        session.consume(session.items)
        return Release()
