"""Decides what a conversation does next. No I/O.

Items are taken in order, with these exceptions. What was cut off comes first, then wakes, an
upgraded group's history and the notes that the chat's own work has made. A user who is over the
rate limit is passed over, so as not to hold up a group, and so is a handler that waits to be tried
again. While a turn waits for a slot, or for a failure to pass, later messages stay behind it, and
commands go ahead. Several askers take turns. What is not addressed to the bot holds up nobody else.
"""

from itertools import takewhile

from proteus_bot.chat import Chat, User
from proteus_bot.conversation.batching import LONGEST_SETTLE, first_batch, settled_at
from proteus_bot.conversation.orders import (
    cancel_of,
    is_erasure,
    is_for_whole_chat,
    overtaken,
    stops_all,
    superseded,
)
from proteus_bot.conversation.state import ConversationState, ParkedTurn, turns_of
from proteus_bot.conversation.work import (
    Answer,
    Drop,
    Handle,
    Mail,
    Queue,
    Recover,
    Rest,
    Resume,
    Withdraw,
    Work,
    is_unsorted,
    items_of,
    sender_of,
)
from proteus_bot.messaging.entries import (
    AddTurns,
    Asking,
    Control,
    Entry,
    Flushed,
    Incoming,
    Invocation,
    Moved,
    Wake,
)
from proteus_bot.runs.waiting import ForRecovery
from proteus_bot.sessions import fairness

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
        if isinstance(entry, AddTurns) and (entry.come_first or entry.is_next):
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
        case Wake() | Flushed() | Asking():  # no erasure is waiting for it any more
            return Drop([item])
    waits = list(superseded(state, item, entry))
    if isinstance(entry, Control) and (ended := overtaken(mail, item, entry)):
        return cancel_of(ended, entry, any(isinstance(wait, ForRecovery) for wait in waits))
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
    return isinstance(entry, Invocation | Control) and not is_unsorted(entry)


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
    asker = sender_of(work.messages[0] if isinstance(work, Answer) else work.entry)
    done = {item.id for item in items_of(work, [])}
    waiting = (sender_of(entry) for item, entry in mail if item.id not in done)
    return fairness.after_serving(state.served, asker, now, waiting) if asker else state.served


def _without_bystanders(ready: Mail, now: float) -> Mail:
    """Less the newest messages of those who have not addressed the bot, if anything else waits."""
    askers = {sender_of(one) for _, one in ready if isinstance(one, Incoming) and one.is_addressed}
    return [
        (item, entry)
        for item, entry in ready
        if not isinstance(entry, Incoming)
        or sender_of(entry) in askers
        or item.at + LONGEST_SETTLE <= now
    ] or ready


def _from_next_asker(ready: Mail, served: fairness.Served) -> Mail:
    """Nothing overtakes what is for the whole chat, and an owner's `/stop` overtakes nothing."""
    if not served:
        return ready
    ahead = takewhile(lambda one: not is_for_whole_chat(one[1]), ready)
    askers = [(item, None if stops_all(entry) else sender_of(entry)) for item, entry in ahead]
    return ready[fairness.next_in_turn(askers, served) :] if askers else ready


def _command_of(entry: Entry) -> tuple[str | None, str] | None:
    """Who calls which handler, for a command or a press. A refund must follow its payment too."""
    if isinstance(entry, Invocation) and entry.money:
        return sender_of(entry), "money"
    if isinstance(entry, Invocation) and not entry.is_update:
        return sender_of(entry), entry.handler
    return None


def _ready(state: ConversationState, mail: Mail, now: float, may_answer: bool) -> Mail:
    deferred = {user for user, until in state.deferred.items() if until > now}
    delayed = [parked for parked in state.parked if parked.waiting.recoveries]
    ready: Mail = []
    retrying: set[tuple[str | None, str] | None] = set()
    for item, entry in mail:
        if retrying and is_erasure(entry):
            break  # what came before it must be over first
        if item.id in state.retries and state.retries[item.id].at > now:
            retrying |= set() if is_unsorted(entry) else {_command_of(entry)}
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
        return sender_of(entry) in deferred
    user = entry.origin.user
    is_behind = not entry.origin.receipt and any(_holds_up(parked, user) for parked in delayed)
    return is_behind or str(user.id) in deferred or turns_of(user) in deferred


def _holds_up(parked: ParkedTurn, user: User) -> bool:
    """A failure that may be its own request's holds up only its asker. Others then show which."""
    outage = parked.waiting.outage
    may_be_own = outage and (outage.may_be_own or outage.authors_since is not None)
    return user.id == parked.origin.user.id or not may_be_own


def _answer(state: ConversationState, mail: Mail, now: float) -> Work:
    batch = first_batch(mail)
    items, messages = [item for item, _ in batch], [message for _, message in batch]
    if (whole_at := settled_at(batch)) > now:
        return Rest(whole_at)
    if not any(message.is_addressed for message in messages):
        return Drop(items)
    waits = list(superseded(state, items[-1], messages[-1]))
    return Withdraw(waits) if waits else Answer(items, messages)
