"""`/forget` erases once, and exactly what was there when it was asked for."""

import asyncio
import itertools
import math
import re
import zlib

import pytest

from proteus_bot import Bot, Event, Texts
from proteus_bot.conversation.erasure import PATIENCE_SECONDS
from proteus_bot.features.goals.events import Cause, Envelope
from proteus_bot.goals import Raise, Update
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.store import Post, Writes
from proteus_bot.store.base import CLAIM_ITEMS
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, Tripwire, ask, card_in, kept, prompt_of, settled
from tests.goals.kit import PLAN, failed, goals_in, watch
from tests.kit import eventually

TEXTS = Texts()


@pytest.fixture
def shop():
    shop = Shop()

    @shop.bot.command("note", idempotent=True)
    async def note(ctx, text):
        await ctx.remember(text)
        return "Noted."

    return shop


def count_erasures(store):
    erasures, commit = [], store.commit

    async def counting(lease, number, changes):
        await commit(lease, number, changes)
        erasures.extend(changes.erase_scopes)

    store.commit = counting
    return erasures


async def busy(tester, shop, chat):
    shop.working.clear()
    chat.send("old: find 1")
    await tester.telegram.until(lambda: shop.looked_up)


async def received(tester):
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)


async def stored(store):
    await settled(store)
    return repr(await kept(store))


@pytest.mark.parametrize("is_asked_in_the_busy_one", [False, True])
async def test_what_came_before_goes_and_what_came_after_stays(
    run, shop, any_store, is_asked_in_the_busy_one
):
    erasures = count_erasures(any_store)
    tester = await run(shop, store=any_store)
    slow, quick, begun_later = (tester.chat.topic(n) for n in (5, 6, 7))
    asked_in = slow if is_asked_in_the_busy_one else quick
    await ask(quick, "old words")
    await busy(tester, shop, slow)
    slow.send("/note old note")
    asked_in.send("/forget")
    for chat in (tester.chat, slow, quick, begun_later):
        chat.send(f"/note new note {id(chat)}")
    quick.send("new: refund 2")
    await received(tester)
    assert TEXTS.forgotten not in asked_in.texts

    shop.working.set()
    await asked_in.wait_for(TEXTS.forgotten)
    quick.press("Approve", message=await card_in(quick, 2))
    await quick.wait_for("refunded 2")
    await begun_later.wait_for("Noted.")
    left = await stored(any_store)
    assert ("old" in left.replace("hold", ""), left.count("new note"), len(erasures)) == (
        False,
        4,
        1,
    )
    assert "Results: found 1" in slow.texts

    assert await ask(begun_later, "new again") == "You said: new again"
    tester.chat.send("/forget")
    await tester.telegram.until(lambda: len(erasures) == 2)
    assert not re.search("new note|again|topic/", await stored(any_store))


async def test_a_topic_whose_first_message_is_in_the_same_poll_is_erased(run, shop):
    tester = await run(shop)
    await tester.bot.stop()
    tester.chat.topic(5).send("secret")
    tester.chat.send("/forget")
    await tester.bot.start()
    await tester.chat.wait_for(TEXTS.forgotten)
    assert tester.chat.topic(5).texts == ["You said: secret"]
    assert "secret" not in await stored(tester.store)


async def test_two_topics_can_ask_at_once(run, shop, any_store):
    tester = await run(shop, store=any_store)
    first, second = tester.chat.topic(5), tester.chat.topic(6)
    await busy(tester, shop, first)
    second.send("/forget")
    second.send("/note secret")
    first.send("/forget")
    second.send("/note last")
    await received(tester)
    shop.working.set()
    await tester.telegram.until(lambda: second.texts == [TEXTS.forgotten, "Noted.", "Noted."])
    await first.wait_for(TEXTS.forgotten)
    left = await stored(any_store)
    assert ("secret" in left, "last" in left) == (False, True)


async def test_a_forget_that_is_delivered_again_erases_nothing_more(run, shop, any_store):
    tester = await run(shop, store=any_store)
    order = tester.chat.send("/forget")
    await tester.chat.reply()
    await ask(tester.chat.topic(5), "keep this")
    tester.telegram.push({"message": order.to_json()})
    await ask(tester.chat.topic(5), "and?")
    assert "keep this" in prompt_of(tester.model)
    assert tester.chat.texts.count(TEXTS.forgotten) == 1


async def test_a_forget_that_the_old_release_took_erases_nothing_more(run, shop, any_store):
    tester = await run(shop, store=any_store)
    order = tester.chat.send("hello")
    await tester.chat.reply()
    await ask(tester.chat, "keep this")
    # All that the old release kept of it is the dedupe key of its post.
    spent = f"{tester.chat.id}:{order.id}:{zlib.crc32(b'/forget'):x}"
    await any_store.write(Writes([Post("nowhere:1", b"", spent, cap=0)]))
    command = {"text": "/forget", "entities": [{"type": "bot_command", "offset": 0, "length": 7}]}
    tester.telegram.push({"message": order.to_json() | command})
    await ask(tester.chat, "and?")
    assert "keep this" in prompt_of(tester.model)
    assert TEXTS.forgotten not in tester.chat.texts


async def test_stop_ends_the_turn_that_it_waits_for(run, shop):
    tester = await run(shop)
    await busy(tester, shop, slow := tester.chat.topic(5))
    tester.chat.send("/forget")
    slow.send("/stop")
    await tester.chat.wait_for(TEXTS.forgotten)
    await settled(tester.store)
    assert slow.texts == [TEXTS.stopped]


async def has_waited_for_too_long(tester, stored_as=b'"is_overdue":false'):
    async def is_waiting():
        return any(stored_as in getattr(e, "state", b"") for e in await kept(tester.store))

    await eventually(is_waiting)
    await tester.advance(PATIENCE_SECONDS + 1)


async def test_a_turn_that_never_ends_is_stopped_and_leaves_nothing(run, shop):
    shop.bot.tool(asyncio.Event().wait, name="hang", timeout=None)
    tester = await run(shop, calls("hang"))
    tester.chat.topic(5).send("secret")
    tester.chat.send("/forget")
    await has_waited_for_too_long(tester)
    await tester.chat.wait_for(TEXTS.forgotten)
    assert tester.chat.topic(5).texts == [TEXTS.stopped]
    assert not re.search("secret|hang", await stored(tester.store))


async def test_a_reply_that_cannot_be_sent_does_not_hold_it_for_ever(run, shop):
    tester = await run(shop)
    tester.telegram.fail("sendMessage", 429, retry_after=86_400)
    tester.chat.send("/note secret")
    await tester.telegram.until(lambda: tester.telegram.refusals)
    tester.chat.send("/forget")
    await has_waited_for_too_long(tester)
    await has_waited_for_too_long(tester, b'"is_overdue":true')

    async def is_erased():
        return "secret" not in repr(await kept(tester.store))

    assert await eventually(is_erased)


async def test_a_goal_that_is_raised_meanwhile_is_kept(run, shop, any_store):
    ci = watch(shop.bot, chat=1001)
    tester = await run(shop, store=any_store)
    await busy(tester, shop, tester.chat.topic(5))
    tester.chat.send("/forget")
    await eventually(lambda: any_store.scan("topics:telegram:1001", prefix="erasure/"))
    tester.model.queue(PLAN, calls("rerun"))
    await shop.bot.publish(failed())
    await tester.chat.wait_for("Approve rerun?")
    shop.working.set()
    await tester.chat.wait_for(TEXTS.forgotten_but_audit)
    assert "Started." in (await tester.press("Approve")).text
    assert (await tester.say("/forget")).text == TEXTS.forgotten_but_audit
    assert (ci.ran, await goals_in(any_store)) == (["rerun"], [])


async def test_beside_an_older_replica_it_leaves_no_erasure_open(run, shop, monkeypatch):
    tester = await run(shop)
    await ask(tester.chat.topic(5), "secret")
    monkeypatch.setattr(tester.store, "older_replicas", lambda: asyncio.sleep(0, 1))
    erasures, write = [], tester.store.write

    async def watching(writes):
        erasures.extend(put for put in writes.puts if put.key.startswith("erasure/"))
        return await write(writes)

    monkeypatch.setattr(tester.store, "write", watching)
    assert await ask(tester.chat, "/forget") == TEXTS.forgotten
    assert ("secret" in await stored(tester.store), erasures) == (False, [])


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["chat", "outbox"])
async def test_a_crash_at_every_commit_of_an_erasure(run, shop, any_store, lane, lands):
    tester = await run(shop, store=any_store)
    tripwire = Tripwire(any_store, lane, lands)
    for n in itertools.count(1):
        chat = tester.telegram.private(n)
        await ask(chat.topic(5), "/note secret")
        await ask(chat.topic(6), "secret")
        await settled(any_store)
        tripwire.set(n)
        chat.topic(5).send("/forget")
        chat.topic(6).send(f"/note after-{n}-")

        def is_over(chat=chat):
            return TEXTS.forgotten in chat.topic(5).texts and "Noted." in chat.topic(6).texts

        await tester.telegram.until(lambda: tripwire.is_tripped or is_over())
        has_crashed = tripwire.is_tripped
        tripwire.set(math.inf)
        await tester.restart(crash=has_crashed)
        await tester.telegram.until(is_over)
        left = await stored(any_store)
        assert ("secret" in left, f"after-{n}-" in left) == (False, True)
        if not has_crashed:
            break
    assert n > 2


async def test_it_takes_whatever_was_set_aside_for_the_chat(run, shop, any_store):
    @shop.bot.subscriber("*")
    async def choke(event):
        raise ValueError

    @shop.bot.command("publish")
    async def publish(ctx, text):
        await shop.bot.publish(Event(type="x", data={"text": text}), by=ctx)

    tester = await run(shop, store=any_store)
    other = tester.telegram.private(2)
    for chat in (tester.chat, other):
        chat.send(f"/publish word-{chat.id}")
        unreadable = Post(f"chat:telegram:{chat.id}", b"word-%d" % chat.id)
        await any_store.write(Writes.of(unreadable))

    async def items():
        return [item.body async for _, item in list_set_aside(any_store)]

    async def has_all():
        return len(await items()) == 4

    await eventually(has_all)
    # A reply that is refused only after /forget has been asked for.
    stall = tester.telegram.stall("sendMessage")
    tester.chat.send("/usage")
    await tester.telegram.until(lambda: stall.reached)
    tester.telegram.fail("sendMessage", 400, chat=tester.chat)
    await shop.bot.send(tester.chat.id, "word-1001")
    tester.chat.send("/forget")
    await received(tester)
    stall.release()
    await tester.chat.wait_for(TEXTS.forgotten)
    assert tester.telegram.refusals
    assert ["word-2" in body for body in await items()] == [True, True]


async def test_it_waits_for_the_events_that_the_chat_has_published(run, shop, any_store):
    go_on = asyncio.Event()

    @shop.bot.attention("x")
    async def slow(event):
        await go_on.wait()

    @shop.bot.command("publish")
    async def publish(ctx, text):
        await shop.bot.publish(Event(type="x", data={"text": text}), by=ctx)
        return "Published."

    tester = await run(shop, store=any_store)
    await tester.say("/publish secret")
    assert (await tester.say("/forget", chat=tester.telegram.private(100))).text == TEXTS.forgotten
    tester.chat.send("/forget")

    async def is_waiting_or_done():
        sessions = {getattr(one, "id", ""): one for one in await kept(any_store)}
        own = sessions.get("chat:telegram:1001")
        is_waiting = own and own.items and not own.held and own.due > any_store.clock.now() + 1
        is_flushing = "outbox:telegram:1001" in sessions
        return (is_waiting and not is_flushing) or TEXTS.forgotten in tester.chat.texts

    await eventually(is_waiting_or_done)
    assert TEXTS.forgotten not in tester.chat.texts
    go_on.set()
    await tester.advance(6)
    await tester.chat.wait_for(TEXTS.forgotten)
    await settled(any_store)
    assert "secret" not in await stored(any_store)


@pytest.mark.parametrize("is_at_hand", [False, True])
async def test_an_event_that_it_could_not_wait_for_stores_nothing(run, shop, any_store, is_at_hand):
    go_on, heard = asyncio.Event(), []

    @shop.bot.reducer("said")
    def keep(event):
        yield Update("customer:1", event.data, chat=tester.chat.id)
        yield Update("shop:1", {"has_heard": True})

    @shop.bot.attention("*")
    async def slow(event):
        await go_on.wait()
        return Raise("Look into it") if event.data.get("text") == "secret" else None

    @shop.bot.subscriber("said")
    def hear(event):
        heard.append(event.data["text"])

    @shop.bot.command("publish")
    async def publish(ctx, text):
        await shop.bot.publish(Event(type="said", data={"text": text}), by=ctx)
        return "Published."

    tester = await run(shop, store=any_store)
    ahead = [Envelope(Event(type="x"), Cause()) for _ in range(0 if is_at_hand else CLAIM_ITEMS)]
    await any_store.write(Writes.of(*(envelope.queued() for envelope in ahead)))
    await tester.say("/publish secret")
    tester.chat.send("/forget")
    if is_at_hand:
        await has_waited_for_too_long(tester)
        await has_waited_for_too_long(tester, b'"is_overdue":true')
    await tester.chat.wait_for(TEXTS.forgotten)
    await tester.say("/publish later")
    go_on.set()
    left = await stored(any_store)
    assert heard == ["secret", "later"]
    assert ("secret" in left, "later" in left, "events-erased" in left) == (False, True, False)
    assert (await shop.bot.world.get("shop:1"))["has_heard"]


async def test_it_works_on_a_state_that_cannot_be_read(run, shop):
    tester = await run(shop)
    await ask(tester.chat.topic(5), "secret")
    await settled(tester.store)
    claim = tester.store.claim

    async def damaged(*arguments):
        claimed = await claim(*arguments)
        for lease in claimed.leases:
            if lease.session.endswith(":5") and lease.history:
                lease.state = b"damaged"
        return claimed

    tester.store.claim = damaged
    assert await ask(tester.chat, "/forget") == TEXTS.forgotten
    assert "secret" not in await stored(tester.store)


async def test_an_http_request_behind_it_keeps_its_id(run, shop):
    tester = await run(shop)
    chat = shop.bot.chat
    shop.working.clear()
    slow = asyncio.create_task(chat.send("s", "secret: find 1"))
    await tester.telegram.until(lambda: shop.looked_up)
    forgetting = asyncio.create_task(chat.control("s", "forget"))
    await eventually(lambda: tester.store.scan("topics:http:s"))

    @shop.bot.before_turn
    async def pause_again(ctx, text):
        shop.working.clear()

    later = asyncio.create_task(chat.send("s", "find 2", request_id="r"))
    await eventually(lambda: tester.store.scan("chat:http:s", prefix="receipt/"))
    shop.working.set()
    await asyncio.gather(slow, forgetting)
    await tester.telegram.until(lambda: 2 in shop.looked_up)
    again = asyncio.create_task(chat.send("s", "find 2", request_id="r"))
    await asyncio.sleep(0)
    shop.working.set()
    assert await later == await again
    assert shop.looked_up == [1, 2]
    assert "secret" not in await stored(tester.store)


async def test_a_flood_of_them_is_refused(run_bot):
    bot, working = Bot(), asyncio.Event()
    bot.tool(working.wait, name="hang")
    tester = await run_bot(bot, calls("hang"), "Done.", streaming="off")
    tester.chat.send("go")
    for _ in range(21):
        tester.chat.send("/forget")
    await tester.chat.wait_for(TEXTS.mailbox_full)
    working.set()
    await tester.telegram.until(lambda: tester.chat.texts.count(TEXTS.forgotten) == 20)
