"""A broadcast whose list is still being read or stored, and so cannot be searched by an erasure.

Its record is written before the list is read, and an erasure adds its chat there. The write that
lets the broadcast begin deletes the record, and conflicts unless it has seen all of those chats.
"""

from dataclasses import dataclass

from proteus_bot.chat import Chat
from proteus_bot.features.broadcasts.records import STORING_SECONDS, is_older
from proteus_bot.messaging.copies import SCOPE
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import scan_all
from proteus_bot.store import Put, SessionStore, Writes

_PREFIX = "draft/"
_ERASED: Codec[list[Chat]] = Codec(list[Chat], sparse=True)


@dataclass(frozen=True, slots=True)
class Draft:
    store: SessionStore
    id: str

    def opening(self) -> Put:
        return Put(SCOPE, _PREFIX + self.id, _ERASED.encode([]), STORING_SECONDS)

    def dropping(self) -> Put:
        return Put(SCOPE, _PREFIX + self.id, None)

    async def closing(self) -> tuple[list[Chat], Put] | None:
        """The chats that were erased so far, and its end. None once its time is up."""
        [stored] = await self.store.get(SCOPE, key := _PREFIX + self.id)
        if stored is None or is_older(self.id, self.store.clock.now() - STORING_SECONDS):
            return None
        return _ERASED.decode(stored), Put(SCOPE, key, None, expect=stored)


async def note_erasure(store: SessionStore, chat: Chat, asked_at: float) -> Writes:
    """In each that was begun before `asked_at`."""
    writes = Writes()
    async for key, stored in scan_all(store, SCOPE, _PREFIX):
        if is_older(key.removeprefix(_PREFIX), asked_at):
            erased = _ERASED.encode([*_ERASED.decode(stored), chat])
            writes.add(Put(SCOPE, key, erased, STORING_SECONDS, expect=stored))
    return writes
