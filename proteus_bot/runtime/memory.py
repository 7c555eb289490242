"""Long-term memory: short notes in a chat's own scope, and the tools that reach them."""

import hashlib
import re
from collections.abc import Callable

from proteus_bot.agent import Chat, Context, Tool, ToolError, User
from proteus_bot.runtime.facts import FACT, Fact, prefix_of
from proteus_bot.runtime.records import chat_scope
from proteus_bot.store import Put, SessionStore, Writes

MAX_MEMORIES = 500
MAX_MEMORY_CHARS = 1000
_OBJECT = "memory"
_RECALLED = 20
_STEM = 5  # matching on the first letters finds "allergy" by "allergic", in many languages
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\u3040-\u9fff\uac00-\ud7af]+")


class Memory:
    def __init__(self, store: SessionStore) -> None:
        self._store = store

    async def all(self, chat: Chat) -> list[Fact]:
        """The newest first."""
        prefix = prefix_of(_OBJECT)
        records = await self._store.scan(chat_scope(chat), prefix=prefix, limit=2 * MAX_MEMORIES)
        return sorted((FACT.decode(value) for _, value in records), key=lambda fact: -fact.at)

    async def remember(self, chat: Chat, user: User, text: str) -> str:
        text = text.strip()
        if not 0 < len(text) <= MAX_MEMORY_CHARS:
            raise ToolError(f"A memory must have 1 to {MAX_MEMORY_CHARS} characters.")
        # Named by its text, so that remembering twice keeps one.
        name = hashlib.sha256(text.encode()).hexdigest()[:8]
        if len({fact.name for fact in await self.all(chat)} | {name}) > MAX_MEMORIES:
            raise ToolError(f"This chat already has {MAX_MEMORIES} memories. Forget one first.")
        fact = Fact(_OBJECT, name, text, f"user:{user.id}", self._store.clock.now())
        await self._store.write(Writes(puts=[Put(chat_scope(chat), fact.key, FACT.encode(fact))]))
        return name

    async def recall(self, chat: Chat, query: str) -> list[Fact]:
        """Those that share most words with the query, then the newest."""
        wanted = _stems(query)
        facts = await self.all(chat)
        return sorted(facts, key=lambda fact: -len(wanted & _stems(fact.value)))[:_RECALLED]

    async def forget(self, chat: Chat, name: str | None) -> bool:
        """Deletes one memory, or with None all of them."""
        facts = [fact for fact in await self.all(chat) if name in (None, fact.name)]
        await self._store.write(Writes(puts=[Put(chat_scope(chat), f.key, None) for f in facts]))
        return bool(facts)


def memory_tools(memory: Callable[[], Memory]) -> list[Tool]:
    async def remember(ctx: Context, text: str) -> str:
        """Keep a short fact for later conversations in this chat. Say whom it is about."""
        return f"Remembered as {await ctx.remember(text)}."

    async def recall(ctx: Context, query: str = "") -> str:
        """Search what was remembered in this chat. Use it before saying that you do not know."""
        facts = await memory().recall(ctx.chat, query)
        return "\n".join(f"{fact.name}: {fact.value}" for fact in facts) or "Nothing is remembered."

    async def forget(ctx: Context, id: str) -> str:
        """Delete a memory, by the id that recall shows."""
        return "Forgotten." if await memory().forget(ctx.chat, id) else "There is no such memory."

    return [
        Tool.of(remember, idempotent=True, effects=("writes_memory",)),
        Tool.of(
            recall,
            idempotent=True,
            effects=("reads",),
            max_result_chars=_RECALLED * (MAX_MEMORY_CHARS + 12),
        ),
        Tool.of(forget, idempotent=True, effects=("writes_memory",)),
    ]


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.casefold())}
