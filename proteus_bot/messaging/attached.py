"""Sessions that work for a chat from outside its conversation, such as reminders and goals.

Each keeps its data in one record, which it changes only by compare-and-set. So anyone can stop it,
even while it is held, by changing or deleting that record.
"""

from dataclasses import dataclass

from proteus_bot.chat import Chat
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper, listed_in, listing
from proteus_bot.messaging.entries import ENTRY, Moved
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Post, Put, SessionStore, Writes

_LISTING = "follower/"


@dataclass(slots=True)
class SessionRecord:
    """The record of one attached session."""

    store: SessionStore
    session: str
    scope: str
    key: str
    value: bytes | None = None
    """As last read or staged."""

    async def load(self) -> bytes | None:
        [self.value] = await self.store.get(self.scope, self.key)
        return self.value

    def keep(self, chat: Chat | None, value: bytes | None, lifetime: float | None = None) -> Writes:
        """With a lifetime, or no value, its work is over and it is attached no more."""
        writes = listed_in(chat, Put(self.scope, self.key, value, lifetime, expect=self.value))
        if chat:
            listed = b"1" if value and lifetime is None else None
            writes.add(ChatData(self.store, chat).put(_LISTING + self.session, listed))
        self.value = value
        return writes

    def spare(self, chat: Chat) -> Writes:
        """Lists it again, so that it outlives an erasure of the chat. The record is not touched."""
        attached = ChatData(self.store, chat).put(_LISTING + self.session, b"1")
        return Writes.of(attached, listing(chat, Put(self.scope, self.key, self.value)))

    def drop(self, chat: Chat | None) -> Writes:
        return self.keep(chat, None)


class AttachedSessions(ChatKeeper):
    """One lane's attached sessions. They are nudged once their records are erased, and get a
    `Moved` when their chat has a new id."""

    def __init__(self, store: SessionStore, lane: str) -> None:
        self._store, self._lane = store, lane

    async def sessions_of(self, chat: Chat, prefix: str = "") -> list[str]:
        listed = ChatData(self._store, chat).scan(f"{_LISTING}{self._lane}:{prefix}")
        return [key.removeprefix(_LISTING) async for key, _ in listed]

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        return Writes.of(*map(nudge, await self.sessions_of(chat)))

    async def move(self, old: Chat, new: Chat) -> Writes:
        moved = ENTRY.encode(Moved(old, new))
        return Writes.of(*(Post(session, moved) for session in await self.sessions_of(old)))
