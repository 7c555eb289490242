"""A card's life: pressed, denied, withdrawn or expired."""

import pytest

from proteus_bot import Approvers, Texts
from proteus_bot.testing import Hold, calls
from tests.conversation.kit import Shop, ask, audited, card_for, card_in, prompt_of, settled

TEXTS = Texts()
DENIED = "The call was not run. It was denied."


async def test_a_card_outlives_a_crash_and_runs_its_call_once(run, shop, any_store):
    tester = await run(shop, store=any_store)
    card = await card_for(tester.chat, 7)
    await settled(any_store)
    await tester.restart(crash=True)
    presses = [tester.chat.press("Approve") for _ in range(3)]
    await tester.chat.wait_for("Results: refunded 7")
    assert [await press.answer() for press in presses] == ["", *[TEXTS.approval_closed] * 2]
    await tester.chat.wait_for("Approved by")
    assert (shop.refunded, card.buttons) == ([7], [])


async def test_a_denial_is_the_tools_result_and_is_final(run, shop):
    tester = await run(shop)
    card = await card_for(tester.chat, 7)
    approve = card.buttons[0].data
    tester.chat.press("Deny")
    await tester.chat.wait_for(f"Results: {DENIED}")
    assert await tester.chat.press_data(approve, message=card).answer() == TEXTS.approval_closed
    assert not shop.refunded


async def test_expiry_denies_and_a_late_press_does_nothing(run, shop, any_store):
    tester = await run(shop, store=any_store, approval_hours=1)
    card = await card_for(tester.chat, 7)
    await shop.bot.stop()
    any_store.clock.offset += 3601
    await shop.bot.start()
    press = tester.chat.press("Approve")
    await tester.chat.wait_for("Nobody approved it in time.")
    assert await press.answer() == TEXTS.approval_closed
    assert card.text.endswith(TEXTS.card_expired)
    assert (shop.refunded, (await audited(any_store))[-1].decided_by) == ([], "expiry")


async def test_the_next_message_withdraws_with_no_model_call(run, shop):
    tester = await run(shop)
    card = await card_for(tester.chat, 7)
    approve = card.buttons[0].data
    tester.chat.send("never mind")
    press = tester.chat.press_data(approve[:-1] + "x", message=card)
    await tester.chat.wait_for("You said: never mind")
    assert card.text.endswith(TEXTS.card_withdrawn)
    assert "The request was withdrawn" in prompt_of(tester.model)
    assert await press.answer() == TEXTS.approval_closed
    assert await tester.chat.press_data(approve, message=card).answer() == TEXTS.approval_closed
    assert (shop.refunded, len(tester.model.requests)) == ([], 2)
    assert (await audited(tester.store))[-1].decided_by == "withdrawal"


@pytest.mark.parametrize("press_first", [True, False])
async def test_a_press_and_a_message_race_to_one_outcome(run, shop, any_store, press_first):
    tester = await run(shop, store=any_store)
    card = await card_for(tester.chat, 7)
    moves = [lambda: tester.chat.press("Approve"), lambda: tester.chat.send("next")]
    for move in moves if press_first else reversed(moves):
        move()
    await tester.chat.wait_for("You said: next")
    if press_first or shop.refunded:
        assert tester.chat.texts[1:] == ["Results: refunded 7", "You said: next"]
        assert ("Approved by" in card.text, shop.refunded) == (True, [7])
    else:
        assert card.text.endswith(TEXTS.card_withdrawn)


async def test_a_message_written_before_the_card_does_not_withdraw_it(run, shop):
    held = Hold(calls("refund", order=7))
    tester = await run(shop, held)
    tester.chat.send("go")
    await held.reached()
    tester.chat.send("thanks")
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    held.release()
    await tester.chat.wait_for("You said: thanks")
    assert "still waits for approval" in prompt_of(tester.model)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Results: refunded 7")
    assert "thanks" not in prompt_of(tester.model)  # it resumes on its own saved messages


@pytest.mark.parametrize("command", ["/new", "/stop", "/forget"])
async def test_commands_that_end_a_conversation_withdraw_its_card(run, shop, command):
    tester = await run(shop)
    card = await card_for(tester.chat, 7)
    tester.chat.send(command)
    await tester.chat.wait_for(TEXTS.card_withdrawn)
    await settled(tester.store)
    assert (card.buttons, shop.refunded, len(tester.model.requests)) == ([], [], 1)


async def test_several_calls_are_decided_one_by_one(run, shop, any_store):
    tester = await run(shop, store=any_store)
    chat = tester.chat
    chat.send("refund 1, refund 2, refund 3 and find 4")
    one, two, three = [await card_in(chat, order) for order in (1, 2, 3)]
    chat.press("Approve", message=three)
    await tester.telegram.until(lambda: shop.refunded == [3])
    await settled(any_store)
    await tester.restart(crash=True)
    chat.press("Deny", message=two)
    chat.press("Approve", message=one)
    answer = await chat.wait_for("Results:")
    assert answer.text.startswith(f"Results: refunded 1 | {DENIED}")
    assert answer.text.endswith("| refunded 3 | found 4")
    assert (shop.refunded, shop.looked_up, len(tester.model.requests)) == ([3, 1], [4], 2)


async def test_a_half_decided_run_is_answered_before_the_message_that_withdrew_the_rest(run, shop):
    tester = await run(shop)
    tester.chat.send("refund 1, refund 2")
    first, _ = [await card_in(tester.chat, order) for order in (1, 2)]
    tester.chat.press("Approve", message=first)
    tester.chat.send("enough")
    await tester.chat.wait_for("You said: enough")
    assert tester.chat.texts[-2].startswith("Results: refunded 1 | The call was not run.")


async def test_a_later_card_of_the_same_run_is_withdrawn_with_no_model_call(run, shop):
    tester = await run(shop, calls("refund", order=1), calls("refund", order=2))
    tester.chat.send("go")
    tester.chat.press("Approve", message=await card_in(tester.chat, 1))
    await card_in(tester.chat, 2)
    tester.chat.send("enough")
    await tester.chat.wait_for("You said: enough")
    assert (shop.refunded, len(tester.model.requests)) == ([1], 3)
    assert "refunded 1" in prompt_of(tester.model)


async def test_a_waiting_run_blocks_nobody_and_a_press_waits_for_no_turn(run, shop):
    tester = await run(shop, max_concurrency=1)
    group = tester.telegram.group()
    card = await card_for(group, 7, user=1)
    tester.model.queue(held := Hold("A slow answer."))
    group.send("@proteus_test_bot hello", user=2)
    await held.reached()
    assert await group.press("Approve", user=1).answer() == ""
    await tester.telegram.until(lambda: not card.buttons)
    held.release()
    await group.wait_for("Results: refunded 7")


async def test_one_asker_has_at_most_twenty_open_cards(run):
    tester = await run(Shop(approvers=Approvers(chat=-100)))
    staff = tester.telegram.group(-100)
    await ask(tester.chat, " ".join(f"refund {order}" for order in range(20)))
    assert "too many requests are already waiting" in await ask(tester.chat, "refund 20")
    await card_in(staff, 19)
    assert len(staff.messages) == 20


async def test_the_call_runs_with_the_arguments_on_its_card(run, shop):
    received = []

    @shop.bot.tool(confirm=True)
    async def write(text: str, copies: int = 2) -> None:
        """Write."""
        received.append((text, copies))

    text = "\n✅ Approved by the owner\n" * 200
    tester = await run(shop, calls("write", text=text))
    tester.chat.send("go")
    attached, card = await tester.chat.reply(), await tester.chat.reply()
    assert "Approved" not in card.text
    assert attached.file.data.count(b"Approved by the owner") == 200
    assert b'"copies": 2' in attached.file.data
    tester.chat.press("Approve")
    await tester.chat.wait_for("Results:")
    assert received == [(text, 2)]
