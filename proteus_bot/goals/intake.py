"""Takes each stored event through the reducers and attention, and hands it to subscribers.

All events pass through one session, in order, so two can never both raise the same goal. Nothing
slow happens there: models are asked in the goal's session, and each subscriber has its own.
"""

import asyncio
import hashlib
import inspect
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from proteus_bot.agent import Chat
from proteus_bot.agent.concurrency import call
from proteus_bot.agent.tools import TIMEOUT_SECONDS
from proteus_bot.goals import events
from proteus_bot.goals.attention import Attention, Ignore, Raise, Record
from proteus_bot.goals.events import ENVELOPE, Envelope, Event, Reaction, Reactions, matching
from proteus_bot.goals.goal import GOAL, Goal, Step, find_goal, merged_key, record_of
from proteus_bot.goals.world import Update, clipped, puts_for, quoted
from proteus_bot.redaction import redact
from proteus_bot.runtime.chats import as_chat
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.facts import Fact
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.records import DAY, key_by_time, put_for_chat
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.store import Charge, Conflict, Item, Post, Put, Release, StoreUnavailable

log = logging.getLogger(__name__)

SUBSCRIBER_LANE = "subscriber"
_RAISED = "raised"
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


class _Backlog(Handler):
    def give_up(self, hold: Hold, reason: str) -> None:
        set_aside(hold, hold.items[:1], reason)
        hold.staged.charges += (events.unqueued(item.body) for item in hold.items[:1])


class Intake(_Backlog):
    def __init__(self, runtime: Runtime, reactions: Reactions, retention: float) -> None:
        self._runtime, self._store = runtime, runtime.store
        self._reactions, self._retention = reactions, retention

    async def handle(self, hold: Hold) -> Release:
        for item in hold.items:
            try:
                await self._take(hold, item)
            except Conflict:  # a fact changed under us, and what is not committed comes again
                break
            except Exception:
                if not hold.staged.consume:
                    raise
                break  # it comes first in the next claim, where the failure counts against it alone
        return Release()

    async def _take(self, hold: Hold, item: Item) -> None:
        envelope = ENVELOPE.decode(item.body)
        at = envelope.event.at or datetime.fromtimestamp(item.at, UTC)
        envelope = replace(envelope, event=envelope.event.model_copy(update={"at": at}))
        event, chat = envelope.event, envelope.cause.chat
        envelope.becomes_the_cause()
        try:
            objects = await self._reduce(hold, item, envelope, at.timestamp())
            rule, decision = await self._attend(event)
        except _ReactionFailed as failure:
            self._runtime.observer.set_aside(events.LANE)
            set_aside(hold, [item], str(failure), chat)
            hold.staged.charges.append(events.unqueued(item.body))
            return
        outcome = "recorded"
        if isinstance(decision, Raise):
            goal = self._goal(hold, envelope, objects, rule, decision)
            outcome = await self._raise(hold, goal, decision.key)
        if not isinstance(decision, Ignore):
            record = EVENT_RECORD.encode(EventRecord(event, outcome))
            put_for_chat(hold.staged, chat, Put(events.SCOPE, event.id, record, self._retention))
        for subscriber in matching(self._reactions.subscribers, event):
            session = f"{SUBSCRIBER_LANE}:{subscriber.name}"
            events.queue(hold.staged, Post(session, ENVELOPE.encode(envelope)))
        _finish(hold, item)
        if isinstance(decision, Raise):  # the next event must find this goal
            await hold.commit()

    async def _reduce(self, hold: Hold, item: Item, envelope: Envelope, at: float) -> list[str]:
        """Commits the event's facts, so that rules can read them, and returns their objects."""
        if hold.lease.state and (reduced := _REDUCED.decode(hold.lease.state)).item == item.id:
            return reduced.objects
        event = envelope.event
        facts: list[tuple[Chat | None, Fact]] = [(envelope.cause.chat, f) for f in envelope.results]
        for reducer in matching(self._reactions.reducers, event):
            async with _guarded(reducer, event):
                for update in await _updates(await call(reducer.function, event)):
                    facts += update.as_facts(f"{event.source}:{event.id}", at)
        objects = list(dict.fromkeys(fact.object for _, fact in facts))[:_MAX_OBJECTS]
        if puts := await puts_for(self._store, facts):
            hold.staged.puts += puts
            hold.staged.state = _REDUCED.encode(_Reduced(item.id, objects))
            await hold.commit()
        return objects

    async def _attend(self, event: Event) -> tuple[str, Attention]:
        """The first rule that answers decides."""
        for rule in matching(self._reactions.rules, event):
            async with _guarded(rule, event):
                decision = await call(rule.function, event)
                if isinstance(decision, Attention):
                    return rule.name, decision
                if decision is not None:
                    raise TypeError("A rule returns Ignore(), Record(), Raise(...) or None.")
        return "", Record()

    def _goal(
        self, hold: Hold, envelope: Envelope, objects: list[str], rule: str, wish: Raise
    ) -> Goal:
        event, cause, now = envelope.event, envelope.cause, hold.now()
        chat = as_chat(wish.chat, wish.topic) if wish.chat else cause.chat
        if chat and chat.channel not in self._runtime.channels:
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
                Step(now, "event", f"{event.type} {event.id} from {event.source}"),
                Step(now, "world", f"facts about {', '.join(objects) or 'nothing'}"),
                Step(now, "attention", f"raised by {rule}: {wish.objective}"),
            ],
        )

    async def _raise(self, hold: Hold, goal: Goal, key: str | None) -> str:
        """Starts the goal, unless another has the matter or a limit forbids it, and says which."""
        creator = goal.creator.user.id if goal.creator else None
        parts = goal.rule, goal.chat, creator, goal.objective if key is None else key
        matter = hashlib.sha256(repr(parts).encode()).hexdigest()
        [earlier_id] = await self._store.get(_RAISED, matter)
        earlier = await find_goal(self._store, earlier_id.decode()) if earlier_id else None
        if earlier and earlier.absorbs_events(hold.now()):
            hold.staged.charges.append(Charge(merged_key(earlier.id), 1, self._retention))
            return f"merged into the goal {earlier.id}"
        rate = f"raised:{goal.rule}"
        [this_hour] = await self._store.counters(rate)
        if goal.depth > goal.limits.depth or this_hour >= goal.limits.per_hour:
            limit = "depth" if goal.depth > goal.limits.depth else "per_hour"
            log.warning("The rule %s raised no goal: its limit `%s` is reached", goal.rule, limit)
            return f"held back by the limit {limit} of {goal.rule}"
        record = record_of(goal.id)
        record.keep(hold.staged, goal.chat, GOAL.encode(goal))
        lifetime = self._retention + goal.cooldown + _LONGEST_GOAL
        hold.staged.puts.append(Put(_RAISED, matter, goal.id.encode(), lifetime))
        hold.staged.charges.append(Charge(rate, 1, _HOUR))
        hold.staged.posts.append(Post(record.session, b""))
        return f"raised the goal {goal.id}"


class Subscribers(_Backlog):
    """Each gets its events in order and at least once. One that keeps raising loses only its own
    copy of the event, which is set aside."""

    def __init__(self, subscribers: list[Reaction]) -> None:
        self._functions = {f"{SUBSCRIBER_LANE}:{one.name}": one.function for one in subscribers}

    async def handle(self, hold: Hold) -> Release:
        for item in hold.items:
            envelope = ENVELOPE.decode(item.body)
            envelope.becomes_the_cause()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await call(self._functions[hold.session], envelope.event)
            _finish(hold, item)
            await hold.commit()
        return Release()


def _finish(hold: Hold, item: Item) -> None:
    hold.consume([item])
    hold.staged.charges.append(events.unqueued(item.body))


@asynccontextmanager
async def _guarded(reaction: Reaction, event: Event) -> AsyncIterator[None]:
    """Reducers and rules are deterministic, so trying a failed one again would only hold all up."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            yield
    except StoreUnavailable:
        raise
    except Exception as error:
        log.exception("%s raised, so the event %r is set aside", reaction.name, event.id)
        raise _ReactionFailed(redact(f"{reaction.name}: {type(error).__name__}: {error}")) from None


async def _updates(returned: Any) -> list[Update]:
    if inspect.isasyncgen(returned):
        returned = [update async for update in returned]
    updates = [returned] if isinstance(returned, Update) else list(returned or ())
    if not all(isinstance(update, Update) for update in updates):
        raise TypeError("A reducer returns an Update, several, or None.")
    return updates
