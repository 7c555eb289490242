"""Checks a new broadcast, and stores it: whole, or as if it had never been asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.errors import ConfigError
from proteus_bot.features.broadcasts import lists, records
from proteus_bot.features.broadcasts.handle import Broadcast
from proteus_bot.features.broadcasts.records import CONTENT, Content, Tally
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.copies import SCOPE, message_key, session_for
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Conflict, Put, SessionStore, StoreUnavailable, Writes

MAX_PARTS = 10


def content_of(text: str, buttons: Sequence[Any], in_history: bool) -> Content:
    """As it will be read back, so that what is checked is what is sent."""
    if not isinstance(text, str):
        raise TypeError(f"A broadcast's text must be a str, and not {type(text).__name__}.")
    content = Content(text, records.packed(buttons), in_history)
    try:
        return CONTENT.decode(CONTENT.encode(content))
    except ValueError as error:
        raise ValueError(f"The broadcast's text or buttons cannot be stored: {error}") from None


async def find(store: Callable[[], SessionStore], key: str) -> Broadcast | None:
    tally = await records.tally_under(store(), _checked(key))
    return Broadcast(key, tally.id, store) if tally else None


async def start(
    store: Callable[[], SessionStore],
    channels: Channels,
    chats: lists.Chats,
    content: Content,
    key: str,
) -> Broadcast:
    if (tally := await records.tally_under(store(), _checked(key))) is None:
        if TELEGRAM in channels:  # before a long list is read, and for an empty one too
            _try_out(content, channels, [Chat(1)])
        audience = await lists.gather(chats)
        _try_out(content, channels, audience.samples.values())
        tally = await _store(store(), audience, content, key)
    if tally.text_checksum != records.checksum(content.text):
        raise ValueError(
            f"Nothing was sent: the key {key!r} belongs to a broadcast with another text. "
            "Give each broadcast a key of its own."
        )
    return Broadcast(key, tally.id, store)


def _checked(key: str) -> str:
    if not (isinstance(key, str) and key):
        raise ValueError(f"A broadcast's key must be a text, such as 'spring-sale', not {key!r}.")
    return key


def _try_out(content: Content, channels: Channels, chats: Iterable[Chat]) -> None:
    for chat in chats:
        if chat.channel not in channels:
            remedy = " Set TELEGRAM_BOT_TOKEN." if chat.channel == TELEGRAM else ""
            raise ConfigError(f"Nothing was sent: this bot has no {chat.channel} channel.{remedy}")
        parts = channels[chat.channel].prepare(chat, content.reply())
        if not parts:
            raise ValueError("Nothing was sent: the broadcast's text is empty.")
        if len(parts) > MAX_PARTS:
            raise ValueError(
                f"Nothing was sent: the text makes {len(parts)} messages, and a broadcast takes "
                f"at most {MAX_PARTS}."
            )


async def _store(
    store: SessionStore, audience: lists.Audience, content: Content, key: str
) -> Tally:
    """Gives the tally that has the key, which may be that of a call made at the same time."""
    broadcast = records.new_id(key, store.clock.now())
    tally = Tally(broadcast, records.checksum(content.text), audience.total)
    if not audience.total:
        tally.is_done = True
    message = Put(SCOPE, message_key(broadcast), CONTENT.encode(content))
    wake = nudge(session_for(broadcast))  # with every write: it clears up if no tally follows
    for writes in (Writes.of(message), *audience.writes(broadcast)):
        await store.write(Writes.of(writes, wake))
    try:
        not_cleared_up = replace(message, expect=message.value)
        await store.write(Writes.of(replace(tally.put(), expect=None), not_cleared_up, wake))
    except Conflict:
        await store.write(Writes.of(wake))
        if winner := await records.tally_under(store, key):
            return winner
        raise StoreUnavailable("Nothing was sent: storing the list took over an hour.") from None
    return tally
