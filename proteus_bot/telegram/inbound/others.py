"""Updates of any other type, for the author's handlers. Only their sender and chat are read."""

from typing import Any, Literal

from proteus_bot.chat import NOBODY, NOWHERE, Chat
from proteus_bot.logs import get_logger
from proteus_bot.messaging.entries import Invocation, Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.telegram.inbound.presses import pressed_in
from proteus_bot.telegram.types import CallbackQuery, Located, Peer

log = get_logger(__name__)

_SENDER_FIELDS = ("sender_chat", "from", "user", "actor_chat", "voter_chat", "chat")
QUERIES = ("pre_checkout_query", "shipping_query", "inline_query")


def money_in(payload: dict[str, Any]) -> Literal["paid", "refunded"] | None:
    if "successful_payment" in payload or "paid_media_payload" in payload:
        return "paid"
    return "refunded" if "refunded_payment" in payload else None


async def pass_to_handler(inbox: Inbox, kind: str, update: dict[str, Any], batch: Batch) -> None:
    payload = update[kind]
    who = next((payload[name] for name in _SENDER_FIELDS if name in payload), {"id": 0})
    sender, money = Peer.model_validate(who), money_in(payload)
    if sender.is_bot and money:  # a refund comes in the bot's own name
        sender = Peer.model_validate(payload["chat"])
    # A business or guest chat's id can collide with an ordinary one's.
    chat = NOWHERE if "business" in kind or "guest" in kind else _chat_of(payload, sender)
    user = await inbox.admit(sender.as_user(), chat) if sender.id else NOBODY
    if money:  # it has moved, whatever has become of the payer's access
        user = user or sender.as_user()
    if not user and kind == "pre_checkout_query":
        log.warning(
            "User %s cannot pay, as they have no access of their own. See /allow", sender.id
        )
    if not user or sender.is_bot:
        return
    pressed = (
        pressed_in(CallbackQuery.model_validate(payload)) if kind == "callback_query" else None
    )
    invocation = Invocation(Origin(user, chat), f"update:{kind}", payload, money, pressed=pressed)
    dedupe = f"{update['update_id']}:{kind}:{sender.id}"
    if kind in QUERIES:
        await batch.query(invocation, dedupe)
    else:
        batch.post(invocation, dedupe, is_addressed=False, is_capped=not money)


def _chat_of(payload: dict[str, Any], sender: Peer) -> Chat:
    where = payload if "chat" in payload else payload.get("message") or {}
    return Located.model_validate(where).place if "chat" in where else sender.as_chat()
