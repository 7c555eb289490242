"""The one door to what is stored about a chat, so that erasure cannot miss any of it."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence

from proteus_bot.chat import NOWHERE, Chat
from proteus_bot.messaging import format1
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.sessions.records import Records
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Item, Put, SessionStore, Writes

_ELSEWHERE = "elsewhere/"


class ChatData(Records):
    """One chat's records. They are in a scope of its own, or listed there if they lie elsewhere."""

    def __init__(self, store: SessionStore, chat: Chat) -> None:
        super().__init__(store, _scope(chat))
        self.chat = chat

    async def elsewhere(self, scope: str) -> AsyncIterator[tuple[str, bytes]]:
        """Its records in that other scope."""
        prefix = f"{_ELSEWHERE}{scope}/"
        keys = [index.removeprefix(prefix) async for index, _ in self.scan(prefix)]
        async for record in Records(self.store, scope).each_of(keys):
            yield record

    async def erase(self, then: Writes) -> Writes:
        """All of it, but for what `then`, which lands afterwards, puts back or lists again."""
        spared = {put.key for put in then.puts if put.scope == self.scope and put.value}
        writes = Writes(erase_scopes=[self.scope])
        async for index, _ in self.scan(_ELSEWHERE):
            if index not in spared:
                scope, _, key = index.removeprefix(_ELSEWHERE).partition("/")
                writes.add(Put(scope, key, None))
        writes.add(*await format1.unlisted_set_aside(self.store, self.chat), then)
        return writes

    async def move(self, prefix: str, new: Chat, lifetime: float | None = None) -> Writes:
        """Hands the records whose keys begin with `prefix` to the chat's new id."""
        writes = Writes()
        async for key, value in self.scan(prefix):
            writes.add(Put(_scope(new), key, value, lifetime), self.put(key, None))
        return writes


def listed_in(chat: Chat | None, put: Put) -> Writes:
    """A record outside the chat's scope, written so that `ChatData.erase` still finds it."""
    if chat is None or chat == NOWHERE:
        return Writes.of(put)
    return Writes.of(put, listing(chat, put))


def listing(chat: Chat, put: Put) -> Put:
    index = f"{_ELSEWHERE}{put.scope}/{put.key}"
    return Put(_scope(chat), index, None if put.value is None else b"1", put.lifetime)


def _scope(chat: Chat) -> str:
    return f"chat:{chat.key}"


class ChatKeeper:
    """A part of the bot that has something to do when a chat is erased, moved or lost."""

    async def wind_down(self, chat: Chat) -> Writes | None:
        """What ends its work that could still write there. The erasure waits until this is None."""
        return None

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """Changes that land with the chat's erasure. Its records go, unless these put them back."""
        return Writes()

    async def move(self, old: Chat, new: Chat) -> Writes:
        return Writes()

    async def lose(self, chat: Chat) -> None:
        """The bot is blocked there, or was removed. It may be let back later."""


class ChatProcessor(Processor):
    """A processor whose items can belong to a chat. What it sets aside is erased with that chat."""

    @abstractmethod
    def chat_of(self, session: HeldSession, item: Item) -> Chat | None:
        """May raise `ValueError` for an item that cannot be read."""

    def set_aside(self, session: HeldSession, items: Sequence[Item], reason: str) -> None:
        session.consume(items)
        for item in items:
            try:
                chat = self.chat_of(session, item)
            except ValueError:
                chat = None
            session.stage(listed_in(chat, record_for(session, item, reason)))
