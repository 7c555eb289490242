"""An event, and its way into the store."""

import secrets
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json

from proteus_bot.agent import Context
from proteus_bot.chat import NOWHERE, Chat, is_person
from proteus_bot.features.declarations import Reaction
from proteus_bot.features.facts import Fact
from proteus_bot.messaging.entries import Origin
from proteus_bot.nesting import is_nested_deeper
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Charge, OverCap, Post, Posted, SessionStore, Writes

LANE = "event"
QUEUE = f"{LANE}:all"
SCOPE = "events"
OWN_TYPES = "goal."
MAX_DATA_BYTES = 1 << 20
MAX_NESTING = 64
MAX_CHAIN = 16
"""However events cause one another, the chain ends here. A goal's own limit is lower."""
MAX_BACKLOG_BYTES = 256 << 20
"""Of events that wait, for attention or for a subscriber."""
_LEAST_BYTES = 4096
_CLOCK_TOLERANCE = 3600


def _as_stored(data: dict[str, Any]) -> dict[str, Any]:
    encoded = to_json(data, inf_nan_mode="null")
    if len(encoded) > MAX_DATA_BYTES:
        raise ValueError(f"it is larger than {MAX_DATA_BYTES} bytes as JSON")
    stored: dict[str, Any] = from_json(encoded)
    if is_nested_deeper(stored, MAX_NESTING):
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    return stored


_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Event(BaseModel):
    """Something that happened outside. All of it is untrusted text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    type: _Name
    data: Annotated[dict[str, Any], AfterValidator(_as_stored)] = Field(default_factory=dict)
    id: _Name = Field(default_factory=lambda: secrets.token_hex(16))
    """A later event with the same id is dropped."""
    source: _Name = "app"
    at: AwareDatetime | None = None
    """When it happened. By default, when it was stored."""


@dataclass(frozen=True, slots=True)
class Cause:
    """What the bot itself knows of where an event came from. No sender can set it."""

    depth: int = 0
    creator: Origin | None = None
    chat: Chat | None = None
    """The chat that the event belongs to, and is erased with."""


current_cause: ContextVar[Cause] = ContextVar("cause", default=Cause())  # noqa: B039 (it is frozen)
"""Set while a goal runs or an event is handled, for the events that it publishes."""


def cause_for(by: Context | None) -> Cause:
    """Of an event that is published now. Within a goal, the goal's own cause stands."""
    if by is None or current_cause.get().depth:
        return current_cause.get()
    creator = Origin(by.user, by.chat) if is_person(by.user) else None
    return Cause(0, creator, None if by.chat == NOWHERE else by.chat)


@dataclass(frozen=True, slots=True)
class Envelope:
    """An event as it is queued, with its cause."""

    event: Event
    cause: Cause
    results: list[Fact] = field(default_factory=list)
    """What a finished goal adds to the world model."""

    def becomes_the_cause(self) -> None:
        """Of whatever this task publishes from now on."""
        current_cause.set(replace(self.cause, depth=self.cause.depth + 1))

    def queued(self, cap: int | None = None) -> Writes:
        return queued(Post(QUEUE, ENVELOPE.encode(self), f"event:{self.event.id}"), cap)


ENVELOPE: Codec[Envelope] = Codec(Envelope)


class EventRefused(ValueError):
    pass


class BacklogFull(Exception):
    """Nothing was stored, so the same event can be sent again."""


def queued(post: Post, cap: int | None = None) -> Writes:
    """The backlog is a counter, since a post's own cap is too low and spends the event's id.

    It starts afresh each day, so a miscount does not last.
    """
    return Writes.of(post, Charge("backlog", _weight(post.body), DAY, cap))


def unqueued(body: bytes) -> Charge:
    return Charge("backlog", -_weight(body), DAY)


def _weight(body: bytes) -> int:
    return max(len(body), _LEAST_BYTES)


async def publish(store: SessionStore, event: Event, cause: Cause) -> bool:
    """Returns once the event is stored, or False if it is a duplicate."""
    if event.type.startswith(OWN_TYPES):
        raise EventRefused(f"type: those that begin with {OWN_TYPES!r} are the bot's own.")
    # A fact from the future could not be updated until then.
    if event.at and not 0 <= event.at.timestamp() <= store.clock.now() + _CLOCK_TOLERANCE:
        raise EventRefused("at: it is in the future, or before 1970. Check the sender's clock.")
    if cause.depth > MAX_CHAIN:
        raise EventRefused(f"More than {MAX_CHAIN} events caused one another. Break the loop.")
    # A dedupe key lasts a day, and a recorded event for the whole retention.
    if any(await store.get(SCOPE, event.id)):
        return False
    writes = Envelope(event, cause).queued(MAX_BACKLOG_BYTES)
    try:
        is_new = await store.write(writes) == [Posted.STORED]
    except OverCap:
        raise BacklogFull(
            f"{MAX_BACKLOG_BYTES >> 20} MB of events wait to be handled. Send it again later."
        ) from None
    if not is_new:
        await store.write(Writes(charges=[unqueued(writes.posts[0].body)]))
    return is_new


def matching(reactions: Iterable[Reaction], role: str, event: Event) -> list[Reaction]:
    """The bot's own events must be asked for by name, or a rule for `*` would feed on itself."""
    is_own = event.type.startswith(OWN_TYPES)
    return [
        reaction
        for reaction in reactions
        if reaction.role == role
        and fnmatchcase(event.type, reaction.pattern)
        and (not is_own or reaction.pattern.startswith(OWN_TYPES))
    ]
