"""The kinds of work that a conversation can do next. `agenda.py` picks one."""

from dataclasses import dataclass, replace

from proteus_bot.conversation.state import ActiveTurn, ConversationState
from proteus_bot.messaging.entries import (
    AddTurns,
    Control,
    Entry,
    Incoming,
    Invocation,
    Moved,
    Origin,
    Wake,
    in_language,
)
from proteus_bot.runs.waiting import Wait
from proteus_bot.store import Item

Handled = Invocation | Control | AddTurns | Moved

Mail = list[tuple[Item, Entry]]

UNASKED, UNANSWERED = "update:?", "update:??"
"""In place of a handler, until the filters have been asked, and while one of them fails."""


@dataclass(frozen=True, slots=True)
class Recover:
    """Go on with the turn that was cut off."""

    active: ActiveTurn


@dataclass(frozen=True, slots=True)
class Answer:
    """Take a new turn for these messages."""

    items: list[Item]
    messages: list[Incoming]


@dataclass(frozen=True, slots=True)
class Resume:
    """Go on with the parked turn that this wakes."""

    item: Item
    wake: Wake


@dataclass(frozen=True, slots=True)
class Handle:
    """Deal with an entry that needs no model."""

    item: Item
    entry: Handled


@dataclass(frozen=True, slots=True)
class Withdraw:
    """End these waits, and do nothing until their wakes come, since a press may have been first."""

    waits: list[Wait]


@dataclass(frozen=True, slots=True)
class Drop:
    """Take these out of the mailbox, as there is nothing to do for them."""

    items: list[Item]


@dataclass(frozen=True, slots=True)
class Cancel:
    """Take out these, which were held back, and which a later order ends."""

    items: list[Item]
    tell: list[Origin]


@dataclass(frozen=True, slots=True)
class Rest:
    """Do nothing until then, or until more mail comes."""

    until: float | None


@dataclass(frozen=True, slots=True)
class Queue:
    """Like `Rest`, but also only until a turn slot is free."""

    until: float | None


Work = Recover | Answer | Resume | Handle | Withdraw | Drop | Cancel | Rest | Queue


def items_of(work: Work, items: list[Item]) -> list[Item]:
    """Those of the mailbox that the work is for."""
    match work:
        case Recover(active):
            return [item for item in items if item.id in active.items]
        case Answer(own) | Drop(own) | Cancel(own):
            return own
        case Resume(item) | Handle(item):
            return [item]
    return items[:1]


def adds_data(work: Work) -> bool:
    """Whether it is new work that may store something about the chat."""
    is_handled = isinstance(work, Handle) and isinstance(work.entry, Invocation | AddTurns)
    return is_handled or isinstance(work, Answer)


def asker_of(work: Work, state: ConversationState) -> Origin | None:
    """Who asks for it, if it is a message, a command or a press that has not been begun."""
    match work:
        case Answer(_, messages):
            return messages[-1].origin
        case Handle(_, Control(origin, action)) if action != "erase" and not origin.receipt:
            return origin if state.erasure_wait is None else None
        case Handle(item, Invocation(origin) as entry) if not entry.is_update:
            return None if item.id == state.invoking or item.id in state.retries else origin
    return None


def is_unsorted(entry: Entry) -> bool:
    """A message to the bot, of which no filter has said yet whether it is for the model."""
    return (
        isinstance(entry, Invocation) and entry.is_taken and entry.handler in (UNASKED, UNANSWERED)
    )


def sender_of(entry: Entry) -> str | None:
    if isinstance(entry, Incoming | Invocation | Control):
        return str(entry.origin.user.id)
    return None


def reader_of(work: Work) -> Origin | None:
    """Whom new work answers. A turn that goes on has its origin already."""
    match work:
        case Answer(_, messages):
            return messages[-1].origin
        case Handle(_, Invocation(origin) | Control(origin, "new" | "stop" | "forget")):
            return origin
        case Cancel(_, [origin]):
            return origin
    return None


def with_language(work: Work, language: str | None) -> Work:
    """For its reader. All that is then said to them goes by `User.language`."""
    match work:
        case Answer(items, messages) if language:
            return Answer(
                items, [replace(m, origin=in_language(m.origin, language)) for m in messages]
            )
        case Handle(item, Invocation(origin) | Control(origin) as entry) if language:
            return Handle(item, replace(entry, origin=in_language(origin, language)))
        case Cancel(items, [origin]):
            return Cancel(items, [in_language(origin, language)])
    return work
