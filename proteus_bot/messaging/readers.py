"""The language of a private chat, kept for what is said there unasked: a card or an alert."""

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Origin
from proteus_bot.sessions.records import DAY
from proteus_bot.store import SessionStore, Writes

_KEY = "language"
_LIFETIME = 365 * DAY


def note_language(store: SessionStore, reader: Origin, retention: float | None) -> Writes:
    chat, user = reader.chat, reader.user
    if not (user.language and chat.channel == TELEGRAM and chat.id == user.id):
        return Writes()
    language = user.language.encode(errors="replace")
    return Writes.of(ChatData(store, chat).put(_KEY, language, retention or _LIFETIME))


async def language_in(store: SessionStore, chat: Chat) -> str | None:
    """None for a group, which has no one language."""
    language = None if chat.is_group else await ChatData(store, chat).get(_KEY)
    return language.decode() if language else None
