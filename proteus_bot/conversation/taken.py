"""What filters and flows have kept from the model, so that a reply does not quote it there.

A filter cannot be asked again, as its answer may depend on the moment. The records hold no words
and name no chat, and they outlast `/forget`, since Telegram still has the message.
"""

from collections.abc import Sequence

from proteus_bot.chat import Chat
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.entries import Incoming
from proteus_bot.sessions.records import DAY, name_for
from proteus_bot.store import Put, SessionStore

_SCOPE = "taken"
_LIFETIME = 90 * DAY


def marks(message: Incoming) -> list[Put]:
    """By its number, and by its second, which is all that a reply in another topic tells of it."""
    chat, written = message.origin.chat, message.forwards_from or message.edits or message.sent_at
    keys = _by_number(chat, message.origin.message_id), _by_second(chat, written)
    return [Put(_SCOPE, key, b"1", _LIFETIME) for key in keys]


def unmark(message: Incoming) -> Put:
    """Its second stays marked, as a message that was taken may share it."""
    return Put(_SCOPE, _by_number(message.origin.chat, message.origin.message_id), None)


async def without_their_quotes(
    store: SessionStore, channels: Channels, messages: Sequence[Incoming]
) -> list[Incoming]:
    """The messages as the model may read them."""
    return [
        channels[message.origin.chat.channel].without_quote(message)
        if (key := _quoted_by(message)) and any(await store.get(_SCOPE, key))
        else message
        for message in messages
    ]


def _quoted_by(message: Incoming) -> str | None:
    if message.quotes:
        return _by_number(message.origin.chat, message.quotes)
    return _by_second(message.origin.chat, message.quotes_from) if message.quotes_from else None


def _by_number(chat: Chat, message_id: int) -> str:
    return name_for(f"{chat.key}/{message_id}")


def _by_second(chat: Chat, at: float) -> str:
    return name_for(f"{chat.key}@{int(at)}")
