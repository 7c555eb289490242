"""What a conversation does next, with no I/O."""

import pytest

from proteus_bot import Approvers, Chat, User
from proteus_bot.agent import PendingCall
from proteus_bot.agent.state import RunState
from proteus_bot.conversation.agenda import next_work
from proteus_bot.conversation.state import ActiveTurn, ConversationState, ParkedTurn
from proteus_bot.conversation.work import Answer, Drop, Handle, Recover, Rest, Resume, Withdraw
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Control, Incoming, Moved, Origin, Wake
from proteus_bot.runs.waiting import ForVerdict, Waiting
from proteus_bot.store import Item

CHAT = Chat(-1, is_group=True)
ADA, BOB = Origin(User(1), CHAT), Origin(User(2), CHAT)
NOW = 100.0


def says(origin, **options):
    return Incoming(origin, "Hello", NOW, **options)


def work_for(*entries, **state):
    mail = [(Item(n, NOW, b""), entry) for n, entry in enumerate(entries)]
    return next_work(ConversationState(**state), mail, CHAT, NOW)


def parked(since=0.0, **approvers):
    call = PendingCall("call", "refund", {}, Approvers(**approvers))
    wait = ForVerdict(Approval("id", call, ADA.user, CHAT, "session", [CHAT], 2 * NOW))
    return [ParkedTurn("run", ADA, Waiting([wait]), since)]


def test_one_senders_messages_are_answered_together_up_to_anothers():
    work = work_for(says(ADA), says(ADA), says(BOB), says(ADA))
    assert [item.id for item in work.items] == [0, 1]


def test_what_was_cut_off_comes_first_and_then_a_wake():
    active, wake = ActiveTurn(RunState([]), ADA, [0]), Wake("id", "expired")
    assert work_for(says(ADA), wake, active=active) == Recover(active)
    assert work_for(says(ADA), wake) == Resume(Item(1, NOW, b""), wake)


def test_a_user_over_the_rate_is_passed_over():
    assert work_for(says(ADA), says(BOB), deferred={"1": NOW + 5}).messages == [says(BOB)]
    assert work_for(says(ADA), deferred={"1": NOW + 5}) == Rest(NOW + 5)


@pytest.mark.parametrize(
    ("entry", "turns", "kind"),
    [
        (says(ADA), parked(), Withdraw),
        (says(ADA), parked(since=NOW + 1), Answer),
        (says(BOB), parked(), Answer),
        (says(ADA), parked(owners=True), Answer),
        (Control(ADA, "new"), parked(), Withdraw),
        (Control(ADA, "new"), parked(owners=True), Handle),
        (Control(BOB, "erase"), parked(owners=True), Withdraw),
        (Moved(CHAT, Chat(-2)), parked(owners=True), Withdraw),
        (Moved(Chat(-2), CHAT), [], Rest),
        (says(ADA, settle=1), [], Rest),
        (says(ADA, is_addressed=False), [], Drop),
    ],
)
def test_what_an_entry_leads_to(entry, turns, kind):
    assert type(work_for(entry, parked=turns)) is kind
