"""Decides what a conversation does next. No I/O.

Items are taken in order, with these exceptions. What was cut off comes first, then wakes and an
upgraded group's history. A user who is over the rate limit is passed over, so as not to hold up a
group, and so is a handler that waits to be tried again. While a turn waits for a slot, or for a
failure to pass, later messages stay behind it, and commands go ahead. Several askers take turns.
What is not addressed to the bot holds up nobody else.
"""

from collections.abc import Iterator
from itertools import takewhile

from proteus_bot.chat import Chat, User
from proteus_bot.conversation.state import ConversationState, ParkedTurn, turns_of
from proteus_bot.conversation.work import (
    Answer,
    Cancel,
    Drop,
    Handle,
    Queue,
    Recover,
    Rest,
    Resume,
    Withdraw,
    Work,
    items_of,
)
from proteus_bot.messaging.entries import (
    AddTurns,
    Control,
    Entry,
    Flushed,
    Incoming,
    Invocation,
    Moved,
    Origin,
    Wake,
)
from proteus_bot.messaging.stops import Stop
from proteus_bot.runs.waiting import ForRecovery, Wait
from proteus_bot.sessions import fairness
from proteus_bot.store import Item

Mail = list[tuple[Item, Entry]]

_LONGEST_SETTLE = 30.0
_LONGEST_MOVE = 120.0


def next_work(
    state: ConversationState, mail: Mail, chat: Chat, now: float, *, may_answer: bool = True
) -> Work:
    if state.active:
        return Recover(state.active)
    for item, entry in mail:
        if isinstance(entry, Invocation) and item.id == state.invoking:
            return Handle(item, entry)
    for item, entry in mail:
        if isinstance(entry, Wake):
            return Resume(item, entry)
        if isinstance(entry, AddTurns) and entry.come_first:
            return Handle(item, entry)
    if not (ready := _ready(state, mail, now, may_answer)):
        times = [*state.deferred.values(), *(retry.at for retry in state.retries.values())]
        return Rest(min((time for time in times if time > now), default=None))
    ready = _from_next_asker(_without_bystanders(ready, now), state.served)
    item, entry = ready[0]
    match entry:
        case Incoming():
            return _answer(state, ready, now)
        case Moved() if entry.new.key == chat.key:  # the history is on its way from the old id
            return Rest(until) if (until := item.at + _LONGEST_MOVE) > now else Drop([item])
        case Wake() | Flushed():  # no erasure is waiting for it any more
            return Drop([item])
    waits = list(_superseded(state, item, entry))
    if isinstance(entry, Control) and (overtaken := _overtaken(mail, item, entry)):
        return _cancel(overtaken, entry, any(isinstance(wait, ForRecovery) for wait in waits))
    return Withdraw(waits) if waits else Handle(item, entry)


def needs_slot(work: Work, mail: Mail) -> bool:
    """A verdict needs none, and nor does a turn that it, a command or a move would wait for."""
    entries = (entry for _, entry in mail)
    if isinstance(work, Answer):
        return not any(isinstance(entry, Moved) for entry in entries)
    return isinstance(work, Recover | Resume) and not any(map(_is_urgent, entries))


def _is_urgent(entry: Entry) -> bool:
    if isinstance(entry, Wake):
        return entry.ending != "expired"
    return isinstance(entry, Invocation | Control)


def without_slot(state: ConversationState, mail: Mail, chat: Chat, now: float) -> Work:
    """In place of work that needs one."""
    match work := next_work(state, mail, chat, now, may_answer=False):
        case Rest(until):
            return Queue(until)
        case Recover() | Resume():
            return Queue(None)
    return work


def served_after(state: ConversationState, work: Work, mail: Mail, now: float) -> fairness.Served:
    if not isinstance(work, Answer | Handle):
        return state.served if mail else {}
    asker = _sender(work.messages[0] if isinstance(work, Answer) else work.entry)
    done = {item.id for item in items_of(work, [])}
    waiting = (_sender(entry) for item, entry in mail if item.id not in done)
    return fairness.after_serving(state.served, asker, now, waiting) if asker else state.served


def _without_bystanders(ready: Mail, now: float) -> Mail:
    """Less the newest messages of those who have not addressed the bot, if anything else waits."""
    askers = {_sender(one) for _, one in ready if isinstance(one, Incoming) and one.is_addressed}
    return [
        (item, entry)
        for item, entry in ready
        if not isinstance(entry, Incoming)
        or _sender(entry) in askers
        or item.at + _LONGEST_SETTLE <= now
    ] or ready


def _from_next_asker(ready: Mail, served: fairness.Served) -> Mail:
    """Nothing overtakes what is for the whole chat, and an owner's `/stop` overtakes nothing."""
    if not served:
        return ready
    ahead = takewhile(lambda one: not _is_for_whole_chat(one[1]), ready)
    askers = [(item, None if _stops_all(entry) else _sender(entry)) for item, entry in ahead]
    return ready[fairness.next_in_turn(askers, served) :] if askers else ready


def _is_for_whole_chat(entry: Entry) -> bool:
    return isinstance(entry, Moved) or _is_erasure(entry)


def _is_erasure(entry: Entry) -> bool:
    return isinstance(entry, Control) and entry.action in ("forget", "erase")


def _stops_all(entry: Entry) -> bool:
    return isinstance(entry, Control) and entry.action == "stop" and entry.origin.user.is_owner


def _overtaken(mail: Mail, item: Item, order: Control) -> list[tuple[Item, Origin]]:
    """What waits before an order and ends with it: its sender's, or all for an owner's `/stop`."""
    return [
        (earlier, entry.origin)
        for earlier, entry in takewhile(lambda one: one[0] is not item, mail)
        if isinstance(entry, Incoming | Invocation)
        and _is_ended_by(order, entry, is_own=_sender(entry) == _sender(order))
    ]


def _is_ended_by(order: Control, entry: Incoming | Invocation, *, is_own: bool) -> bool:
    if isinstance(entry, Incoming):
        return entry.is_addressed and (is_own or _stops_all(order))
    return is_own and order.action == "stop" and not entry.is_update


def _cancel(ended: list[tuple[Item, Origin]], order: Control, ends_a_turn: bool) -> Cancel:
    """Each caller is told, and each sender once, unless their parked turn's end will say so."""
    tell = {origin.receipt or origin.user.id: origin for _, origin in ended}
    if ends_a_turn:
        tell.pop(order.origin.user.id, None)
    return Cancel([item for item, _ in ended], list(tell.values()))


def _command_of(entry: Entry) -> tuple[str | None, str] | None:
    """Who calls which handler, for a command or a press."""
    if isinstance(entry, Invocation) and not entry.is_update:
        return _sender(entry), entry.handler
    return None


def _ready(state: ConversationState, mail: Mail, now: float, may_answer: bool) -> Mail:
    deferred = {user for user, until in state.deferred.items() if until > now}
    delayed = [parked for parked in state.parked if parked.waiting.recoveries]
    ready: Mail = []
    retrying: set[tuple[str | None, str] | None] = set()
    for item, entry in mail:
        if retrying and _is_erasure(entry):
            break  # what came before it must be over first
        if item.id in state.retries and state.retries[item.id].at > now:
            retrying.add(_command_of(entry))
        elif (command := _command_of(entry)) and command in retrying:
            continue  # or the earlier one would undo it
        elif isinstance(entry, Incoming) and not may_answer:
            continue
        elif not _must_wait(entry, deferred, delayed):
            ready.append((item, entry))
    return ready


def _must_wait(entry: Entry, deferred: set[str], delayed: list[ParkedTurn]) -> bool:
    if isinstance(entry, Invocation) and entry.is_update:  # such as a payment, which has no rate
        return False
    if not isinstance(entry, Incoming):
        return _sender(entry) in deferred
    user = entry.origin.user
    is_behind = not entry.origin.receipt and any(_holds_up(parked, user) for parked in delayed)
    return is_behind or str(user.id) in deferred or turns_of(user) in deferred


def _holds_up(parked: ParkedTurn, user: User) -> bool:
    """A failure that may be its own request's holds up only its asker. Others then show which."""
    outage = parked.waiting.outage
    return user.id == parked.origin.user.id or not (outage and outage.may_be_own)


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


def _answer(state: ConversationState, mail: Mail, now: float) -> Work:
    batch = _batch(mail)
    items, messages = [item for item, _ in batch], [message for _, message in batch]
    settled_at = min(items[-1].at + messages[-1].settle, items[0].at + _LONGEST_SETTLE)
    if messages[-1].settle and settled_at > now:
        return Rest(settled_at)
    if not any(message.is_addressed for message in messages):
        return Drop(items)
    waits = list(_superseded(state, items[-1], messages[-1]))
    return Withdraw(waits) if waits else Answer(items, messages)


def _batch(mail: Mail) -> list[tuple[Item, Incoming]]:
    """The first message, and those of its sender that can be answered with it."""
    batch: list[tuple[Item, Incoming]] = []
    is_parted = False  # by someone else. Only an album, a paste or a forward joins across that
    for item, entry in mail:
        is_aside = isinstance(entry, Invocation) and entry.is_update
        if not batch or (_sender(entry) == _sender(batch[0][1]) and not is_aside):
            if not isinstance(entry, Incoming) or (batch and not _joins(batch[-1], item, entry)):
                break
            if is_parted and not (batch[-1][1].settle or _is_more_of(batch[-1], item, entry)):
                break
            batch.append((item, entry))
            is_parted = False
        else:
            is_parted = True
    return batch


def _joins(previous: tuple[Item, Incoming], item: Item, message: Incoming) -> bool:
    _, earlier = previous
    if earlier.origin.receipt or message.origin.receipt:
        return False  # each caller is owed an outcome of their own
    if earlier.is_addressed and message.is_addressed:
        # An answer goes to one thread, and each post's comments are owed their own.
        is_same_thread = earlier.origin.chat.thread[-1:] == message.origin.chat.thread[-1:]
        return is_same_thread or bool(earlier.settle)
    return _is_more_of(previous, item, message)


def _is_more_of(previous: tuple[Item, Incoming], item: Item, message: Incoming) -> bool:
    earlier_item, earlier = previous
    gap = max(earlier.settle, message.follows)
    return bool(gap) and item.at - earlier_item.at <= gap


def _superseded(state: ConversationState, item: Item, entry: Entry) -> Iterator[Wait]:
    """The waits that this entry does away with."""
    action = entry.action if isinstance(entry, Control) else None
    for parked in state.parked:
        # A message that was written before the card appeared says nothing about it.
        is_later = isinstance(entry, Incoming) and item.at >= parked.since
        if _is_for_whole_chat(entry):
            yield from parked.waiting.waits
        elif (action or is_later) and _sender(entry) == str(parked.origin.user.id):
            yield from (wait for wait in parked.waiting.waits if wait.yields_to_asker(action))
        elif isinstance(entry, Control) and entry.origin.user.is_owner:
            yield from parked.waiting.recoveries


def _sender(entry: Entry) -> str | None:
    if isinstance(entry, Incoming | Invocation | Control):
        return str(entry.origin.user.id)
    return None
