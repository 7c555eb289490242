"""Updates of any other type, for the author's handlers. Only their sender and chat are read."""

from typing import Any

from proteus_bot.chat import NOBODY, NOWHERE, Chat
from proteus_bot.messaging.entries import Invocation, Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.telegram.types import Peer

_SENDER_FIELDS = ("sender_chat", "from", "user", "actor_chat", "voter_chat", "chat")


async def pass_to_handler(inbox: Inbox, kind: str, update: dict[str, Any], batch: Batch) -> None:
    payload = update[kind]
    who = next((payload[name] for name in _SENDER_FIELDS if name in payload), {"id": 0})
    sender = Peer.model_validate(who)
    # A business or guest chat's id can collide with an ordinary one's.
    chat = NOWHERE if "business" in kind or "guest" in kind else _chat_of(payload, sender)
    user = await inbox.admit(sender.as_user(), chat) if sender.id else NOBODY
    if user and not sender.is_bot:
        invocation = Invocation(Origin(user, chat), f"update:{kind}", payload)
        batch.post(invocation, f"{update['update_id']}:{kind}:{sender.id}", is_addressed=False)


def _chat_of(payload: dict[str, Any], sender: Peer) -> Chat:
    where = payload if "chat" in payload else payload.get("message") or {}
    if "chat" not in where:
        return sender.as_chat()
    topic = where.get("message_thread_id") if where.get("is_topic_message") else None
    return Peer.model_validate(where["chat"]).as_chat(topic)
