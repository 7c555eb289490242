"""Where one feature meets another: rates and commands, erasure and cards, rights and upgrades."""

import asyncio

import pytest

from proteus_bot import Approvers, Texts
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import Shop, ask, card_for, card_in, prompt_of, settled

TEXTS = Texts()


@pytest.mark.parametrize("command", ["/usage", "/new"])
async def test_a_flood_of_commands_waits_and_holds_up_nobody(run, shop, command):
    tester = await run(shop, user_turns_per_minute=2)
    group = tester.telegram.group()
    for _ in range(25):
        group.send(command, user=1)
    group.send("@proteus_test_bot other", user=2)
    await group.wait_for("other")
    await group.wait_for(TEXTS.too_fast)
    assert len(group.texts) == 22
    await tester.advance(61)
    await tester.telegram.until(lambda: len(group.texts) == 27)
    assert "You said" in (await tester.say("@proteus_test_bot hello", chat=group, user=1)).text


async def test_forget_closes_a_card_in_another_topic_quietly(run, shop, any_store, caplog):
    tester = await run(shop, store=any_store)
    there = tester.chat.topic(6)
    card = await card_for(there, 7)
    await settled(any_store)
    assert await ask(tester.chat.topic(5), "/forget") == TEXTS.forgotten_but_audit
    await settled(any_store)
    assert (there.messages, card.buttons) == ([card], [])
    assert "ERROR" not in caplog.text


async def test_a_send_to_its_old_id_does_not_let_a_removed_group_in_again(run, shop):
    tester = await run(shop, allowed_users=set(), owners={1})
    old = tester.telegram.group(supergroup=False)
    await ask(old, "/allow", user=1)
    new = old.upgrade()
    await ask(new, "/remove", user=1)
    await shop.bot.send(old.id, "News")
    await new.reply()
    await settled(tester.store)
    assert await ask(new, "@proteus_test_bot hello", user=2) == TEXTS.stranger.format(id=2)


async def test_an_earlier_http_stop_does_not_hit_a_call_that_staff_approve(run):
    shop = Shop(approvers=Approvers(chat=-100))
    tester = await run(shop)
    staff = tester.telegram.group(-100)
    await shop.bot.chat.send("s", "refund 7")
    await card_in(staff, 7)
    await shop.bot.chat.control("s", "stop")
    staff.press("Approve")
    await staff.wait_for("Approved")
    await settled(tester.store)
    assert shop.refunded == [7]


async def test_a_request_id_can_be_used_again_after_a_full_mailbox_and_after_forget(run):
    shop = Shop(confirm=False)
    await run(shop, user_mailbox=1)
    chat = shop.bot.chat
    shop.working.clear()
    first = chat.stream("s", "find 1")
    await anext(first)
    with pytest.raises(ChatError, match="Too many"):
        await chat.send("s", "refund 7", request_id="r")
    shop.working.set()
    assert [event async for event in first][-1]["status"] == "reply"
    async with asyncio.timeout(10):
        for _ in range(2):
            assert "refunded 7" in (await chat.send("s", "refund 7", request_id="r"))["text"]
        assert shop.refunded == [7]
        await chat.control("s", "forget")
        assert (await chat.send("s", "hello", request_id="r"))["text"] == "You said: hello"


async def test_a_group_that_is_upgraded_in_mid_turn_waits_for_its_history(run, shop, any_store):
    tester = await run(shop, store=any_store)
    old = tester.telegram.group(supergroup=False)
    shop.working.clear()
    old.send("@proteus_test_bot find 7")
    await tester.telegram.until(lambda: shop.looked_up)
    new = old.upgrade()
    new.send("@proteus_test_bot and?")
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    await tester.advance(30)
    shop.working.set()
    await new.wait_for("and?")
    assert "found 7" in prompt_of(tester.model)
