"""A payment whose handler has failed or was cut off. The money has moved, so someone must act."""

from proteus_bot.chat import Chat
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.entries import Origin
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Item, Put, SessionStore

_SCOPE = "unhandled-payments"


async def keep_unhandled(
    session: HeldSession, item: Item, origin: Origin, reason: str, alerts: Alerts
) -> None:
    """Sets it aside where no erasure takes it, and tells the owners."""
    record = record_for(session, item, reason)
    session.stage(record, Put(_SCOPE, origin.chat.key, b"1", record.lifetime))
    await alerts.tell(
        session,
        f"payment:{record.key}",
        lambda texts: texts.payment_set_aside.format(user=origin.user.id, item=record.key),
    )


async def has_unhandled(store: SessionStore, chat: Chat) -> bool:
    return any(await store.get(_SCOPE, chat.key))
