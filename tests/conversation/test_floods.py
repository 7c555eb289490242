"""In a group and in a staff chat askers take turns, and a flood costs only its sender."""

import asyncio

import pytest

from proteus_bot import Approvers, Context, Texts, ToolError
from proteus_bot.messaging import outbox
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.testing import FakeModel, Hold, calls
from tests.conversation.kit import Shop, has_unsent, hold_sends
from tests.kit import eventually

TEXTS = Texts()
ME, STAFF = "@proteus_test_bot", -1001234


async def stored(tester):
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)


async def test_askers_take_turns_and_each_keeps_their_order(run, shop, any_store):
    tester = await run(shop, hold := Hold("Late"), store=any_store)
    (group := tester.telegram.group()).send(f"{ME} first", user=1)
    await hold.reached()
    for n in range(3):
        group.send(f"{ME} a{n}", user=2), group.send(f"{ME} b{n}", user=3)
    group.send(f"{ME} c0", user=4)
    await stored(tester)
    hold.release()
    await tester.telegram.until(lambda: len(group.texts) == 8)
    assert [text[-2:] for text in group.texts[1:]] == ["a0", "b0", "c0", "a1", "b1", "a2", "b2"]


async def test_a_full_mailbox_has_room_for_others(run, shop, any_store):
    tester = await run(shop, hold := Hold("Late"), store=any_store, owners={1}, user_mailbox=400)
    (group := tester.telegram.group()).send(f"{ME} first", user=1)
    await hold.reached()
    for pest in range(10, 14):
        for _ in range(400):
            group.send(f"{ME} spam", user=pest)
    question = group.send(f"{ME} my question", user=2)
    await stored(tester)
    hold.release()
    answer = await group.wait_for(lambda message: message.reply_to is question)
    assert answer.text.endswith("my question")
    skipped = {m.reply_to.sender.id for m in group.messages if m.text == TEXTS.mailbox_full}
    assert skipped == {12, 13}


@pytest.mark.parametrize("staff_id", [STAFF, 50])
async def test_one_customers_cards_do_not_bury_the_next(run, any_store, staff_id):
    tester = await run(Shop(approvers=Approvers(chat=staff_id)), store=any_store)
    telegram = tester.telegram
    await hold_sends(
        tester, staff := (telegram.group if staff_id < 0 else telegram.private)(staff_id)
    )
    await tester.say(" ".join(f"refund {n}" for n in range(10)), chat=telegram.private(2))
    await tester.say("refund 777", chat=telegram.private(3))
    await tester.advance(601)
    await telegram.until(lambda: len(staff.texts) == 12)
    orders = [int(text.split("Order: ")[1].split()[0]) for text in staff.texts[1:]]
    assert orders == [0, 777, *range(1, 10)]


async def test_nobody_comes_between_the_parts_of_a_long_answer(run, shop):
    tester = await run(shop, "long " * 2000)
    await hold_sends(tester, group := tester.telegram.group())
    group.send(f"{ME} one", user=1), group.send(f"{ME} two", user=2)
    await eventually(lambda: has_unsent(tester.store, 5))
    await tester.advance(601)
    await group.wait_for("two")
    assert [text[:4] for text in group.texts] == ["Firs", "long", "long", "long", "You "]


async def test_a_member_waits_while_their_answers_are_unsent(run, shop, any_store, monkeypatch):
    monkeypatch.setattr("proteus_bot.conversation.rates._UNSENT_ANSWERS", 3)
    tester = await run(shop, store=any_store)
    await hold_sends(tester, group := tester.telegram.group())
    for _ in range(6):
        group.send("/usage", user=1)
    group.send(f"{ME} mine", user=2)
    await tester.telegram.until(lambda: tester.model.requests)
    await eventually(lambda: has_unsent(any_store, 5))
    await tester.advance(601)
    await group.wait_for("mine")

    async def all_are_answered():
        await tester.advance(5)
        return len(group.texts) == 8

    await eventually(all_are_answered)


async def test_a_full_outbox_refuses_a_whole_message_of_the_authors(run, shop, any_store):
    tester = await run(shop, store=any_store)
    await hold_sends(tester, tester.chat)
    await asyncio.gather(*(shop.bot.send(tester.chat.id, "News") for _ in range(999)))
    with pytest.raises(ToolError, match="too much is already waiting to go to telegram:1001"):
        await shop.bot.send(tester.chat.id, "long " * 2000)
    assert await has_unsent(any_store, 1000)
    await shop.bot.send(other := tester.telegram.private(2).id, "News")
    await tester.telegram.private(other).wait_for("News")
    tester.chat.send("An answer is never refused")
    await eventually(lambda: has_unsent(any_store, 1001))


async def test_the_model_is_told_when_a_tool_has_filled_the_outbox(run_bot, any_store, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING_BYTES", 1 << 20)
    bot = Shop().bot

    @bot.tool
    async def export(ctx: Context) -> None:
        """Send the files."""
        for n in range(5):
            await ctx.send_document(f"{n}.bin", b"x" * 500_000)

    tester = await run_bot(bot, model=FakeModel(calls("export"), "Sorry."), store=any_store)
    await hold_sends(tester, tester.chat)
    tester.chat.send("go")
    [result] = await tester.telegram.until(lambda: tester.tool_results)
    assert "The most is 1,000 messages or 1 MB." in result
    await tester.advance(601)
    await tester.chat.wait_for("Sorry.")
    assert len(tester.chat.messages) == 4


async def test_a_send_that_keeps_raising_costs_no_other(run, shop, any_store, monkeypatch):
    deliver = TelegramChannel.deliver

    async def trip(self, part, *rest):
        return 1 / 0 if "odd" in part.payload["text"] else await deliver(self, part, *rest)

    async def all_are_dealt_with():
        await tester.advance(1)
        return await has_unsent(any_store, 0)

    monkeypatch.setattr(TelegramChannel, "deliver", trip)
    monkeypatch.setattr("proteus_bot.messaging.pacing._LONGEST_SLEEP", 0)
    tester = await run(shop, store=any_store, send_rate=30)
    await hold_sends(tester, group := tester.telegram.group())
    for _ in range(3):
        group.send("/usage", user=1)
    await eventually(lambda: has_unsent(any_store, 4))
    group.send(f"{ME} odd", user=2)
    await eventually(lambda: has_unsent(any_store, 5))
    await tester.advance(600)
    await eventually(all_are_dealt_with)
    assert len(group.texts) == 4
    assert ["odd" in item.body async for _, item in list_set_aside(any_store)] == [True]
