"""Changes to the world model, within its bounds.

Beside the facts lie the bytes that each object's take, and those that a whole place's take.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, SkipValidation
from pydantic.dataclasses import dataclass as validated_dataclass
from pydantic_core import to_jsonable_python

from proteus_bot.chat import Chat, as_chat
from proteus_bot.features.facts import FACT, FACTS, Fact, prefix_of
from proteus_bot.features.goals.world import INDEX, places
from proteus_bot.sessions.records import Records
from proteus_bot.store import Put, SessionStore

MAX_OBJECT_BYTES = 4 << 20
MAX_PLACE_BYTES = 256 << 20
_SIZE = f"{FACTS}size"
_MAX_ID = 400


class WorldFull(Exception):
    def __init__(self, whose: str, limit: int) -> None:
        super().__init__(
            f"The facts of {whose} would pass {limit >> 20} MB. "
            "Have a reducer delete an object with Update(id, None)."
        )


@dataclass(frozen=True, slots=True)
class Deletion:
    """Of the facts that an object had by then."""

    object: str
    at: float


WorldChange = tuple[Chat | None, Fact | Deletion]


@validated_dataclass(frozen=True, slots=True, config=ConfigDict(defer_build=True))
class Update:
    """What a reducer learned of one object, whose id is `type:name`. None deletes the object."""

    object: str
    facts: SkipValidation[Mapping[str, Any] | BaseModel | None]
    chat: Chat | int | None = None
    """The chat that the facts belong to. Without one they are shared."""
    at: AwareDatetime | None = None
    """When they became true, if not at the event's own time."""

    def __post_init__(self) -> None:
        kind, _, name = self.object.partition(":")
        if not (kind and name and len(self.object) <= _MAX_ID):
            raise ValueError(f"Write an object's id as type:name, in up to {_MAX_ID} characters.")

    def as_changes(self, source: str, at: float) -> list[WorldChange]:
        at = self.at.timestamp() if self.at else at
        chat = as_chat(self.chat) if self.chat else None
        if self.facts is None:
            return [(chat, Deletion(self.object, at))]
        return [
            (chat, Fact(self.object, name, value, source, at))
            for name, value in to_jsonable_python(self.facts).items()
        ]


async def puts_for(store: SessionStore, changes: Iterable[WorldChange]) -> list[Put]:
    """By compare-and-set. No change touches a newer fact. Raises `WorldFull`."""
    by_place: dict[Records, list[Fact | Deletion]] = {}
    for chat, change in sorted(changes, key=lambda pair: pair[1].at):
        [place] = places(store, chat, shared=chat is None)
        by_place.setdefault(place, []).append(change)
    return [put for place, own in by_place.items() for put in await _puts_in(place, own)]


async def _puts_in(place: Records, changes: list[Fact | Deletion]) -> list[Put]:
    keys = dict.fromkeys(one.key for one in changes if isinstance(one, Fact))
    stored = dict(zip(keys, await place.get_many(keys), strict=True))
    for deleted in {one.object for one in changes if isinstance(one, Deletion)}:
        stored |= {key: value async for key, value in place.scan(prefix_of(deleted))}
    objects: dict[str, dict[str, Fact]] = {one.object: {} for one in changes}
    growth = Counter(dict.fromkeys(objects, 0))
    for key, value in stored.items():
        if value:
            fact = FACT.decode(value)
            objects[fact.object][key] = fact
            growth[fact.object] -= len(value)
    for change in changes:
        facts = objects[change.object]
        if isinstance(change, Deletion):
            objects[change.object] = {key: f for key, f in facts.items() if f.at > change.at}
        elif facts.get(key := change.key, change).at <= change.at:
            facts[key] = change
    values = {}
    for name, facts in objects.items():
        for key, fact in facts.items():
            values[key] = FACT.encode(fact)
            growth[name] += len(values[key])
    puts = [
        place.put(key, values.get(key), expect=before)
        for key, before in stored.items()
        if values.get(key) != before
    ]
    return puts and puts + await _sizes(place, growth, {n for n in objects if not objects[n]})


async def _sizes(place: Records, growth: Counter[str], gone: set[str]) -> list[Put]:
    """Format version 1 kept no sizes, so of its facts only the growth counts."""
    added = {INDEX + name: size for name, size in growth.items()} | {_SIZE: growth.total()}
    puts = []
    for (key, more), before in zip(added.items(), await place.get_many(added), strict=True):
        size, name = max(int(before or 0) + more, 0), key.removeprefix(INDEX)
        if more > 0 and size > (limit := MAX_PLACE_BYTES if key == _SIZE else MAX_OBJECT_BYTES):
            raise WorldFull("all objects" if key == _SIZE else name, limit)
        puts.append(place.put(key, None if name in gone else b"%d" % size, expect=before))
    return puts
