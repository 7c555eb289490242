"""Short notes among a chat's data."""

import asyncio
import hashlib
from typing import Literal

from proteus_bot.agent import ToolError
from proteus_bot.chat import Chat, User
from proteus_bot.features.builtin import BuiltIn, Core, Service
from proteus_bot.features.facts import FACT, Fact, prefix_of
from proteus_bot.languages import Languages
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.store import SessionStore, Writes

Deletion = Literal["deleted", "missing", "refused"]

MAX_MEMORIES = 500
MAX_MEMORY_CHARS = 1000
_OBJECT = "memory"
RECALLED = 20


class Memory(Service):
    """Each chat's notes. They are erased with the rest of its data, and follow it to a new id."""

    def __init__(self, store: SessionStore, channels: Channels, languages: Languages) -> None:
        self._store, self._channels, self.languages = store, channels, languages

    async def all(self, chat: Chat) -> list[Fact]:
        """The newest first."""
        records = ChatData(self._store, chat).scan(prefix_of(_OBJECT))
        return sorted([FACT.decode(value) async for _, value in records], key=lambda f: -f.at)

    async def remember(self, chat: Chat, user: User, text: str) -> str:
        text = text.strip()
        if not 0 < len(text) <= MAX_MEMORY_CHARS:
            raise ToolError(f"A memory must have 1 to {MAX_MEMORY_CHARS} characters.")
        # Named by its text, so that remembering twice keeps one.
        name = hashlib.sha256(text.encode()).hexdigest()[:8]
        names = {fact.name for fact in await self.all(chat)}
        if name in names:  # it stays its first author's
            return name
        if len(names) >= MAX_MEMORIES:
            raise ToolError(f"This chat already has {MAX_MEMORIES} memories. Forget one first.")
        fact = Fact(_OBJECT, name, text, f"user:{user.id}", self._store.clock.now())
        put = ChatData(self._store, chat).put(fact.key, FACT.encode(fact))
        await self._store.write(Writes.of(put))
        return name

    async def recall(self, chat: Chat, query: str) -> list[Fact]:
        """Those that match the query best, then the newest."""
        from proteus_bot.documents.search import best_matches  # slow to import

        facts = await self.all(chat)
        best = await asyncio.to_thread(best_matches, query, [f.value for f in facts], RECALLED)
        rest = [fact for at, fact in enumerate(facts) if at not in best]
        return [*(facts[at] for at in best), *rest][:RECALLED]

    async def forget(self, chat: Chat, user: User, name: str | None) -> Deletion:
        """Deletes one memory, or with None all that this user may."""
        facts = [fact for fact in await self.all(chat) if name in (None, fact.name)]
        own = [fact for fact in facts if fact.source == f"user:{user.id}"]
        allowed = facts if own == facts or await self._may_delete_any(chat, user) else own
        data = ChatData(self._store, chat)
        await self._store.write(Writes.of(*(data.put(fact.key, None) for fact in allowed)))
        return "refused" if allowed != facts else "deleted" if facts else "missing"

    async def _may_delete_any(self, chat: Chat, user: User) -> bool:
        if user.is_owner or not chat.is_group:
            return True
        return not user.is_anonymous and await self._channels[chat.channel].is_admin(chat, user)

    async def move(self, old: Chat, new: Chat) -> Writes:
        return await ChatData(self._store, old).move(prefix_of(_OBJECT), new)


def start(core: Core) -> Memory:
    return Memory(core.store, core.channels, core.languages)


write_only = BuiltIn("memory", start)
"""For a bot whose memory is off. `ctx.remember` still keeps notes, for when it is turned on."""
