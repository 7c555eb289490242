"""Takes each stored event through the reducers and attention, and hands it to subscribers.

All events pass through one session, in order, so two can never both raise the same goal. Nothing
slow happens there: models are asked in the goal's session, and each subscriber has its own.
"""

import hashlib
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TypeVar

from pydantic_core import to_json

from proteus_bot.agent.calling import Failed, attempt, call, run
from proteus_bot.chat import Chat, as_chat
from proteus_bot.features.builtin import Service
from proteus_bot.features.declarations import Reaction
from proteus_bot.features.facts import FACTS
from proteus_bot.features.goals import events
from proteus_bot.features.goals.attention import Attention, Ignore, Raise, Record
from proteus_bot.features.goals.events import ENVELOPE, Envelope, Event, matching
from proteus_bot.features.goals.goal import (
    GOAL,
    Goal,
    TraceLine,
    find_goal,
    merged_key,
    record_of,
)
from proteus_bot.features.goals.world import World, clipped, quoted
from proteus_bot.features.goals.world_changes import Update, WorldChange, WorldFull, puts_for
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatData, ChatProcessor, listed_in
from proteus_bot.redaction import redact
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, LaneObserver
from proteus_bot.sessions.records import DAY, key_by_time, name_for, nudge
from proteus_bot.store import Charge, Conflict, Item, Post, Put, Release, SessionStore, Writes
from proteus_bot.store.base import CLAIM_ITEMS

T = TypeVar("T")

log = get_logger(__name__)

SUBSCRIBER_LANE = "subscriber"
_RAISED = "raised"
_ERASED, _ERASED_SECONDS = "events-erased", 30 * DAY
_EVENT_CHARS = 6000
_MAX_OBJECTS = 20
_HOUR = 3600
_LONGEST_GOAL = 30 * DAY


@dataclass(frozen=True, slots=True)
class EventRecord:
    event: Event
    outcome: str


@dataclass(frozen=True, slots=True)
class _Reduced:
    """The session's state: the last item whose facts are stored. A reducer that counts must not
    see it again after a crash."""

    item: int
    objects: list[str]


EVENT_RECORD: Codec[EventRecord] = Codec(EventRecord)
_REDUCED: Codec[_Reduced] = Codec(_Reduced)


class _ReactionFailed(Exception):
    pass


class _Backlog(ChatProcessor):
    """A processor of queued events."""

    def chat_of(self, session: HeldSession, item: Item) -> Chat | None:
        return ENVELOPE.decode(item.body).cause.chat

    def set_aside(self, session: HeldSession, items: Sequence[Item], reason: str) -> None:
        super().set_aside(session, items, reason)
        session.stage(*(events.unqueued(item.body) for item in items))


class Intake(Service, _Backlog):
    """The one session that every event passes. It also moves a chat's facts to its new id."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        observer: LaneObserver,
        reactions: Sequence[Reaction],
        retention: float,
    ) -> None:
        self.world = World(store)
        self._store, self._channels, self._observer = store, channels, observer
        self._reactions, self._retention = reactions, retention

    def lanes(self) -> Mapping[str, Lane]:
        lanes = {events.LANE: Lane(self)}
        if subscribers := [one for one in self._reactions if one.role == "subscriber"]:
            lanes[SUBSCRIBER_LANE] = Lane(Subscribers(subscribers))
        return lanes

    async def wind_down(self, chat: Chat) -> Writes | None:
        """Its events that still wait would store its words after the erasure."""
        return Writes() if _has_any_of(chat, (await self._store.peek(events.QUEUE)).items) else None

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """Leaves word for those that it did not wait for: too far back to be seen, or too slow."""
        items = (await self._store.peek(events.QUEUE)).items
        if len(items) < CLAIM_ITEMS and not _has_any_of(chat, items):
            return Writes()
        erased_at = str(self._store.clock.now()).encode()
        return Writes.of(Put(_ERASED, name_for(chat.key), erased_at, _ERASED_SECONDS))

    async def move(self, old: Chat, new: Chat) -> Writes:
        return await ChatData(self._store, old).move(FACTS, new)

    async def process(self, session: HeldSession) -> Release:
        for item in session.items:
            try:
                await self._take(session, item)
            except Conflict:  # a fact changed under us, and what is not committed comes again
                break
            except Exception:
                if not session.is_consuming:
                    raise
                break  # it comes first in the next claim, where the failure counts against it alone
        return Release()

    async def _take(self, session: HeldSession, item: Item) -> None:
        envelope = ENVELOPE.decode(item.body)
        at = envelope.event.at or datetime.fromtimestamp(item.at, UTC)
        envelope = replace(envelope, event=envelope.event.model_copy(update={"at": at}))
        event, chat = envelope.event, envelope.cause.chat
        envelope.becomes_the_cause()
        erased = await self._erased_since(session, item, chat) if chat else None
        try:
            objects = await self._reduce(session, item, envelope, erased)
            rule, decision = await self._attend(event)
        except (_ReactionFailed, WorldFull) as failure:
            if erased:
                log.error("The event %r is dropped, as its chat is erased. %s", event.id, failure)
                _finish(session, item)
                return
            log.error("The event %r is set aside. %s", event.id, failure)
            self._observer.set_aside(events.LANE)
            self.set_aside(session, [item], str(failure))
            await _commit_for(session, chat, erased)
            return
        outcome = "recorded"
        if isinstance(decision, Raise):
            goal = self._goal(session, envelope, objects, rule, decision)
            if not _is_same(goal.chat, erased):
                outcome = await self._raise(session, goal, decision.key)
        if not (erased or isinstance(decision, Ignore)):
            record = EVENT_RECORD.encode(EventRecord(event, outcome))
            session.stage(listed_in(chat, Put(events.SCOPE, event.id, record, self._retention)))
        for subscriber in matching(self._reactions, "subscriber", event):
            mailbox = f"{SUBSCRIBER_LANE}:{subscriber.name}"
            session.stage(events.queued(Post(mailbox, ENVELOPE.encode(envelope))))
        _finish(session, item)
        if chat or isinstance(decision, Raise):  # the next event must find this goal
            await _commit_for(session, chat, erased)

    async def _erased_since(self, session: HeldSession, item: Item, chat: Chat) -> Chat | None:
        """The event's chat, if that was erased while it waited. Nothing is stored for it then."""
        [erased_at] = await self._store.get(_ERASED, key := name_for(chat.key))
        if erased_at and item.at <= float(erased_at):
            return chat
        if erased_at:  # all the older ones have passed
            await session.commit()
            await session.write(Put(_ERASED, key, None, expect=erased_at))
        return None

    async def _reduce(
        self, session: HeldSession, item: Item, envelope: Envelope, erased: Chat | None
    ) -> list[str]:
        """Commits the event's facts, so that rules can read them, and returns their objects."""
        if session.state and (reduced := _REDUCED.decode(session.state)).item == item.id:
            return reduced.objects
        event = envelope.event
        facts: list[WorldChange] = [(envelope.cause.chat, f) for f in envelope.results]
        for reducer in matching(self._reactions, "reducer", event):
            facts += await _guarded(_facts_of, reducer, event)
        facts = [(chat, fact) for chat, fact in facts if not _is_same(chat, erased)]
        objects = list(dict.fromkeys(fact.object for _, fact in facts))[:_MAX_OBJECTS]
        if puts := await puts_for(self._store, facts):
            session.stage(*puts)
            session.stage_state(_REDUCED.encode(_Reduced(item.id, objects)))
            await _commit_for(session, envelope.cause.chat, erased)
        return objects

    async def _attend(self, event: Event) -> tuple[str, Attention]:
        """The first rule that answers decides."""
        for rule in matching(self._reactions, "attention rule", event):
            if decision := await _guarded(_decision_of, rule, event):
                return rule.name, decision
        return "", Record()

    def _goal(
        self, session: HeldSession, envelope: Envelope, objects: list[str], rule: str, wish: Raise
    ) -> Goal:
        event, cause, now = envelope.event, envelope.cause, session.now()
        chat = as_chat(wish.chat, wish.topic) if wish.chat else cause.chat
        if chat and chat.channel not in self._channels:
            log.warning("The rule %s names a chat, but %s is not set up", rule, chat.channel)
            chat = None
        return Goal(
            id=key_by_time(now),
            rule=rule,
            objective=wish.objective,
            event=quoted(event, _EVENT_CHARS),
            about=list(dict.fromkeys([*sorted(wish.about), *objects])),
            chat=chat,
            creator=cause.creator,
            grants=frozenset(wish.grants),
            approvers=wish.approvers,
            only_if=wish.only_if,
            cooldown=wish.cooldown,
            limits=wish.limits,
            depth=cause.depth + 1,
            title=clipped(wish.objective, 200),
            path=[
                TraceLine(now, "event", f"{event.type} {event.id} from {event.source}"),
                TraceLine(now, "world", f"facts about {', '.join(objects) or 'nothing'}"),
                TraceLine(now, "attention", f"raised by {rule}: {wish.objective}"),
            ],
        )

    async def _raise(self, session: HeldSession, goal: Goal, key: str | None) -> str:
        """Starts the goal, unless another has the matter or a limit forbids it, and says which."""
        creator = goal.creator.user.id if goal.creator else None
        parts = goal.rule, goal.chat, creator, goal.objective if key is None else key
        matter = hashlib.sha256(repr(parts).encode()).hexdigest()
        [earlier_id] = await self._store.get(_RAISED, matter)
        earlier = await find_goal(self._store, earlier_id.decode()) if earlier_id else None
        if earlier and earlier.absorbs_events(session.now()):
            session.stage(Charge(merged_key(earlier.id), 1, self._retention))
            return f"merged into the goal {earlier.id}"
        rate = f"raised:{goal.rule}"
        [this_hour] = await self._store.counters(rate)
        if goal.depth > goal.limits.depth or this_hour >= goal.limits.per_hour:
            limit = "depth" if goal.depth > goal.limits.depth else "per_hour"
            log.warning("The rule %s raised no goal: its limit `%s` is reached", goal.rule, limit)
            return f"held back by the limit {limit} of {goal.rule}"
        record = record_of(self._store, goal.id)
        session.stage(record.keep(goal.chat, GOAL.encode(goal)))
        lifetime = self._retention + goal.cooldown + _LONGEST_GOAL
        session.stage(Put(_RAISED, matter, goal.id.encode(), lifetime))
        session.stage(Charge(rate, 1, _HOUR))
        session.stage(nudge(record.session))
        return f"raised the goal {goal.id}"


class Subscribers(_Backlog):
    """The subscribers' sessions. Each gets its events in order and at least once. One that keeps
    raising loses only its own copy of the event, which is set aside."""

    def __init__(self, subscribers: list[Reaction]) -> None:
        self._functions = {f"{SUBSCRIBER_LANE}:{one.name}": one.function for one in subscribers}

    async def process(self, session: HeldSession) -> Release:
        for item in session.items:
            envelope = ENVELOPE.decode(item.body)
            envelope.becomes_the_cause()
            await call(self._functions[session.id], envelope.event)
            _finish(session, item)
            await session.commit()
        return Release()


def _is_same(chat: Chat | None, other: Chat | None) -> bool:
    return bool(chat and other and chat.key == other.key)


def _has_any_of(chat: Chat, items: Sequence[Item]) -> bool:
    trace = to_json(str(chat.id))[1:-1]
    for item in items:
        with suppress(ValueError):  # it will be set aside
            if trace in item.body and _is_same(ENVELOPE.decode(item.body).cause.chat, chat):
                return True
    return False


async def _commit_for(session: HeldSession, chat: Chat | None, erased: Chat | None) -> None:
    """Conflicts if the event's chat has been erased since that was looked up."""
    if chat and not erased:
        session.stage(Put(_ERASED, name_for(chat.key), None, expect=None))
    await session.commit()


def _finish(session: HeldSession, item: Item) -> None:
    session.consume([item])
    session.stage(events.unqueued(item.body))


async def _guarded(
    ask: Callable[[Reaction, Event], Awaitable[T]], reaction: Reaction, event: Event
) -> T:
    """Reducers and rules are deterministic, so trying a failed one again would only hold all up."""
    answer: T | Failed = await attempt(ask, reaction, event)
    if not isinstance(answer, Failed):
        return answer
    error = answer.error
    log.error("%s raised", reaction.name, exc_info=error)
    raise _ReactionFailed(redact(f"{reaction.name}: {type(error).__name__}: {error}"))


async def _decision_of(rule: Reaction, event: Event) -> Attention | None:
    decision = await run(rule.function, event)
    if not isinstance(decision, Attention | None):
        raise TypeError("A rule returns Ignore(), Record(), Raise(...) or None.")
    return decision


async def _facts_of(reducer: Reaction, event: Event) -> list[WorldChange]:
    returned = await run(reducer.function, event)
    if inspect.isasyncgen(returned):
        returned = [update async for update in returned]
    elif inspect.isgenerator(returned):
        returned = await run(list, returned)
    updates = [returned] if isinstance(returned, Update) else list(returned or ())
    if not all(isinstance(update, Update) for update in updates):
        raise TypeError("A reducer returns an Update, several, or None.")
    assert event.at
    source, at = f"{event.source}:{event.id}", event.at.timestamp()
    return [fact for update in updates for fact in update.as_changes(source, at)]
