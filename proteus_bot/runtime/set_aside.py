"""Items that could not be handled. They are kept, so that an operator can read and replay them."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from proteus_bot.agent import Chat
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.records import DAY, key_by_time, put_for_chat, scan_all
from proteus_bot.store import Conflict, Item, Post, Put, SessionStore, Writes

_SCOPE = "set-aside"
_LIFETIME = 30 * DAY


@dataclass(slots=True)
class SetAside:
    at: float
    session: str
    reason: str
    body: str


_CODEC: Codec[SetAside] = Codec(SetAside)


def set_aside(hold: Hold, items: list[Item], reason: str, chat: Chat | None = None) -> None:
    hold.consume(items)
    for item in items:
        record = SetAside(hold.now(), hold.session, reason, item.body.decode(errors="replace"))
        put = Put(_SCOPE, key_by_time(hold.now()), _CODEC.encode(record), _LIFETIME)
        put_for_chat(hold.staged, chat, put)


async def list_set_aside(store: SessionStore) -> AsyncIterator[tuple[str, SetAside]]:
    async for key, value in scan_all(store, _SCOPE):
        yield key, _CODEC.decode(value)


async def replay(store: SessionStore, key: str) -> bool:
    """Puts the item back in its mailbox, once. False if there is none under that key."""
    [value] = await store.get(_SCOPE, key)
    if value is None:
        return False
    record = _CODEC.decode(value)
    post = Post(record.session, record.body.encode())
    try:
        await store.write(Writes([post], [Put(_SCOPE, key, None, expect=value)]))
    except Conflict:
        return False
    return True
