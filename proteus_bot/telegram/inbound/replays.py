"""Updates that cannot be read, or not yet. They are kept as they came, for a replay to read."""

import json
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from proteus_bot.chat import Chat, as_chat
from proteus_bot.logs import get_logger
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.redaction import redact
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.store import Release
from proteus_bot.telegram.inbound.others import money_in
from proteus_bot.telegram.types import Peer

log = get_logger(__name__)

LANE = "replay"
_SESSION = f"{LANE}:telegram"


async def set_aside(inbox: Inbox, update: Any, error: Exception) -> None:
    """Unless it is a stranger's, of whom only payments are stored."""
    payload = _payload_of(update)
    chat, kind = _chat_of(payload), type(error).__name__  # its message could quote the user's text
    match payload:
        case {"sender_chat": {"id": int(sender)}} | {"from": {"id": int(sender)}} if chat:
            if not (money_in(payload) or await inbox.admit(Peer(id=sender).as_user(), chat)):
                log.warning("Skipped a stranger's update that cannot be read (%s)", kind)
                return
    log.error("Set aside an update that cannot be read (%s)", kind)
    lines = [f"{kind} while it was read\n", *traceback.format_exception(error)]
    reason = redact("".join(lines).rstrip()).encode(errors="replace").decode()
    await inbox.set_aside(_SESSION, json.dumps(update), reason, chat)


async def put_off(update: Any, batch: Batch) -> bool:
    """Keeps a subscriber's update from an older replica, to which all of them are one chat."""
    if "direct_messages_topic" not in _payload_of(update):
        return False
    return await batch.put_off(_SESSION, json.dumps(update).encode())


def _payload_of(update: Any) -> dict[str, Any]:
    values = update.values() if isinstance(update, dict) else ()
    return next((value for value in values if isinstance(value, dict)), {})


def _chat_of(payload: dict[str, Any]) -> Chat | None:
    match payload:
        case {"chat": {"id": int(chat_id)}, "direct_messages_topic": {"topic_id": int(whose)}}:
            return Chat(chat_id, subscriber=whose)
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
