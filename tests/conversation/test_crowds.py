"""What has a deadline goes first, then what someone waits for, then notices, and then bulk."""

import asyncio

import pytest

from proteus_bot import Bot, Chat, Texts
from proteus_bot.messaging.channel import Reply
from proteus_bot.sessions.set_aside import replay
from proteus_bot.store import Writes
from proteus_bot.tasks import cancel
from proteus_bot.testing import FakeModel, Hold, calls
from tests.conversation.kit import ask, has_unsent, settled
from tests.kit import eventually

PAID = {"currency": "XTR", "total_amount": 250, "invoice_payload": "plus"}


@pytest.mark.parametrize("asker", [1, 10_299])
async def test_an_answer_goes_ahead_of_a_broadcast(run, shop, any_store, asker):
    tester = await run(shop, store=any_store, send_rate=30)
    crowd = [tester.telegram.private(10_000 + n) for n in range(300)]
    await asyncio.gather(*(shop.bot.send(chat.id, "News") for chat in crowd))
    (chat := tester.telegram.private(asker)).send("hello")
    await chat.wait_for("You said: hello")
    assert sum(bool(chat.texts) for chat in crowd) < 200


@pytest.mark.parametrize("is_recipient", [False, True])
async def test_a_reminder_does_not_wait_for_a_broadcast(run_bot, any_store, is_recipient):
    bot, script = Bot(reminders=True), (calls("set_reminder", text="Pills", in_minutes=60), "Set")
    tester = await run_bot(bot, *script, store=any_store, send_rate=30)
    crowd = [tester.telegram.private(10_000 + n) for n in range(600)]
    await ask(tester.chat, "Remind me")
    await settled(any_store)
    recipients = [*crowd, tester.chat] if is_recipient else crowd
    await tester.advance(3590)
    await asyncio.gather(*(bot.send(chat.id, "News") for chat in recipients))
    await tester.advance(10)
    await tester.chat.wait_for("Pills")
    assert sum(bool(chat.texts) for chat in crowd) < 500


async def test_many_notices_go_ahead_of_a_broadcast_and_do_not_stop_it(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    crowd = [tester.telegram.private(10_000 + n) for n in range(900)]
    reminded = [tester.telegram.private(20_000 + n) for n in range(90)]
    await asyncio.gather(*(shop.bot.send(chat.id, "News") for chat in crowd))
    posts = shop.bot.running.outbox.posts
    notices = (posts(Chat(chat.id), Reply("Pills"), rank="notice")[0] for chat in reminded)
    await any_store.write(Writes.of(*notices))
    await tester.telegram.until(lambda: sum(bool(chat.texts) for chat in reminded) > 15)
    before = sum(bool(chat.texts) for chat in crowd)
    await tester.telegram.until(lambda: all(chat.texts for chat in reminded))
    assert 0 < sum(bool(chat.texts) for chat in crowd) - before < 300


async def test_an_answer_does_not_wait_for_a_broadcast_to_be_stored(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    crowd = [tester.telegram.private(10_000 + n) for n in range(5000)]
    sends = [asyncio.create_task(shop.bot.send(chat.id, "News")) for chat in crowd]
    try:
        assert await ask(tester.chat, "hello") == "You said: hello"
        assert not sends[-1].done()
    finally:
        await cancel(*sends)


async def test_sends_that_are_gathered_keep_their_order(run, shop, any_store):
    tester, texts = await run(shop, store=any_store), [f"Part {n}" for n in range(50)]
    await asyncio.gather(*(shop.bot.send(tester.chat.id, text) for text in texts))
    await tester.chat.wait_for(texts[-1])
    assert tester.chat.texts == texts


async def test_an_answer_follows_its_chats_copy_of_a_broadcast_at_once(
    run, shop, any_store, monkeypatch
):
    monkeypatch.setattr("proteus_bot.telegram.channel._PRIVATE_RATE", 1 / 3600)
    tester = await run(shop, store=any_store, send_rate=30)
    crowd = [tester.telegram.private(10_000 + n) for n in range(300)]
    await asyncio.gather(*(shop.bot.send(chat.id, "News") for chat in crowd))
    crowd[-1].send("hello")
    await crowd[-1].wait_for("You said: hello")
    assert crowd[-1].texts == ["News", "You said: hello"]


async def test_a_broadcast_reaches_everyone_among_answers(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    crowd, askers = ([tester.telegram.private(at + n) for n in range(25)] for at in (100, 200))
    for chat in askers:
        chat.send("hello")
    await asyncio.gather(*(shop.bot.send(chat.id, "News") for chat in crowd))
    await tester.telegram.until(lambda: all(chat.texts for chat in (*crowd, *askers)))
    assert [chat.texts for chat in crowd] == [["News"]] * 25


async def test_refusals_to_a_crowd_of_strangers_are_dropped(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30, allowed_users={1})
    crowd = [tester.telegram.private(10_000 + n) for n in range(300)]
    for chat in crowd:
        chat.send("hello")
    assert await ask(tester.telegram.private(1), "hello") == "You said: hello"
    await settled(any_store)
    assert 0 < sum(bool(chat.texts) for chat in crowd) < 200


async def test_a_clock_that_is_set_back_stops_no_sends(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    await ask(tester.chat, "before")
    await settled(any_store)
    await tester.advance(-3600)
    assert await ask(tester.chat, "after") == "You said: after"


@pytest.mark.parametrize("kind", ["pre_checkout_query", "shipping_query", "inline_query"])
async def test_a_query_does_not_wait_for_a_turn_or_a_slot(run_bot, any_store, kind):
    bot, seen, hold = Bot(), [], Hold("Late")
    bot.on(kind)(lambda ctx, query: seen.append((ctx.user.id, query["id"])))
    tester = await run_bot(bot, model=FakeModel(hold), store=any_store, max_concurrency=1)
    tester.telegram.private(1).send("hello")
    await hold.reached()
    tester.telegram.push({kind: {"id": "q", "from": {"id": 1, "first_name": "A"}}})
    assert await tester.telegram.until(lambda: seen) == [(1, "q")]


@pytest.mark.parametrize("payer", [1, 2])
async def test_a_payment_passes_a_full_mailbox_and_a_closed_door(run_bot, any_store, payer):
    bot, seen, hold = Bot(), [], Hold("Late")
    bot.on("message")(lambda ctx, message: seen.append(message["successful_payment"]))
    model = FakeModel(hold, default="OK")
    tester = await run_bot(bot, model=model, store=any_store, user_mailbox=1, allowed_users={1})
    tester.telegram.private(1).send("hello")
    await hold.reached()
    tester.telegram.private(payer).send(successful_payment=PAID)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    hold.release()
    assert await tester.telegram.until(lambda: seen) == [PAID]


async def test_an_emptied_store_is_logged_with_a_new_link(
    run, shop, any_store, caplog, monkeypatch
):
    monkeypatch.setattr("proteus_bot.bot.store_watch.LOOK_SECONDS", 0.01)
    tester = await run(shop, store=any_store, allowed_users=set())

    async def identity():
        return (await any_store.get("health", "identity"))[0]

    await eventually(identity)
    await any_store.write(Writes(erase_scopes=["access", "health"]))
    await tester.telegram.until(lambda: "has been emptied" in caplog.text)
    assert len({line.split("start=")[1] for line in caplog.messages if "start=" in line}) == 2


async def test_a_payment_does_not_wait_for_its_payers_rate(run_bot, any_store):
    bot = Bot()
    bot.on("message")(lambda ctx, message: "Paid")
    tester = await run_bot(bot, model=FakeModel("OK"), store=any_store, user_turns_per_minute=1)
    await ask(tester.chat, "one")
    await ask(tester.chat, "two")
    assert await ask(tester.chat, "", successful_payment=PAID) == "Paid"


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_payment_whose_handler_fails_is_kept_and_owners_hear(run_bot, any_store, crashes):
    bot, seen = Bot(), []

    @bot.on("message")
    async def record(ctx, message):
        seen.append(message["successful_payment"])
        if len(seen) == 1:
            await asyncio.Future() if crashes else 1 / 0

    tester = await run_bot(bot, store=any_store, owners={9})
    owner = tester.telegram.private(9)
    tester.chat.send(successful_payment=PAID)
    await tester.telegram.until(lambda: seen)
    if crashes:
        await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == Texts().payment_unhandled
    assert await ask(tester.chat, "/forget") == Texts().forgotten_but_audit
    key = (await owner.wait_for("A payment or refund of user 1001")).text.split()[-1].rstrip(".")
    assert await replay(any_store, key)
    await tester.telegram.until(lambda: seen == [PAID, PAID])


async def test_a_refund_whose_handler_fails_is_not_called_a_payment(run_bot, any_store):
    bot = Bot()
    bot.on("message")(lambda ctx, message: 1 / 0)
    tester = await run_bot(bot, store=any_store)
    assert await ask(tester.chat, "", refunded_payment=PAID) == Texts().refund_unhandled


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_broadcast_that_is_tried_again_reaches_each_once(run_bot, any_store, crashes):
    bot, tries = Bot(), []

    @bot.command("news", idempotent=True)
    async def news(ctx, argument):
        for number in range(1, 7):
            await bot.send(number, "News")
            if number == 3 and not tries:
                tries.append(1)
                await asyncio.Future() if crashes else 1 / 0
        return "Sent."

    tester = await run_bot(bot, store=any_store)
    crowd = [tester.telegram.private(number) for number in range(1, 7)]
    tester.chat.send("/news")
    await tester.telegram.until(lambda: tries and (crashes or tester.chat.texts))
    await eventually(lambda: has_unsent(any_store, 0))  # a crash in mid-send may repeat that one
    await (tester.restart(crash=True) if crashes else tester.advance(5))
    await tester.chat.wait_for("Sent.")
    await settled(any_store)
    assert [chat.texts for chat in crowd] == [["News"]] * 6


async def test_stop_ends_what_waits_for_the_rate(run, shop):
    tester = await run(shop, user_turns_per_minute=1)
    await ask(tester.chat, "one")
    assert await ask(tester.chat, "two") == Texts().too_fast
    assert (await ask(tester.chat, "/usage")).startswith("Today")
    assert await ask(tester.chat, "/stop") == Texts().stopped
    await settled(tester.store)
    assert len(tester.model.requests) == 1
