"""The world model: what is true now of each object, outside any transcript.

A fact is one record, among its chat's data or in the shared scope, so reading an object is one
range scan however many there are.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, SkipValidation
from pydantic.dataclasses import dataclass as validated_dataclass
from pydantic_core import to_json, to_jsonable_python

from proteus_bot.chat import Chat, as_chat
from proteus_bot.features.facts import FACT, Fact, prefix_of
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.sessions.records import Records
from proteus_bot.store import Put, SessionStore

M = TypeVar("M", bound=BaseModel)

_SHARED = "world"
_INDEX = "fact/of/"  # among the facts, so that it moves with them when a group is upgraded
_MAX_ID = 400
_VALUE_CHARS = 1000


@validated_dataclass(frozen=True, slots=True, config=ConfigDict(defer_build=True))
class Update:
    """What a reducer learned of one object, whose id is `type:name`."""

    object: str
    facts: SkipValidation[Mapping[str, Any] | BaseModel]
    chat: Chat | int | None = None
    """The chat that the facts belong to. Without one they are shared."""
    at: AwareDatetime | None = None
    """When they became true, if not at the event's own time."""

    def __post_init__(self) -> None:
        kind, _, name = self.object.partition(":")
        if not (kind and name and len(self.object) <= _MAX_ID):
            raise ValueError(f"Write an object's id as type:name, in up to {_MAX_ID} characters.")

    def as_facts(self, source: str, at: float) -> list[tuple[Chat | None, Fact]]:
        at = self.at.timestamp() if self.at else at
        chat = as_chat(self.chat) if self.chat else None
        return [
            (chat, Fact(self.object, name, value, source, at))
            for name, value in to_jsonable_python(self.facts).items()
        ]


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
            for place in _places(self._store, chat, shared)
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
            for place in _places(self._store, chat, shared)
            for key, _ in await place.page(_INDEX + prefix, _INDEX + after, limit)
        }
        return [key.removeprefix(_INDEX) for key in sorted(keys)[:limit]]


async def puts_for(store: SessionStore, facts: Iterable[tuple[Chat | None, Fact]]) -> list[Put]:
    """Writes, by compare-and-set, the facts that are no older than those stored."""
    by_place: dict[Records, dict[str, Fact]] = {}
    for chat, fact in sorted(facts, key=lambda pair: pair[1].at):
        [place] = _places(store, chat, shared=chat is None)
        by_place.setdefault(place, {})[fact.key] = fact
    puts = []
    for place, fresh in by_place.items():
        for fact, stored in zip(fresh.values(), await place.get_many(fresh), strict=True):
            if stored is None:
                puts.append(place.put(_INDEX + fact.object, b"1"))
            if stored is None or FACT.decode(stored).at <= fact.at:
                puts.append(place.put(fact.key, FACT.encode(fact), expect=stored))
    return puts


def quoted(value: Any, limit: int = _VALUE_CHARS) -> str:
    return clipped(to_json(value).decode(), limit)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [cut]"


def _places(store: SessionStore, chat: Chat | int | None, shared: bool) -> list[Records]:
    own: list[Records] = [ChatData(store, as_chat(chat))] if chat else []
    return [Records(store, _SHARED), *own] if shared else own
