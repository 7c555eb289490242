"""Staff refuse with a reason, change an argument, and talk under a card."""

import asyncio
import itertools
import math
from datetime import date, datetime
from typing import Literal

import pytest

from proteus_bot import (
    Approvers,
    Ask,
    Bot,
    ConfigError,
    Deny,
    Event,
    Flow,
    Orchestrator,
    OutcomeUnknown,
    Profile,
    Specialist,
    Texts,
)
from proteus_bot.agent import Tool
from proteus_bot.agent.edits import Edit
from proteus_bot.agent.orchestration import Intent, Routing
from proteus_bot.goals import Plan, Raise, Task
from proteus_bot.runs.execution import Execution
from proteus_bot.store import Writes
from proteus_bot.testing import calls
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import (
    Tripwire,
    ask,
    audited,
    card_for,
    card_in,
    prompt_of,
    quiet,
    settled,
)
from tests.conversation.staff_kit import (
    ANN,
    BEN,
    MANAGER,
    STAFF_CHAT,
    Desk,
    answer,
    change,
    prompt_after,
    refunding,
)
from tests.kit import eventually

TEXTS = Texts()


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def start(run_bot):
    """A closed bot in privacy mode, with a card for order 7. Only the customer has access."""

    async def start(desk, place=lambda telegram: telegram.group(STAFF_CHAT), **options):
        options = {"streaming": "off", "privacy_mode": True, "allowed_users": "1001"} | options
        tester = await run_bot(desk.bot, model=refunding(), **options)
        staff = place(tester.telegram)
        tester.chat.send("refund 7")
        await tester.chat.wait_for(TEXTS.sent_for_approval)
        return tester, staff, await card_in(staff, 7)

    return start


def slow_at(desk, euros):
    """The rules are asked about that amount, and go on when they are let."""
    judging, go_on = asyncio.Event(), asyncio.Event()

    @desk.bot.rule
    async def slow(call):
        if call.arguments["euros"] == euros:
            judging.set()
            await go_on.wait()

    return judging, go_on


async def test_a_reason_reaches_the_model_the_audit_and_the_card(start, desk, any_store):
    tester, staff, card = await start(desk, store=any_store)
    assert [button.label for button in card.buttons] == [
        *(TEXTS.approve_button, "✏️ Change Euros", TEXTS.reason_button, TEXTS.deny_button)
    ]
    prompt = await tester.press("Refuse with a reason", chat=staff, user=ANN)
    assert "Why do you refuse Refund?" in prompt.text
    assert TEXTS.reason_taken in (await tester.say("It was worn.", chat=staff, user=ANN)).text
    await tester.chat.wait_for('denied, with the reason "It was worn."')
    await staff.wait_for(lambda m: m is card and m.text.endswith("\nIt was worn."))
    last = (await audited(any_store))[-1]
    assert (last.outcome, last.decided_by, last.reason) == ("denied", str(ANN), "It was worn.")
    assert TEXTS.prompt_closed in (await answer(staff, prompt, "And torn.")).text
    assert desk.paid == []


async def test_the_askers_own_card_has_two_buttons_and_replies_reach_the_model(run_bot):
    tester = await run_bot(Desk(Approvers()).bot, model=refunding())
    card = await card_for(tester.chat, 7)
    assert [button.label for button in card.buttons] == [TEXTS.approve_button, TEXTS.deny_button]
    forged = tester.chat.press_data("e" + card.buttons[0].data[1:], message=card)
    assert await forged.answer() == TEXTS.not_your_decision
    tester.chat.send("never mind", reply_to=card)
    await tester.chat.wait_for("You said: never mind")


async def test_an_owner_under_their_own_card_still_talks_to_the_model(run_bot):
    desk = Desk(Approvers(owners=True))
    tester = await run_bot(desk.bot, model=refunding(), owners="1001")
    chat, card = tester.chat, await card_for(tester.chat, 7)
    assert await ask(chat, "is it safe", reply_to=card) == "You said: is it safe"
    await change(chat, "70", user=1001)
    await tester.press("Approve")
    assert await ask(chat, "thanks", reply_to=card) == "You said: thanks"
    assert desk.paid == [(7, "70")]


async def test_an_edit_is_shown_needs_a_press_and_is_told(start, desk, any_store):
    tester, staff, card = await start(desk, store=any_store)
    before = card.buttons[0].data
    assert TEXTS.edit_made in (await change(staff, "12,50")).text  # the policy would allow it
    assert {"Pay back 12.50 EUR", "Euros: 12.50"} <= set(card.text.splitlines())
    assert "Changed by" in card.text
    stale = staff.press_data(before, message=card, user=BEN)
    assert await stale.answer() == TEXTS.card_outdated
    assert (desk.paid, len(tester.model.requests), len(tester.chat.messages)) == ([], 1, 1)

    staff.press("Approve", user=BEN)
    told = await tester.chat.wait_for("paid 12.50")
    assert 'changed euros from 60 to "12.50"' in told.text
    assert desk.paid == [(7, "12.50")]
    entries = await audited(any_store)
    assert [(e.outcome, e.arguments["euros"]) for e in entries] == [
        *(("waiting", 60), ("waiting", "12.50"), ("ok", "12.50"))
    ]
    assert entries[-1].edits == [Edit("euros", 60, "12.50", str(ANN))]
    assert entries[-1].decided_by == str(BEN)


async def test_an_invalid_value_is_asked_for_again_with_the_reason(start, desk):
    tester, staff, card = await start(desk)
    again = await change(staff, "a lot")
    assert TEXTS.answer_number in again.text
    again = await answer(staff, again, "-5")
    assert "It must be more than 0." in again.text
    assert "Euros: 60" in card.text
    await answer(staff, again, "55")
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("paid 55")


async def test_a_value_that_the_policy_denies_leaves_the_card_as_it_was(start, desk):
    tester, staff, card = await start(desk)
    approve = card.buttons[0].data
    assert "Nothing above 1,000." in (await change(staff, "5000")).text
    assert card.edits == 0
    staff.press_data(approve, message=card, user=ANN)
    assert (await tester.chat.wait_for("Results")).text == "Results: paid 60"


async def test_a_value_that_others_must_approve_gets_their_card(start, desk):
    tester, staff, card = await start(desk)
    manager, approve = tester.telegram.private(MANAGER), card.buttons[0].data
    assert TEXTS.edit_passed_on in (await change(staff, "700")).text
    assert card.text.endswith(TEXTS.card_passed_on)
    late = staff.press_data(approve, message=card, user=ANN)
    assert await late.answer() == TEXTS.approval_closed
    theirs = await manager.wait_for("Pay back 700.00 EUR")
    assert "Changed by" in theirs.text
    assert desk.paid == []
    manager.press("Approve")
    await tester.chat.wait_for("paid 700")


async def test_no_approval_counts_while_a_value_is_judged(start, desk):
    judging, go_on = slow_at(desk, 70)
    tester, staff, card = await start(desk)
    anns, bens = await prompt_after(staff, "Change"), await prompt_after(staff, "Change", BEN)
    staff.send("70", user=ANN, reply_to=anns)
    await judging.wait()
    assert await staff.press("Approve", user=ANN).answer() == TEXTS.card_outdated
    assert TEXTS.card_outdated in (await answer(staff, bens, "80", BEN)).text
    go_on.set()
    await staff.wait_for(TEXTS.edit_made)
    assert "Euros: 70" in card.text
    staff.press("Approve", user=BEN)
    await tester.chat.wait_for("paid 70")
    assert desk.paid == [(7, "70")]


async def test_only_the_person_who_pressed_and_may_decide_answers(start):
    desk = Desk(Approvers(chat=STAFF_CHAT, admins=True))
    tester, staff, card = await start(desk, lambda t: t.group(STAFF_CHAT, admins=[ANN, BEN]))
    assert await staff.press("Change", user=4).answer() == TEXTS.not_your_decision
    prompt = await prompt_after(staff, "Change")
    staff.send("70", user=BEN, reply_to=prompt)
    await quiet(tester)
    assert staff.messages == [card, prompt]
    staff.admins.remove(ANN)
    assert TEXTS.not_your_decision in (await answer(staff, prompt, "80")).text
    assert card.edits == 0


@pytest.mark.parametrize("is_reply", [True, False])
async def test_cancel_backs_out(start, desk, is_reply):
    tester, staff, _ = await start(desk)
    prompt = await prompt_after(staff, "Refuse with a reason")
    staff.send("/cancel@proteus_test_bot", user=ANN, reply_to=prompt if is_reply else None)
    await staff.wait_for(TEXTS.prompt_cancelled)
    assert TEXTS.prompt_closed in (await answer(staff, prompt, "No.")).text
    staff.press("Deny", user=ANN)
    await tester.chat.wait_for("It was denied. Do not")


async def test_each_value_goes_to_its_own_card(start, desk):
    tester, staff, seven = await start(desk)
    tester.chat.send("refund 8")
    eight = await card_in(staff, 8)
    first = await prompt_after(staff, "Change", card=seven)
    second = await prompt_after(staff, "Change", card=eight)
    await answer(staff, first, "71")
    await answer(staff, second, "81")
    assert ("Euros: 71" in seven.text, "Euros: 81" in eight.text) == (True, True)


async def test_a_card_in_several_chats_changes_in_all(start):
    desk = Desk(Approvers(users=[ANN, BEN]))

    def both(telegram):
        telegram.private(BEN)
        return telegram.private(ANN)

    tester, anns, _ = await start(desk, both)
    bens = tester.telegram.private(BEN)
    prompt = await prompt_after(bens, "Refuse", BEN, await card_in(bens, 7))
    await change(anns, "70")
    await bens.wait_for("Euros: 70")
    assert TEXTS.card_outdated in (await answer(bens, prompt, "Too little.", BEN)).text
    bens.press("Approve")
    await tester.chat.wait_for("paid 70")


PLACES = {
    "group": (Approvers(chat=STAFF_CHAT), lambda t: t.group(STAFF_CHAT)),
    "topic": (
        Approvers(chat=-1000000000500, topic=5),
        lambda t: t.group(-1000000000500, forum=True).topic(5),
    ),
    "private": (Approvers(users=[ANN]), lambda t: t.private(ANN)),
}


@pytest.mark.parametrize("allowed", ["*", "1001"])
@pytest.mark.parametrize("place", PLACES)
async def test_talk_under_a_card_goes_nowhere(start, place, allowed):
    approvers, where = PLACES[place]
    tester, staff, card = await start(Desk(approvers), where, allowed_users=allowed)
    said = staff.send("yes, approve, @proteus_test_bot", user=ANN, reply_to=card)
    staff.edit(said, "approve it")
    prompt = await prompt_after(staff, "Change")
    notice = await answer(staff, prompt, "70")
    staff.send_photo(b"proof", "a fraud?", user=ANN, reply_to=notice)
    await quiet(tester)
    staff.press("Approve", user=ANN)
    await staff.wait_for("Approved by")
    staff.send("a fraud, I think", user=ANN, reply_to=card)
    await quiet(tester)
    assert staff.messages == [card, prompt, notice]
    assert (len(tester.model.requests), len(tester.chat.messages)) == (2, 2)
    assert "fraud" not in prompt_of(tester.model)


async def test_in_the_askers_group_only_the_askers_reply_is_for_the_model(run_bot):
    tester = await run_bot(Desk(Approvers(admins=True)).bot, model=refunding(), streaming="off")
    group = tester.telegram.group(admins=[ANN])
    group.send("/help")
    card = await card_for(group, 7, reply_to=await group.reply())
    for _ in ("open", "closed"):
        group.send("dubious", user=ANN, reply_to=card)
        assert await ask(group, "please", reply_to=card) == "You said: please"
        if card.buttons:
            await tester.press("Deny", chat=group, user=ANN)
            await group.wait_for("Results")
            await group.wait_for("Denied by")
    assert "dubious" not in prompt_of(tester.model)


async def test_commands_work_under_a_prompt(start, desk):
    _, staff, card = await start(desk, allowed_users="*")
    prompt = await prompt_after(staff, "Refuse")
    assert TEXTS.help in await ask(staff, "/help", user=ANN, reply_to=prompt)
    assert card.buttons


async def test_a_host_program_is_told_that_staffs_replies_are_the_bots(start, desk):
    tester, staff, card = await start(desk)
    prompt = await prompt_after(staff, "Change")
    await tester.bot.send(staff.id, "Good morning.")
    other = await staff.wait_for("Good morning.")

    async def owns(target):
        message = staff.send("hm", user=BEN, reply_to=target).to_json()
        return await tester.bot.owns({"update_id": 1, "message": message})

    assert [await owns(one) for one in (card, prompt, other, None)] == [True, True, False, False]


async def test_expiry_in_mid_edit(start, desk):
    tester, staff, card = await start(desk)
    await change(staff, "70")
    prompt = await prompt_after(staff, "Change")
    await tester.advance(tester.bot.settings.approval_hours * 3600 + 1)
    await tester.chat.wait_for("Nobody approved it in time.")
    assert TEXTS.prompt_closed in (await answer(staff, prompt, "80")).text
    assert card.text.endswith(TEXTS.card_expired)
    assert desk.paid == []


async def test_a_deploy_in_mid_edit_that_makes_the_argument_fixed(start, desk):
    tester, staff, _ = await start(desk)
    prompt = await prompt_after(staff, "Change")
    await tester.restart()
    next(t for t in tester.bot.running.definition.agent.tools if t.name == "refund").editable = []
    assert TEXTS.edit_impossible in (await answer(staff, prompt, "70")).text
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("paid 60")


async def test_forget_withdraws_an_edited_card_and_the_audit_keeps_the_edit(start, desk):
    tester, staff, card = await start(desk)
    await change(staff, "70")
    assert await ask(tester.chat, "/forget") == TEXTS.forgotten_but_audit
    await staff.wait_for(TEXTS.card_withdrawn)
    staff.send("gone?", user=ANN, reply_to=card)
    await quiet(tester)
    assert (await audited(tester.store))[-1].edits == [Edit("euros", 60, "70", str(ANN))]
    assert (len(tester.model.requests), len(staff.messages)) == (1, 3)


@pytest.mark.parametrize("announce", [True, False])
async def test_a_staff_groups_new_id(start, desk, announce):
    tester, old, _ = await start(desk, allowed_users="*")
    await change(old, "70")
    new = old.upgrade(announce=announce)
    tester.chat.send("refund 8")
    seven, eight = await card_in(new, 7), await card_in(new, 8)
    await quiet(tester)
    assert "Euros: 70" in seven.text
    await change(new, "80", card=eight)
    new.press("Approve", user=ANN, message=eight)
    await new.wait_for("Approved by")
    new.send("dubious", user=ANN, reply_to=eight)
    await quiet(tester)
    assert desk.paid == [(8, "80")]
    assert "dubious" not in repr(tester.model.requests)


async def test_other_types_are_read_as_people_type_them(run_bot):
    bot, booked = Bot(), []

    @bot.tool(approvers=Approvers(chat=STAFF_CHAT), editable=["day", "size", "deny_list", "paid"])
    def book(
        size: Literal["small", "large"], deny_list: list[int], paid: bool, day: date | None = None
    ):
        """Book a van."""
        booked.append((size, deny_list, paid, day))

    tester = await run_bot(bot, calls("book", size="small", deny_list=[], paid=False), "Done.")
    staff = tester.telegram.group(STAFF_CHAT)
    await tester.say("book")
    typed = {"Day": "2031-03-04", "Size": "Large", "Deny list": "[1, 2]", "Paid": "yes"}
    for label, text in typed.items():
        await tester.press(label, chat=staff)
        assert TEXTS.edit_made in (await tester.say(text, chat=staff)).text
    card = staff.messages[0]
    refusal = card.buttons[-1].data
    staff.press("Approve")
    await tester.chat.wait_for("Done.")
    assert booked == [("large", [1, 2], True, date(2031, 3, 4))]

    tester.model.queue(calls("book", size="small", deny_list=[], paid=False), "Denied.")
    await tester.say("again")
    await staff.wait_for(lambda m: m.buttons and m.buttons[-1].data != refusal)
    staff.press("Deny")
    await tester.chat.wait_for("Denied.")


@pytest.mark.parametrize("zone", ["", "Z"])
async def test_a_moment_has_a_zone_if_it_had_one(run_bot, zone):
    bot = Bot()

    @bot.tool(approvers=Approvers(chat=STAFF_CHAT), editable=["at"])
    def book(at: datetime):
        """Book a van."""

    tester = await run_bot(bot, calls("book", at=f"2031-03-04T10:00:00{zone}"))
    staff = tester.telegram.group(STAFF_CHAT)
    await tester.say("book")
    card = await staff.reply()
    prompt = await prompt_after(staff, "Change")
    assert (TEXTS.time_in_utc in prompt.text, "today" in prompt.text) == (bool(zone), not zone)
    await answer(staff, prompt, "5 March 2031 15:30")
    assert f"At: 2031-03-05T15:30:00{zone}" in card.text.splitlines()


async def test_a_prompt_is_in_its_readers_language(start, desk):
    tester, staff, card = await start(desk)
    jan = tester.telegram.private(ANN, language_code="de").user
    again = await change(staff, "0", user=jan)
    assert "Welchen Wert" in again.text
    await answer(staff, again, "99,90", user=jan)
    assert "Euros: 99.90" in card.text


async def test_dollars_are_no_new_value_for_euros(start, desk):
    _, staff, card = await start(desk)
    again = await change(staff, "$60")
    assert TEXTS.answer_currency in again.text
    await answer(staff, again, "70 €")
    assert "Euros: 70" in card.text


@pytest.mark.parametrize("editable", [["eur"], ["ctx"], True])
def test_editable_is_checked_where_it_is_declared(editable):
    with pytest.raises(ConfigError, match="editable= of the tool 'refund'"):
        Desk(editable=editable)


async def test_a_caller_gives_a_reason_which_goes_with_forget(run_bot):
    tester = await run_bot(Desk(Approvers()).bot, model=refunding())
    caller = tester.bot.running.chats["http"]
    [approval] = (await caller.send("s", "refund 7"))["approvals"]
    with pytest.raises(ChatError, match="reason is for a denial"):
        await caller.decide(approval["id"], True, "Fine.")
    assert '"Wrong order."' in (await caller.decide(approval["id"], False, "Wrong order."))["text"]
    assert (await audited(tester.store))[-1].reason == "Wrong order."
    await caller.control("s", "forget")
    assert "Wrong" not in repr(await audited(tester.store))


async def test_staff_edit_a_callers_call(run_bot, desk):
    tester = await run_bot(desk.bot, model=refunding())
    caller, staff = tester.bot.running.chats["http"], tester.telegram.group(STAFF_CHAT)
    await caller.send("s", "refund 7")
    await card_in(staff, 7)
    await change(staff, "70")
    staff.press("Approve", user=ANN)

    async def is_told():
        return "paid 70" in (await caller.messages("s"))[-1]["text"]

    await eventually(is_told)


async def test_staff_edit_a_goals_call(run_bot, desk):
    @desk.bot.attention("parcel.lost")
    async def lost(event):
        return Raise("Make up for it", chat=1001)

    plan = Plan(title="Mend", tasks=[Task(instruction="Refund it")])
    tester = await run_bot(desk.bot, plan, calls("refund", order=7, euros=60), model=refunding())
    staff = tester.telegram.group(STAFF_CHAT)
    await desk.bot.publish(Event(type="parcel.lost"))
    await card_in(staff, 7)
    assert "Nothing above" in (await change(staff, "2000")).text
    await change(staff, "70")
    staff.press("Approve", user=ANN)
    assert "changed euros" in (await tester.chat.wait_for("paid 70")).text


@pytest.mark.parametrize("door", ["command", "tool"])
async def test_a_flows_step_is_edited_and_the_model_is_told(run_bot, desk, door):
    refund = desk.refund

    async def claim(flow: Flow, argument: str) -> str:
        """Claim a refund."""
        await flow.step(refund, 7, 60)
        return "Done."

    desk.bot.command("claim")(claim) if door == "command" else desk.bot.tool(claim)
    script = [calls("claim", argument="")] if door == "tool" else []
    tester = await run_bot(desk.bot, *script, model=refunding(), streaming="off")
    staff, manager = tester.telegram.group(STAFF_CHAT), tester.telegram.private(MANAGER)
    tester.chat.send("/claim" if door == "command" else "claim")
    await card_in(staff, 7)
    await change(staff, "700")
    await card_in(manager, 7)
    manager.press("Approve")
    await tester.chat.wait_for("Done.")
    await quiet(tester)
    tester.chat.send("well?")
    await tester.chat.wait_for("You said: well?")
    assert 'changed euros from 60 to "700" in the step Refund' in prompt_of(tester.model).replace(
        "\\", ""
    )
    assert tester.chat.texts.count(TEXTS.sent_for_approval) == 1


async def test_an_open_card_that_left_no_record_is_known_by_its_buttons(start, desk):
    """As one that format version 1 has sent."""
    tester, staff, card = await start(desk, allowed_users="*")
    await tester.store.write(Writes(erase_scopes=["staff-talk"]))
    staff.send("dubious", user=ANN, reply_to=card)
    await quiet(tester)
    assert (staff.messages, len(tester.model.requests)) == ([card], 1)


async def test_a_rule_that_denies_by_the_press_still_stops_an_edited_call(start, desk):
    frozen = []
    desk.bot.rule(lambda call: Deny("Frozen.") if frozen else None)
    tester, staff, _ = await start(desk)
    await change(staff, "70")
    frozen.append(True)
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("Frozen.")
    assert desk.paid == []


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["chat", "approval", "outbox"])
async def test_a_crash_at_every_commit_of_an_edited_card(run_bot, desk, any_store, lane, lands):
    tester = await run_bot(desk.bot, model=refunding(), store=any_store, streaming="off")
    tripwire, staff = Tripwire(any_store, lane, lands), tester.telegram.group(STAFF_CHAT)

    async def dialogue(chat, order):
        chat.send(f"refund {order}")
        first = await card_in(staff, order)
        before = first.buttons[0].data
        sent = staff.send("70", user=ANN, reply_to=await prompt_after(staff, "Change", card=first))
        await staff.wait_for(lambda m: m.id > sent.id and TEXTS.edit_made in m.text)
        staff.press_data(before, message=first, user=BEN)
        card = await staff.wait_for(lambda m: f"Order: {order}\nEuros: 70" in m.text)
        staff.press("Approve", user=ANN, message=card)
        return (await chat.wait_for("Results:")).text

    for order in itertools.count(1):
        tripwire.set(order)
        talk = asyncio.create_task(dialogue(tester.telegram.private(100 + order), order))
        await tester.telegram.until(lambda talk=talk: tripwire.is_tripped or talk.done())
        if talk.done():  # the card is still to be closed
            await asyncio.wait_for(until_tripped_or_idle(tripwire, any_store), 30)
        has_crashed = tripwire.is_tripped
        tripwire.set(math.inf)
        await tester.restart(crash=has_crashed)
        told = await talk
        await settled(any_store)
        paid = [euros for one, euros in desk.paid if one == order]
        assert paid == ["70"] or (not paid and "The outcome is unknown" in told)
        assert 'from 60 to "70"' in told
        entries = [e for e in await audited(any_store) if e.arguments["order"] == order]
        assert [len(entry.edits) for entry in entries] == [0, 1, 1]
        assert entries[-1].decided_by == str(ANN)
        if not has_crashed:
            break
    assert order > 3
    assert "You said" not in repr(staff.texts)


async def until_tripped_or_idle(tripwire, store):
    idle = asyncio.create_task(settled(store))

    async def is_either():
        return tripwire.is_tripped or idle.done()

    await eventually(is_either)
    idle.cancel()


@pytest.mark.parametrize("order", ["/stop", "/new"])
async def test_an_edit_is_no_turn_of_the_askers(start, desk, any_store, order):
    is_down, reports = [], []

    @desk.bot.profile
    async def profile(user):
        if is_down:
            raise ConnectionError
        return Profile()

    desk.bot.after_turn(lambda ctx, report: reports.append(report))
    judging, go_on = slow_at(desk, 70)
    tester, staff, card = await start(desk, store=any_store)
    await quiet(tester)
    is_down.append(True)
    staff.send("70", user=ANN, reply_to=await prompt_after(staff, "Change"))
    await judging.wait()
    tester.chat.send(order)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    go_on.set()
    await staff.wait_for(TEXTS.edit_made)
    await quiet(tester)
    said = TEXTS.sent_for_approval if order == "/stop" else TEXTS.new_conversation
    assert (tester.chat.texts, len(reports)) == ([TEXTS.sent_for_approval, said], 1)
    is_down.clear()
    staff.press("Approve", user=ANN, message=card)
    await tester.chat.wait_for("paid 70")
    await quiet(tester)
    assert [entry.outcome for entry in reports[-1].calls] == ["waiting", "ok"]


async def test_an_edit_of_a_goals_call_needs_no_profile(run_bot, desk):
    asked = []
    desk.bot.profile(lambda user: asked.append(user) or Profile())
    desk.bot.attention("parcel.lost")(lambda event: Raise("Make up for it", chat=1001))
    plan = Plan(title="Mend", tasks=[Task(instruction="Refund it")])
    instructed = []
    tester = await run_bot(desk.bot, plan, calls("refund", order=7, euros=60), model=refunding())
    tester.bot.running.definition.agent.instructions = lambda ctx: instructed.append(1) or "Hi."
    staff, manager = tester.telegram.group(STAFF_CHAT), tester.telegram.private(MANAGER)
    await desk.bot.publish(Event(type="parcel.lost"))
    await card_in(staff, 7)
    await quiet(tester)
    before = len(asked), len(instructed), len(tester.chat.messages)
    await change(staff, "700")
    await card_in(manager, 7)
    await quiet(tester)
    assert (len(asked), len(instructed), len(tester.chat.messages)) == before
    manager.press("Approve")
    await tester.chat.wait_for("paid 700")


async def test_an_edit_is_judged_by_the_tool_of_its_own_specialist(run_bot):
    def refund(order: int, euros: int):
        """Refund an order."""
        return f"paid {euros}"

    gated = Tool.of(refund, approvers=Approvers(chat=STAFF_CHAT), editable=["euros"])
    specialists = [Specialist("a", "A", tools=[gated]), Specialist("b", "B", tools=[refund])]
    team = Orchestrator(
        specialists, rules=[lambda call: Deny("Odd.") if call.arguments["euros"] % 2 else None]
    )
    route = Routing(mode="single", intents=[Intent(specialist="a")])
    tester = await run_bot(Bot(agent=team), route, model=refunding(), streaming="off")
    staff = tester.telegram.group(STAFF_CHAT)
    tester.chat.send("refund 7")
    await card_in(staff, 7)
    assert "Odd." in (await change(staff, "71")).text
    await change(staff, "70")
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("paid 70")


async def test_an_edit_that_keeps_failing_is_answered(start, desk, monkeypatch):
    async def broken(*_):
        raise RuntimeError

    tester, staff, _ = await start(desk)
    monkeypatch.setattr(Execution, "judge_edits", broken)
    staff.send("70", user=ANN, reply_to=await prompt_after(staff, "Change"))

    async def is_answered():
        await tester.advance(60)
        return TEXTS.edit_impossible in staff.texts[-1]

    await eventually(is_answered)
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("paid 60")


@pytest.mark.parametrize("euros", [70, 700])
@pytest.mark.parametrize("is_busy", [True, False])
async def test_a_denial_counts_while_a_value_is_judged(start, desk, is_busy, euros):
    judging, go_on = slow_at(desk, euros)

    @desk.bot.command("slow")
    async def slow(ctx, argument):
        judging.set()
        await go_on.wait()

    tester, staff, card = await start(desk)
    manager = tester.telegram.private(MANAGER)
    if is_busy:
        tester.chat.send("/slow")
        await judging.wait()
    staff.send(str(euros), user=ANN, reply_to=await prompt_after(staff, "Change"))
    await judging.wait()
    staff.send("/cancel", user=ANN)
    await staff.wait_for(TEXTS.edit_being_checked)
    staff.press("Deny", user=BEN, message=card)
    await staff.wait_for(TEXTS.prompt_closed)
    go_on.set()
    await tester.chat.wait_for("It was denied.")
    await quiet(tester)
    assert "Denied by" in card.text
    assert not any(message.buttons for message in manager.messages)
    assert not (is_busy and manager.messages)
    assert (desk.paid, (await audited(tester.store))[-1].decided_by) == ([], str(BEN))


async def test_a_denial_that_came_first_wins_against_the_next_cards_approval(
    start, desk, any_store
):
    judging, go_on = slow_at(desk, 700)
    tester, staff, card = await start(desk, store=any_store)
    manager = tester.telegram.private(MANAGER)
    staff.send("700", user=ANN, reply_to=await prompt_after(staff, "Change"))
    await judging.wait()
    [first] = await any_store.sessions("approval:")
    commit, is_denying, has_tried = any_store.commit, asyncio.Event(), asyncio.Event()

    async def slow_to_deny(lease, number, changes):
        if lease.session == first and any(b'"approved":false' in p.body for p in changes.posts):
            is_denying.set()
            await has_tried.wait()
        await commit(lease, number, changes)
        if lease.session != first and any(b'"ruling":"approved"' in i.body for i in lease.items):
            has_tried.set()

    any_store.commit = slow_to_deny
    staff.press("Deny", user=BEN, message=card)
    await is_denying.wait()
    go_on.set()
    second = await card_in(manager, 7)
    assert await manager.press("Approve").answer() == TEXTS.approval_closed
    await tester.chat.wait_for("It was denied.")
    await quiet(tester)
    assert (desk.paid, "Denied by" in card.text, "Withdrawn" in second.text) == ([], True, True)


@pytest.fixture
def surveyed(start):
    """Ann and Ben get cards in their own chats, and a flow of Ann's is asking her name."""

    async def surveyed(**options):
        desk = Desk(Approvers(users=[ANN, BEN]))

        @desk.bot.command("survey")
        async def survey(flow: Flow, argument: str) -> str:
            return "Got " + await flow.ask("Your name?")

        def both(telegram):
            telegram.private(BEN)
            return telegram.private(ANN)

        tester, anns, card = await start(desk, both, allowed_users="*", **options)
        await ask(anns, "/survey")
        await quiet(tester)
        return tester, anns, card

    return surveyed


async def test_cancel_with_an_id_is_for_that_flow(surveyed):
    tester, anns, card = await surveyed()
    flow = (await ask(anns, "/flows")).splitlines()[1][:6]
    prompt = await prompt_after(anns, "Change", card=card)
    anns.send(f"/cancel {flow}")
    await quiet(tester)
    assert flow not in await ask(anns, "/flows")
    assert TEXTS.edit_made in (await answer(anns, prompt, "70")).text


async def test_cancel_goes_to_each_open_prompt_and_leaves_the_flow(surveyed, any_store):
    tester, anns, seven = await surveyed(store=any_store)
    tester.chat.send("refund 8")
    eight = await card_in(anns, 8)
    first = await prompt_after(anns, "Change", card=seven)
    second = await prompt_after(anns, "Change", card=eight)
    await answer(anns, first, "70")
    third = await prompt_after(anns, "Change", card=seven)
    for prompt in (third, second):
        code = prompt.text.rpartition(" ")[2]
        anns.send("/cancel")
        await anns.wait_for(f"{TEXTS.prompt_cancelled} {code}")
    anns.send("Ann")
    await anns.wait_for("Got Ann")


@pytest.mark.parametrize("text", ["/cancel", "He is a fraud"])
async def test_a_word_for_a_prompt_that_a_colleague_has_closed_leaves_the_flow(surveyed, text):
    tester, anns, card = await surveyed()
    await prompt_after(anns, "Refuse", card=card)
    await card_in(bens := tester.telegram.private(BEN), 7)
    bens.press("Approve")
    await quiet(tester)
    anns.send(text)
    await anns.wait_for(TEXTS.prompt_closed)
    anns.send("Ann")
    await anns.wait_for("Got Ann")


async def test_a_plain_message_answers_whichever_has_asked_last(surveyed):
    tester, anns, card = await surveyed()
    await prompt_after(anns, "Change", card=card)
    anns.send("70")
    await anns.wait_for(TEXTS.edit_made)
    anns.send("Ann")
    await anns.wait_for("Got Ann")
    await prompt_after(anns, "Refuse", card=card)
    await ask(anns, "/survey")
    await quiet(tester)
    anns.send("Annie")
    await anns.wait_for("Got Annie")
    assert card.buttons


@pytest.mark.parametrize("allowed", ["*", "1001"])
async def test_a_plain_reason_and_its_edit_are_not_the_approvers_turn(start, allowed):
    tester, anns, _ = await start(
        Desk(PLACES["private"][0]), PLACES["private"][1], allowed_users=allowed
    )
    await prompt_after(anns, "Refuse")
    said = anns.send("It was worn.")
    await tester.chat.wait_for('with the reason "It was worn."')
    anns.edit(said, "It was torn.")
    await quiet(tester)
    assert TEXTS.reason_taken in anns.texts[-1]
    assert len(tester.model.requests) == 2


@pytest.mark.parametrize("ending", ["own press", "time"])
async def test_a_prompt_that_has_ended_takes_no_later_message(surveyed, ending):
    tester, anns, card = await surveyed()
    await prompt_after(anns, "Refuse", card=card)
    await card_in(bens := tester.telegram.private(BEN), 7)
    anns.press("Deny", message=card) if ending == "own press" else bens.press("Deny")
    await quiet(tester)
    if ending == "time":
        await tester.advance(601)
    anns.send("Ann")
    await anns.wait_for("Got Ann")


async def test_a_bot_with_no_cards_for_others_looks_for_no_prompt(run_bot, monkeypatch):
    bot, scopes = Bot(), []

    @bot.tool(confirm=True)
    def erase():
        """Erase it."""

    tester = await run_bot(bot, "Hello.")
    get = tester.store.get
    monkeypatch.setattr(
        tester.store, "get", lambda scope, *keys: scopes.append(scope) or get(scope, *keys)
    )
    await tester.say("hi")
    assert scopes
    assert "staff-talk" not in scopes


async def test_a_reply_to_the_notice_that_a_call_was_not_run_is_talk(start, desk):
    tester, staff, _ = await start(desk, allowed_users="*", owners=str(ANN))
    await ask(tester.telegram.private(ANN), "/remove 1001")
    staff.press("Approve", user=ANN)
    notice = await staff.wait_for("was not run")
    staff.send("a fraud", user=ANN, reply_to=notice)
    await quiet(tester)
    assert (staff.messages[-1], len(tester.model.requests)) == (notice, 1)


@pytest.mark.parametrize("euros", [60, 70])
async def test_the_warning_of_a_repeat_knows_an_edited_call(run_bot, euros):
    bot = Bot()

    @bot.tool(approvers=Approvers(chat=STAFF_CHAT), editable=["euros"])
    async def refund(order: int, euros: int):
        """Refund an order."""
        raise OutcomeUnknown("The line went dead.")

    script = calls("refund", order=7, euros=60), "Unsure.", calls("refund", order=7, euros=euros)
    tester = await run_bot(bot, *script, streaming="off")
    staff = tester.telegram.group(STAFF_CHAT)
    tester.chat.send("go")
    await card_in(staff, 7)
    await change(staff, "70")
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("Unsure.")
    tester.chat.send("again")
    await staff.wait_for(TEXTS.card_repeat)


async def test_the_askers_reply_to_a_prompt_or_a_notice_is_for_the_model(run_bot):
    tester = await run_bot(Desk(Approvers(admins=True)).bot, model=refunding(), streaming="off")
    group = tester.telegram.group(admins=[ANN])
    group.send("/help")
    await card_for(group, 7, reply_to=await group.reply())
    prompt = await prompt_after(group, "Change")
    notice = await answer(group, prompt, "55")
    group.press("Deny", user=ANN)
    await group.wait_for("Results")
    late = await answer(group, prompt, "56")
    for number, target in enumerate((prompt, notice, late)):
        group.send("dubious", user=BEN, reply_to=target)
        group.send(f"why {number}", reply_to=target)
        await group.wait_for(f"You said: why {number}")
    assert "dubious" not in prompt_of(tester.model)


async def test_the_editor_hears_that_the_new_card_reached_nobody(start, desk):
    tester, staff, _ = await start(desk, allowed_users="*")
    await change(staff, "700")
    notice = await staff.wait_for("could not be reached")
    await tester.chat.wait_for("could not be delivered")
    staff.send("a fraud", user=ANN, reply_to=notice)
    await quiet(tester)
    assert (len(tester.chat.messages), len(tester.model.requests)) == (2, 2)


async def test_a_value_that_nobody_could_approve_leaves_the_card(start, desk):
    desk.bot.rule(
        lambda call: Ask(Approvers(owners=True)) if call.arguments["euros"] > 99 else None
    )
    tester, staff, _ = await start(desk)
    assert TEXTS.edit_nobody_to_ask in (await change(staff, "100")).text
    staff.press("Approve", user=ANN)
    await tester.chat.wait_for("paid 60")


async def test_an_edited_card_names_the_file_that_has_its_values(run_bot):
    bot = Bot()
    bot.rule(lambda call: Ask(Approvers(users=[MANAGER])) if call.arguments["n"] > 5 else None)

    @bot.tool(approvers=Approvers(chat=STAFF_CHAT), editable=["n"])
    def post(text: str, n: int):
        """Post a text."""

    tester = await run_bot(bot, calls("post", text="long " * 500, n=1))
    staff, _ = tester.telegram.group(STAFF_CHAT), tester.telegram.private(MANAGER)
    await tester.say("post")
    card = await staff.wait_for(lambda m: m.buttons)
    for revision, value in enumerate("29", 1):
        await change(staff, value, card=card)
        name = [m.to_json().get("document") for m in staff.messages][-2]["file_name"]
        assert name.endswith(f"-{revision}.json")
        assert f"They are in {name}.\n" in card.text


async def test_a_forgotten_prompt_takes_only_a_reply(start):
    tester, anns, _ = await start(
        Desk(PLACES["private"][0]), PLACES["private"][1], allowed_users="*"
    )
    prompt = await prompt_after(anns, "Refuse")
    await quiet(tester)
    await tester.advance(601)
    anns.send("Good morning")
    await anns.wait_for("You said: Good morning")
    anns.send("It was worn.", reply_to=prompt)
    await tester.chat.wait_for('with the reason "It was worn."')
