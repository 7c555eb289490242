"""Checks a new broadcast, and stores it: whole, or as if it had never been asked for."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.errors import ConfigError
from proteus_bot.features.broadcasts import lists, records
from proteus_bot.features.broadcasts.drafts import Draft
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
        draft = Draft(store(), records.new_id(key, store().clock.now()))
        tally = await _store(draft, await _read(draft, channels, chats, content), content, key)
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


async def _read(
    draft: Draft, channels: Channels, chats: lists.Chats, content: Content
) -> lists.Audience:
    await draft.store.write(Writes.of(draft.opening()))
    try:
        audience = await lists.gather(chats)
        _try_out(content, channels, audience.samples.values())
    except Exception:
        with suppress(StoreUnavailable):  # it has a lifetime
            await draft.store.write(Writes.of(draft.dropping()))
        raise
    return audience


async def _store(draft: Draft, audience: lists.Audience, content: Content, key: str) -> Tally:
    """Gives the tally that has the key, which may be that of a call made at the same time."""
    store, tally = draft.store, Tally(draft.id, records.checksum(content.text), audience.total)
    if not audience.total:
        tally.is_done = True
    message = Put(SCOPE, message_key(draft.id), CONTENT.encode(content))
    wake = nudge(session_for(draft.id))  # with every write: it clears up if no tally follows
    for writes in (Writes.of(message), *audience.writes(draft.id)):
        await store.write(Writes.of(writes, wake))
    winner = None
    while not winner and (closing := await draft.closing()):
        erased, end = closing
        struck = await lists.strike_off(store, erased, only=draft.id) if erased else Writes()
        with suppress(Conflict):  # the key is taken, or one more chat has been erased
            await store.write(Writes.of(replace(tally.put(), expect=None), struck, end, wake))
            return tally
        winner = await records.tally_under(store, key)
    await store.write(Writes.of(draft.dropping(), wake))
    if winner is None:
        raise StoreUnavailable("Nothing was sent: reading and storing the list took over an hour.")
    return winner
