"""Decides what a conversation does next. No I/O.

Items are taken in order, with three exceptions. What was cut off comes first, then verdicts
and an upgraded group's history. And a user who is over the rate limit is passed over, so as not to
hold up a group.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.conversation.state import Active, State
from proteus_bot.runtime.inbox import (
    Control,
    Entry,
    Incoming,
    Invocation,
    Moved,
    Origin,
    Recollection,
    Verdict,
    session_of,
)
from proteus_bot.runtime.stops import Stop
from proteus_bot.store import Item

Mail = list[tuple[Item, Entry]]

_LONGEST_SETTLE = 30.0


@dataclass(frozen=True, slots=True)
class Recover:
    active: Active


@dataclass(frozen=True, slots=True)
class Answer:
    items: list[Item]
    messages: list[Incoming]


@dataclass(frozen=True, slots=True)
class Handle:
    item: Item
    entry: Verdict | Invocation | Control | Recollection | Moved


@dataclass(frozen=True, slots=True)
class Withdraw:
    """And wait for the verdicts, since a press may have come first."""

    approvals: list[Approval]


@dataclass(frozen=True, slots=True)
class Drop:
    items: list[Item]


@dataclass(frozen=True, slots=True)
class Wait:
    until: float | None


Step = Recover | Answer | Handle | Withdraw | Drop | Wait


def next_step(state: State, mail: Mail, now: float) -> Step:
    if state.active:
        return Recover(state.active)
    for item, entry in mail:
        if isinstance(entry, Invocation) and item.id == state.invoking:
            return Handle(item, entry)
    for item, entry in mail:
        if isinstance(entry, Verdict) or (isinstance(entry, Recollection) and entry.come_first):
            return Handle(item, entry)
    deferred = {user for user, until in state.deferred.items() if until > now}
    ready = [(item, entry) for item, entry in mail if _sender(entry) not in deferred]
    if not ready:
        return Wait(min((state.deferred[user] for user in deferred), default=None))
    item, entry = ready[0]
    if isinstance(entry, Incoming):
        return _answer(state, ready, now)
    approvals = list(_superseded(state, item, entry))
    return Withdraw(approvals) if approvals else Handle(item, entry)


def is_stopped(origin: Origin, mail: Mail) -> bool:
    """Whether a `/stop` for the turn already waits behind it."""
    session = session_of(origin.chat)
    return any(
        isinstance(entry, Control)
        and entry.action == "stop"
        and Stop(session, command=entry.origin).hits(origin, None)
        for _, entry in mail
    )


def _answer(state: State, mail: Mail, now: float) -> Step:
    batch = _batch(mail)
    items, messages = [item for item, _ in batch], [message for _, message in batch]
    settled_at = min(items[-1].at + messages[-1].settle, items[0].at + _LONGEST_SETTLE)
    if messages[-1].settle and settled_at > now:
        return Wait(settled_at)
    if not any(message.is_addressed for message in messages):
        return Drop(items)
    approvals = list(_superseded(state, items[-1], messages[-1]))
    return Withdraw(approvals) if approvals else Answer(items, messages)


def _batch(mail: Mail) -> list[tuple[Item, Incoming]]:
    """The first message, and those of its sender that can be answered with it."""
    batch: list[tuple[Item, Incoming]] = []
    for item, entry in mail:
        is_aside = isinstance(entry, Invocation) and entry.is_update
        if not batch or (_sender(entry) == _sender(batch[0][1]) and not is_aside):
            if not isinstance(entry, Incoming) or (batch and not _joins(batch[-1], item, entry)):
                break
            batch.append((item, entry))
        elif not batch[-1][1].settle:  # only an album or a paste reaches past someone else
            break
    return batch


def _joins(previous: tuple[Item, Incoming], item: Item, message: Incoming) -> bool:
    earlier_item, earlier = previous
    if earlier.origin.receipt or message.origin.receipt:
        return False  # each caller is owed an outcome of their own
    if earlier.is_addressed and message.is_addressed:
        return True
    return bool(earlier.settle) and item.at - earlier_item.at <= earlier.settle


def _superseded(state: State, item: Item, entry: Entry) -> Iterator[Approval]:
    """The open approvals that this entry does away with."""
    action = entry.action if isinstance(entry, Control) else None
    for suspended in state.suspended:
        # A message that was written before the card appeared says nothing about it.
        is_later = isinstance(entry, Incoming) and item.at >= suspended.since
        if isinstance(entry, Moved) or action in ("forget", "erase"):
            yield from suspended.approvals
        elif (action or is_later) and _sender(entry) == str(suspended.origin.user.id):
            yield from (a for a in suspended.approvals if a.call.approvers.asker_alone)


def _sender(entry: Entry) -> str | None:
    if isinstance(entry, Incoming | Invocation | Control):
        return str(entry.origin.user.id)
    return None
