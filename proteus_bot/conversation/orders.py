"""Decides what an order ends: a `/stop`, a `/new`, an erasure, a move or a new message. No I/O."""

from collections.abc import Iterator
from itertools import takewhile

from proteus_bot.chat import Chat
from proteus_bot.conversation.state import ConversationState
from proteus_bot.conversation.work import Cancel, Mail, is_unsorted, sender_of
from proteus_bot.messaging.entries import Control, Entry, Incoming, Invocation, Moved, Origin
from proteus_bot.messaging.stops import Stop
from proteus_bot.runs.waiting import Wait
from proteus_bot.store import Item


def is_for_whole_chat(entry: Entry) -> bool:
    return isinstance(entry, Moved) or is_erasure(entry)


def is_erasure(entry: Entry) -> bool:
    return isinstance(entry, Control) and entry.action in ("forget", "erase")


def stops_all(entry: Entry) -> bool:
    return isinstance(entry, Control) and entry.action == "stop" and entry.origin.user.is_owner


def overtaken(mail: Mail, item: Item, order: Control) -> list[tuple[Item, Origin]]:
    """What waits before an order and ends with it: its sender's, or all for an owner's `/stop`."""
    return [
        (earlier, entry.origin)
        for earlier, entry in takewhile(lambda one: one[0] is not item, mail)
        if isinstance(entry, Incoming | Invocation)
        and _is_ended_by(order, entry, is_own=sender_of(entry) == sender_of(order))
    ]


def _is_ended_by(order: Control, entry: Incoming | Invocation, *, is_own: bool) -> bool:
    if isinstance(entry, Incoming):
        return entry.is_addressed and (is_own or stops_all(order) or is_erasure(order))
    if is_unsorted(entry):
        return is_own or stops_all(order)
    return is_own and order.action == "stop" and not entry.is_update


def cancel_of(ended: list[tuple[Item, Origin]], order: Control, ends_a_turn: bool) -> Cancel:
    """Each caller is told, and each sender once, unless their parked turn's end will say so."""
    tell = {origin.receipt or origin.user.id: origin for _, origin in ended}
    if ends_a_turn:
        tell.pop(order.origin.user.id, None)
    return Cancel([item for item, _ in ended], list(tell.values()))


def superseded(state: ConversationState, item: Item, entry: Entry) -> Iterator[Wait]:
    """The waits that this entry does away with."""
    action = entry.action if isinstance(entry, Control) else None
    for parked in state.parked:
        # A message that was written before the card appeared says nothing about it.
        is_later = isinstance(entry, Incoming) and item.at >= parked.since
        if is_for_whole_chat(entry):
            yield from parked.waiting.waits
        elif (action or is_later) and sender_of(entry) == str(parked.origin.user.id):
            yield from (wait for wait in parked.waiting.waits if wait.yields_to_asker(action))
        elif isinstance(entry, Control) and entry.origin.user.is_owner:
            yield from parked.waiting.recoveries


def awaited_moves(mail: Mail, chat: Chat) -> list[Item]:
    """The items that hold this chat still until the history of its old id has come."""
    return [item for item, entry in mail if isinstance(entry, Moved) and entry.new.key == chat.key]


def move_ahead(mail: Mail, chat: Chat) -> Moved | None:
    """The chat's move to a new id, if that is the next order in its mailbox."""
    order = next((entry for _, entry in mail if isinstance(entry, Moved | Control)), None)
    return order if isinstance(order, Moved) and order.new.key != chat.key else None


def waiting_stops(mail: Mail) -> list[Stop]:
    """The `/stop` commands that have not been carried out yet."""
    return [
        Stop.by(entry.origin)
        for _, entry in mail
        if isinstance(entry, Control) and entry.action == "stop"
    ]


def is_not_theirs_to_stop(state: ConversationState, mail: Mail, command: Origin) -> bool:
    """Whether a turn waits, parked or not yet begun, that only someone else could stop."""
    waiting = [one.origin for _, one in mail if isinstance(one, Incoming) and one.is_addressed]
    for parked in state.parked:
        if any(wait.yields_to_asker("stop") for wait in parked.waiting.waits):
            waiting.append(parked.origin)
    return any(map(Stop.by(command).is_refused_for, waiting))
