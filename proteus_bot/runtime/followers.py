"""Sessions that act for a chat from outside its conversation: reminders and goals.

Each keeps its data in one record, which it changes only by compare-and-set. So anyone can stop it,
even in mid-hold, by changing or deleting that record. A chat lists its followers, to wake them when
it is erased and to tell them when it moves.
"""

from dataclasses import dataclass

from proteus_bot.agent import Chat
from proteus_bot.runtime.records import chat_scope, put_for_chat, scan_all
from proteus_bot.store import Put, SessionStore, Writes

_FOLLOWERS = "follower/"
_MOMENT = 1.0


@dataclass(slots=True)
class OwnRecord:
    session: str
    scope: str
    key: str
    value: bytes | None = None
    """As last read or staged."""

    async def load(self, store: SessionStore) -> bytes | None:
        [self.value] = await store.get(self.scope, self.key)
        return self.value

    def keep(
        self, writes: Writes, chat: Chat | None, value: bytes | None, lifetime: float | None = None
    ) -> None:
        """With a lifetime the session's work is over, and it follows the chat no more."""
        put_for_chat(writes, chat, Put(self.scope, self.key, value, lifetime, expect=self.value))
        if chat:
            listed = b"1" if lifetime is None else None
            writes.puts.append(Put(chat_scope(chat), _FOLLOWERS + self.session, listed))
        self.value = value

    def drop(self, writes: Writes, chat: Chat | None) -> None:
        self.keep(writes, chat, None, _MOMENT)  # the chat's index of it then expires


async def followers(store: SessionStore, chat: Chat, lane: str = "") -> list[str]:
    listed = scan_all(store, chat_scope(chat), _FOLLOWERS + lane)
    return [key.removeprefix(_FOLLOWERS) async for key, _ in listed]
