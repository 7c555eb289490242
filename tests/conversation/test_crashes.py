"""Whenever the process dies, no message is lost and no action is repeated."""

import asyncio
import itertools
import math
import threading

import pytest

from proteus_bot import Bot, Texts
from proteus_bot.llm import Message, Response, ToolCall
from proteus_bot.store import StoreUnavailable
from proteus_bot.testing import Cut, Hold, calls
from tests.conversation.kit import (
    Shop,
    Tripwire,
    ask,
    audited,
    card_for,
    card_in,
    prompt_of,
    settled,
)

TEXTS = Texts()
UNKNOWN = "The outcome is unknown"


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["chat", "approval", "outbox"])
async def test_a_crash_at_every_commit_of_a_gated_turn(run, shop, any_store, lane, lands):
    tester = await run(shop, store=any_store)
    tripwire, unknown = Tripwire(any_store, lane, lands), 0

    async def dialogue(chat, order):
        card = await card_for(chat, order)
        assert order not in shop.refunded
        chat.press("Approve", message=card)
        answer = await chat.wait_for("Results:")
        await chat.wait_for("Approved by")
        return answer.text

    for order in itertools.count(1):
        chat = tester.telegram.private(order)
        tripwire.set(order)
        talk = asyncio.create_task(dialogue(chat, order))
        await tester.telegram.until(lambda talk=talk: tripwire.is_tripped or talk.done())
        has_crashed = tripwire.is_tripped
        tripwire.set(math.inf)
        await tester.restart(crash=has_crashed)
        answer, runs = await talk, shop.refunded.count(order)
        await settled(any_store)
        unknown += UNKNOWN in answer
        assert runs == 1 or (runs == 0 and UNKNOWN in answer)
        assert len(chat.messages) <= 3  # a send under way is repeated
        if not has_crashed:
            break
    assert order > 1
    if lane == "chat":
        assert unknown == 1  # only between the mark and the result


async def test_an_update_is_confirmed_only_once_it_is_stored(run, shop, monkeypatch):
    tester = await run(shop)
    refusals = []

    async def refuse(writes):
        refusals.append(writes)
        raise StoreUnavailable("The disk is full.")

    await ask(tester.chat, "first")
    with monkeypatch.context() as patch:
        patch.setattr(tester.store, "write", refuse)
        tester.chat.send("second")
        await tester.telegram.until(lambda: refusals)
        assert tester.telegram.pending_updates == 1
    await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == "You said: second"


async def test_a_stored_reply_is_sent_after_a_crash_with_no_new_model_call(run, shop, any_store):
    tester = await run(shop, store=any_store)
    tester.telegram.fail("sendMessage", 429, retry_after=5)
    tester.chat.send("hello")
    await tester.telegram.until(lambda: tester.telegram.refusals)
    await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == "You said: hello"
    assert len(tester.model.requests) == 1


async def test_a_groups_preview_is_edited_and_not_doubled_after_a_crash(run, shop):
    tester = await run(shop, Hold("half an answer", after=1), "All of it.", streaming="drafts")
    group = tester.telegram.group()
    group.send("@proteus_test_bot hello")
    await group.wait_for("half")
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    await tester.restart()
    await group.wait_for("All of it.")
    assert group.texts == ["All of it."]


@pytest.mark.parametrize("cut", ["crash", "stop", "timeout"])
async def test_a_cut_off_call_is_not_repeated_and_its_next_card_warns(run, cut):
    shop = Shop(timeout=0.05 if cut == "timeout" else None)
    tester = await run(shop)
    chat = tester.chat
    shop.working.clear()
    assert TEXTS.card_repeat not in (await card_for(chat, 7)).text
    chat.press("Approve")
    await tester.telegram.until(lambda: shop.refunded)
    if cut == "crash":
        await tester.restart(crash=True)
    elif cut == "stop":
        chat.send("/stop")
    await chat.wait_for(TEXTS.stopped if cut == "stop" else UNKNOWN)

    assert TEXTS.card_repeat in (await card_for(chat, 7)).text
    assert UNKNOWN in prompt_of(tester.model)
    assert TEXTS.card_repeat not in (await card_for(chat, 8)).text
    assert shop.refunded == [7]
    assert [e.outcome for e in await audited(tester.store)][:2] == ["waiting", "unknown"]


async def test_an_idempotent_call_is_run_again_with_the_same_key(run, shop, any_store):
    tester = await run(shop, store=any_store)
    shop.working.clear()
    tester.chat.send("find 7")
    await tester.telegram.until(lambda: shop.looked_up)
    await tester.restart(crash=True)
    shop.working.set()
    assert (await tester.chat.reply()).text == "Results: found 7"
    assert shop.looked_up == [7, 7]
    assert shop.keys[0] == shop.keys[1]


async def test_keys_differ_though_the_host_repeats_its_call_ids(run, shop):
    same = Response(Message.assistant("", ToolCall("call_0", "find", {"order": 7})), "tools")
    tester = await run(shop, same, same, "Done.", same, "Done.")
    assert [await ask(tester.chat, "go"), await ask(tester.chat, "go")] == ["Done.", "Done."]
    assert len(set(shop.keys)) == 3


async def test_a_finished_call_is_not_repeated_when_the_answer_is_cut_off(run):
    shop, held = Shop(confirm=False), Hold("never finished")
    tester = await run(shop, calls("refund", order=7), held)
    tester.chat.send("go")
    await held.reached()
    await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == "Results: refunded 7"
    assert shop.refunded == [7]


async def test_a_gated_call_beside_a_cut_off_one_still_gets_its_card(run, shop):
    tester = await run(shop)
    shop.working.clear()
    tester.chat.send("find 1 and refund 2")
    await tester.telegram.until(lambda: shop.looked_up)
    await tester.restart(crash=True)
    shop.working.set()
    tester.chat.press("Approve", message=await card_in(tester.chat, 2))
    await tester.chat.wait_for("Results: found 1 | refunded 2")


async def test_a_cut_stream_is_asked_again_and_its_text_dropped(run, shop):
    tester = await run(shop, Cut("wrong words that never end"), "Right.")
    assert await ask(tester.chat, "hello") == "Right."
    await ask(tester.chat, "again")
    assert "wrong" not in prompt_of(tester.model)


async def test_a_sync_tool_holds_up_no_other_chat(run_bot):
    bot, gate, started = Bot(), threading.Event(), threading.Event()

    @bot.tool
    def block() -> str:
        """Wait."""
        started.set()
        return str(gate.wait(30))

    tester = await run_bot(bot, calls("block"), "Second.", "First.")
    tester.chat.send("block")
    await tester.telegram.until(started.is_set)
    assert await ask(tester.telegram.private(2), "hello") == "Second."
    gate.set()
    await tester.chat.wait_for("First.")


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_cut_off_command_is_run_again_only_if_it_may_be(run, shop, idempotent):
    keys = []

    @shop.bot.command("pay", idempotent=idempotent)
    async def pay(ctx, argument):
        keys.append(ctx.idempotency_key)
        await shop.working.wait()
        return "Paid."

    tester = await run(shop)
    shop.working.clear()
    tester.chat.send("/pay")
    await tester.telegram.until(lambda: keys)
    await tester.restart(crash=True)
    shop.working.set()
    assert (await tester.chat.reply()).text == ("Paid." if idempotent else TEXTS.interrupted)
    assert keys == [keys[0]] * (1 + idempotent)


async def test_a_clean_stop_finishes_the_turn_and_sends_its_reply(run, shop):
    held = Hold("Finished in time.")
    tester = await run(shop, held, shutdown_seconds=30)
    tester.chat.send("hello")
    await held.reached()
    runner, stopping = shop.bot.running.runner, asyncio.create_task(shop.bot.stop())
    await tester.telegram.until(lambda: not runner.is_taking_work)
    tester.chat.send("too late")
    held.release()
    await stopping
    assert tester.chat.texts == ["Finished in time."]
    await shop.bot.start()
    await tester.chat.wait_for("You said: too late")


async def test_a_clean_stop_hands_back_a_slow_turn_without_waiting_for_its_lease(
    run, shop, any_store
):
    held = Hold("never finished")
    tester = await run(shop, held, store=any_store, lease_seconds=600, shutdown_seconds=0.05)
    tester.chat.send("hello")
    await held.reached()
    await tester.restart()
    assert (await tester.chat.reply()).text == "You said: hello"
