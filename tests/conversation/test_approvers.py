"""The policy, and who may decide."""

import pytest

from proteus_bot import Allow, Approvers, Ask, Deny, Texts
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, ask, audited, card_for, card_in, prompt_of

TEXTS = Texts()
ASKER, MEMBER, ADMIN, OWNER, LISTED, STRANGER = PEOPLE = range(1, 7)
ANONYMOUS_ADMIN = 1087968824
CLOSED = {"allowed_users": set(PEOPLE) - {STRANGER}, "owners": {OWNER}}


@pytest.mark.parametrize(
    ("approvers", "deciders"),
    [
        (Approvers(), {ASKER}),
        (Approvers(owners=True), {OWNER}),
        (Approvers(users=[LISTED, STRANGER]), {LISTED, STRANGER}),
        (Approvers(users={LISTED}), {LISTED}),
        (Approvers(users=[LISTED, ANONYMOUS_ADMIN], owners=True), {LISTED, OWNER}),
        (Approvers(admins=True), {ASKER, ADMIN}),
        (Approvers(admins=True, exclude_asker=True), {ADMIN}),
        (Approvers(exclude_asker=True), {MEMBER, ADMIN, OWNER, LISTED}),
    ],
)
async def test_only_the_approvers_decide(run, approvers, deciders):
    shop = Shop(approvers=approvers)
    tester = await run(shop, **CLOSED)
    group = tester.telegram.group(forum=True, admins=[ASKER, ADMIN, ANONYMOUS_ADMIN]).topic(5)
    for decider in deciders:
        card = await card_for(group, decider, user=ASKER)
        for wrong in {*PEOPLE, ANONYMOUS_ADMIN} - deciders:
            for label in ("Approve", "Deny"):
                assert await group.press(label, user=wrong).answer() == TEXTS.not_your_decision
        assert card.buttons
        assert decider not in shop.refunded
        group.press("Approve", user=decider)
        await group.wait_for(f"Results: refunded {decider}")
    assert len(group.messages) == 2 * len(deciders)  # wrong pressers are told privately


async def test_admins_are_those_at_the_time_of_the_press(run):
    tester = await run(Shop(approvers=Approvers(admins=True)))
    group = tester.telegram.group(admins=[ADMIN])
    await card_for(group, 7, user=ASKER)
    group.admins.symmetric_difference_update({ADMIN, MEMBER})
    assert await group.press("Approve", user=ADMIN).answer() == TEXTS.not_your_decision
    tester.telegram.fail("getChatMember", 400)
    tester.telegram.fail("getChatAdministrators", 400)
    assert await group.press("Approve", user=MEMBER).answer() == TEXTS.not_your_decision
    group.press("Approve", user=MEMBER)
    await group.wait_for("Results: refunded 7")


@pytest.mark.parametrize("lookup", ["refused", "blind"])
async def test_an_admin_is_known_where_the_bot_cannot_look_members_up(run, lookup):
    tester = await run(Shop(approvers=Approvers(admins=True)))
    group = tester.telegram.group(creator=ADMIN, hidden_members=True)
    if lookup == "blind":
        tester.telegram.define("getChatMember", lambda _: {"status": "left"})
    await card_for(group, 7, user=ASKER)
    assert await group.press("Approve", user=MEMBER).answer() == TEXTS.not_your_decision
    group.press("Approve", user=ADMIN)
    await group.wait_for("Results: refunded 7")


@pytest.mark.parametrize("approvers", [Approvers(), Approvers(admins=True, exclude_asker=True)])
async def test_an_anonymous_admin_cannot_ask_and_then_approve_as_themselves(run, approvers):
    tester = await run(Shop(approvers=approvers))
    group = tester.telegram.group(admins=[ADMIN])
    sender_chat = {"id": group.id, "type": "supergroup", "title": "Team"}
    answer = await ask(
        group, "@proteus_test_bot refund 7", user=ANONYMOUS_ADMIN, sender_chat=sender_chat
    )
    assert "nobody who may give that can be asked" in answer


async def test_a_press_counts_only_in_the_cards_chat(run, shop):
    tester = await run(shop)
    card = await card_for(tester.telegram.group(), 7, user=ASKER)
    elsewhere = tester.telegram.private(ASKER)
    elsewhere.send("hello")
    press = elsewhere.press_data(card.buttons[0].data, message=await elsewhere.reply())
    assert await press.answer() == TEXTS.not_your_decision


async def test_staff_decide_in_their_own_chat_and_the_customer_hears(run, any_store):
    shop = Shop(approvers=Approvers(chat=-100, topic=9))
    tester = await run(shop, store=any_store, allowed_users={ASKER})
    staff, customer = tester.telegram.group(-100, forum=True).topic(9), tester.telegram.private(1)
    assert await ask(customer, "refund 7") == TEXTS.sent_for_approval
    card = await card_in(staff, 7)
    assert "Asked by User 1 (1)" in card.text

    assert await ask(customer, "any news?") == "You said: any news?"
    assert "still waits for approval" in prompt_of(tester.model)
    forged = customer.press_data(card.buttons[0].data, message=customer.messages[0])
    assert await forged.answer() == TEXTS.not_your_decision
    assert await ask(customer, "/new") == TEXTS.new_conversation

    staff.press("Approve", user=STRANGER)
    assert (await customer.reply()).text == "Results: refunded 7"
    await staff.wait_for("Approved by User 6")
    waiting, done = await audited(any_store)
    assert (waiting.outcome, waiting.call) == ("waiting", done.call)
    assert (done.user, done.arguments, done.policy) == (ASKER, {"order": 7}, "ask")
    assert (done.decided_by, done.outcome) == (str(STRANGER), "ok")


async def test_from_a_private_chat_each_approver_gets_a_card_of_their_own(run):
    tester = await run(Shop(approvers=Approvers(owners=True, users=[LISTED])), **CLOSED)
    asker, owner, listed = map(tester.telegram.private, (ASKER, OWNER, LISTED))
    assert await ask(asker, "refund 7") == TEXTS.sent_for_approval
    await card_in(owner, 7)
    listed.press("Deny", message=await card_in(listed, 7))
    await asker.wait_for("It was denied")
    await owner.wait_for("Denied by User 5")


async def test_ask_above_an_amount_is_one_line(run):
    shop = Shop(confirm=lambda call: call.arguments["order"] > 50)
    tester = await run(shop, calls("refund", order="51"))
    assert "Approve refund?" in await ask(tester.chat, "a number given as text")
    assert await ask(tester.chat, "refund 50") == "Results: refunded 50"
    assert shop.refunded == [50]


async def test_a_rule_sees_the_user_the_chat_and_the_effects_on_every_channel(run):
    shop, seen = Shop(confirm=False), []

    @shop.bot.rule
    def owners_move_money(action):
        seen.append((action.user.id, action.chat.channel))
        if "moves_money" in action.effects and not action.user.is_owner:
            return Deny("Only owners move money.")
        return Allow()

    tester = await run(shop, **CLOSED)
    assert "Only owners move money." in await ask(tester.telegram.private(MEMBER), "refund 1")
    assert "Only owners move money." in (await shop.bot.chat.send("s", "refund 2"))["text"]
    assert await ask(tester.telegram.private(OWNER), "refund 3") == "Results: refunded 3"
    assert seen == [(MEMBER, "telegram"), ("http:s", "http"), (OWNER, "telegram")]
    assert (await audited(tester.store))[0].policy == "deny: Only owners move money."


async def test_a_rule_can_name_other_approvers_but_cannot_lift_a_card(run, shop):
    shop.bot.rule(lambda action: Allow())
    shop.bot.rule(lambda a: Ask(Approvers(owners=True)) if a.arguments["order"] > 50 else None)
    tester = await run(shop, **CLOSED)
    chat = tester.telegram.private(ASKER)
    assert await ask(chat, "refund 51") == TEXTS.sent_for_approval
    await card_in(tester.telegram.private(OWNER), 51)
    await card_for(chat, 50)


@pytest.mark.parametrize("rule", [lambda action: action.arguments["amount"], lambda action: True])
async def test_a_broken_rule_denies(run, rule):
    shop = Shop(confirm=False)
    shop.bot.rule(rule)
    tester = await run(shop)
    assert "The policy could not be checked." in await ask(tester.chat, "refund 7")
    assert not shop.refunded


async def test_the_policy_is_checked_again_after_the_press(run, shop):
    frozen = []
    shop.bot.rule(lambda action: Deny("Refunds are frozen.") if frozen else None)
    tester = await run(shop)
    await card_for(tester.chat, 7)
    frozen.append(True)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Refunds are frozen.")
    assert not shop.refunded
