"""The world model: what is true now of each object, outside any transcript.

A fact is one record, among its chat's data or in the shared scope, so reading an object is one
range scan however many there are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from proteus_bot.chat import Chat, as_chat
from proteus_bot.features.facts import FACT, Fact, prefix_of
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.sessions.records import Records
from proteus_bot.store import SessionStore

M = TypeVar("M", bound=BaseModel)

_SHARED = "world"
INDEX = "fact/of/"  # among the facts, so that it moves with them when a group is upgraded
_VALUE_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Object:
    id: str
    """Its type, a colon and its name."""
    facts: Mapping[str, Fact]

    def __getitem__(self, name: str) -> Any:
        return self.facts[name].value

    def read(self, model: type[M]) -> M:
        """The values, validated as `model`."""
        return model.model_validate({name: fact.value for name, fact in self.facts.items()})

    def describe(self) -> str:
        """For a model: a line for each fact, whose texts are quoted so as to stay on it."""
        return "\n".join(
            f"{quoted(self.id)} {quoted(fact.name)} = {quoted(fact.value)} (from "
            f"{quoted(fact.source)}, {datetime.fromtimestamp(fact.at, UTC):%Y-%m-%d %H:%M} UTC)"
            for fact in self.facts.values()
        )


class World:
    """Reads the world model."""

    def __init__(self, store: SessionStore) -> None:
        self._store = store

    async def get(
        self, object_id: str, chat: Chat | int | None = None, *, shared: bool = True
    ) -> Object | None:
        """The shared facts, and those of `chat`. Where both have one, the newer counts."""
        facts = [
            FACT.decode(value)
            for place in places(self._store, chat, shared)
            async for _, value in place.scan(prefix_of(object_id))
        ]
        newest = {fact.name: fact for fact in sorted(facts, key=lambda fact: fact.at)}
        return Object(object_id, newest) if newest else None

    async def ids(
        self,
        prefix: str = "",
        chat: Chat | int | None = None,
        *,
        shared: bool = True,
        after: str = "",
        limit: int = 100,
    ) -> list[str]:
        """In order, from just past `after`. The prefix `job:` gives the objects of that type."""
        keys = {
            key
            for place in places(self._store, chat, shared)
            for key, _ in await place.page(INDEX + prefix, INDEX + after, limit)
        }
        return [key.removeprefix(INDEX) for key in sorted(keys)[:limit]]


def quoted(value: Any, limit: int = _VALUE_CHARS) -> str:
    return clipped(to_json(value).decode(), limit)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [cut]"


def places(store: SessionStore, chat: Chat | int | None, shared: bool) -> list[Records]:
    own: list[Records] = [ChatData(store, as_chat(chat))] if chat else []
    return [Records(store, _SHARED), *own] if shared else own
