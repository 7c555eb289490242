"""What filters and flows have kept from the model, so that a reply does not quote it there.

A filter cannot be asked again, as its answer may depend on the moment. The records hold no words
and name no chat, and they outlast `/forget`, since Telegram still has the message.
"""

from collections.abc import Sequence

from proteus_bot.chat import Chat
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.entries import Incoming, Origin
from proteus_bot.sessions.records import DAY, name_for
from proteus_bot.store import Put, SessionStore

_SCOPE = "taken"
_LIFETIME = 90 * DAY


def mark(origin: Origin, *, is_taken: bool) -> Put:
    return Put(_SCOPE, _key(origin.chat, origin.message_id), b"1" if is_taken else None, _LIFETIME)


async def without_their_quotes(
    store: SessionStore, channels: Channels, messages: Sequence[Incoming], *, may_take: bool
) -> list[Incoming]:
    """The messages as the model may read them.

    If the bot `may_take` any, a quote from elsewhere is never shown: Telegram may not say which
    message it is from, and the filters of that other place may not have been asked yet.
    """
    return [
        channels[message.origin.chat.channel].without_quote(message)
        if (may_take and message.quotes_elsewhere) or await _quotes_marked(store, message)
        else message
        for message in messages
    ]


async def _quotes_marked(store: SessionStore, message: Incoming) -> bool:
    chat, number = message.origin.chat, message.quotes
    return bool(number) and any(await store.get(_SCOPE, _key(chat, number)))


def _key(chat: Chat, message_id: int) -> str:
    return name_for(f"{chat.key}/{message_id}")
