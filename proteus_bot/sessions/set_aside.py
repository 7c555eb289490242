"""Items that could not be handled. They are kept, so that an operator can read and replay them."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY, key_by_time, scan_all
from proteus_bot.store import Conflict, Item, Post, Put, SessionStore, Writes

SCOPE = "set-aside"
FORMAT_1_KEYS = "0"
"""Those keys were times alone, which all begin so. Later ones begin with an `s`."""
_LIFETIME = 30 * DAY


@dataclass(slots=True)
class SetAside:
    """One such item, with the session that it was for and why it failed."""

    at: float
    session: str
    reason: str
    body: str

    def put(self, key: str | None = None) -> Put:
        return Put(SCOPE, f"s{key or key_by_time(self.at)}", _CODEC.encode(self), _LIFETIME)


_CODEC: Codec[SetAside] = Codec(SetAside)


def record_for(session: HeldSession, item: Item, reason: str) -> Put:
    return SetAside(session.now(), session.id, reason, item.body.decode(errors="replace")).put()


async def list_set_aside(
    store: SessionStore, prefix: str = ""
) -> AsyncIterator[tuple[str, SetAside]]:
    async for key, value in scan_all(store, SCOPE, prefix):
        yield key, _CODEC.decode(value)


async def replay(store: SessionStore, key: str) -> bool:
    """Puts the item back in its mailbox, once. False if there is none under that key."""
    [value] = await store.get(SCOPE, key)
    if value is None:
        return False
    record = _CODEC.decode(value)
    post = Post(record.session, record.body.encode())
    try:
        await store.write(Writes.of(post, Put(SCOPE, key, None, expect=value)))
    except Conflict:
        return False
    return True
