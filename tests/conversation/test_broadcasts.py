"""`bot.broadcast`, crossed with what can happen to a bot and to its chats."""

import asyncio
import math
import subprocess
import sys

import pytest

from proteus_bot import Bot, Button, Chat, ConfigError, Texts
from proteus_bot.features.broadcasts import lists
from proteus_bot.features.broadcasts.starting import content_of
from proteus_bot.store import StoreUnavailable
from proteus_bot.store.base import SavedRecord, SavedSession
from tests.conversation.kit import Shop, Tripwire, ask, hold_sends, kept, prompt_of, put_off
from tests.kit import eventually

LONG = "\n\n".join(f"Part {n} " + "word " * 700 for n in range(3))
DAY = 86_400


@pytest.fixture
async def tester(run, shop, any_store):
    return await run(shop, store=any_store)


def crowd_of(tester, size, first=10_000):
    return [tester.telegram.private(first + n) for n in range(size)]


def ids(chats):
    return [chat.id for chat in chats]


def reached(chats):
    return sum(bool(chat.texts) for chat in chats)


async def outcome(broadcast):
    """The final counts that are not zero."""
    async with asyncio.timeout(60):
        counts = await broadcast.wait()
    names = "sent", "blocked", "failed", "skipped", "waiting"
    found = {name: number for name in names if (number := getattr(counts, name))}
    assert sum(found.values()) == counts.total
    return found


async def in_outboxes(store):
    sessions = [one for one in await kept(store) if isinstance(one, SavedSession)]
    return sum(len(one.items) for one in sessions if one.id.startswith("outbox:"))


async def counted(broadcast, **wanted):
    async def is_so():
        counts = await broadcast.counts()
        return all(getattr(counts, name) == number for name, number in wanted.items())

    await eventually(is_so)


async def only_tallies_remain(store):
    async def is_so():
        entries = await kept(store)
        names = [f"{e.scope}/{e.key}" if isinstance(e, SavedRecord) else e.id for e in entries]
        return all("tally/" in name for name in names if name.startswith("broadcast"))

    await eventually(is_so)


async def test_each_chat_gets_it_once_however_it_is_listed(tester):
    crowd = crowd_of(tester, 450)

    async def customers():
        for chat in crowd:
            yield chat.id
        yield Chat(crowd[0].id)
        yield Chat(str(crowd[1].id))
        yield crowd[-1].id

    assert await outcome(await tester.bot.broadcast(customers(), "**Sale**", key="k")) == {
        "sent": 450
    }
    assert [chat.texts for chat in crowd] == [["Sale"]] * 450
    await only_tallies_remain(tester.store)


async def test_an_empty_list_is_done_at_once(tester):
    counts = await (await tester.bot.broadcast([], "Sale", key="k")).counts()
    assert (counts.total, counts.is_done, counts.is_cancelled) == (0, True, False)
    await only_tallies_remain(tester.store)


async def test_chats_are_counted_and_not_parts(tester):
    fine, blocked, refusing = crowd_of(tester, 3)
    blocked.block()
    tester.telegram.fail("sendMessage", 400, "Bad Request: no rights", chat=refusing, times=2)
    broadcast = await tester.bot.broadcast([*ids([fine, blocked, refusing]), 404], LONG, key="k")
    assert await outcome(broadcast) == {"sent": 1, "blocked": 2, "failed": 1}
    assert [text[:6] for text in fine.texts] == ["Part 0", "Part 1", "Part 2"]
    assert refusing.texts == []
    assert "no rights" in (await broadcast.counts()).error


async def test_a_key_sends_once_for_a_year(tester):
    bot, chat = tester.bot, tester.chat
    assert await bot.find_broadcast("k") is None
    both = await asyncio.gather(*(bot.broadcast([chat.id], "Sale", key="k") for _ in range(2)))
    assert [await outcome(one) for one in both] == [{"sent": 1}] * 2
    await only_tallies_remain(tester.store)
    await tester.advance(364 * DAY)
    await tester.restart()
    assert await outcome(await bot.broadcast([chat.id, 2], "Sale", key="k")) == {"sent": 1}
    with pytest.raises(ValueError, match="'k' belongs to a broadcast with another text"):
        await bot.broadcast([chat.id], "Rebajas", key="k")
    assert chat.texts == ["Sale"]
    await tester.advance(2 * DAY)
    with pytest.raises(LookupError, match="no longer in the store"):
        await both[0].counts()


async def test_two_replicas_send_once_and_either_carries_on(fleet):
    one, other = Shop().bot, Shop().bot
    await fleet.behind_a_webhook(one, other)
    crowd = crowd_of(fleet, 250)
    for chat in crowd[100:]:
        fleet.telegram.fail("sendMessage", 429, retry_after=1, chat=chat)
    await asyncio.gather(*(bot.broadcast(ids(crowd), "Sale", key="k") for bot in (one, other)))
    await counted(await one.find_broadcast("k"), total=250, is_done=False)
    await one.stop()
    assert await outcome(await other.find_broadcast("k")) == {"sent": 250}
    assert [chat.texts for chat in crowd] == [["Sale"]] * 250
    await only_tallies_remain(other.running.store)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"text": " \n"}, ValueError, "text is empty"),
        ({"text": "", "chats": []}, ValueError, "text is empty"),
        ({"text": None}, TypeError, "must be a str"),
        ({"text": "\ud800"}, ValueError, "cannot be stored"),
        ({"text": "word " * 10_000}, ValueError, "at most 10"),
        ({"buttons": [Button("A", "b", "x" * 60)]}, ValueError, "exceed"),
        ({"buttons": ["Buy"]}, TypeError, "list of Button"),
        ({"buttons": Button("A", "b")}, TypeError, "list of Button"),
        ({"chats": 1001}, TypeError, "list of chats"),
        ({"chats": "1001"}, TypeError, "list of chats"),
        ({"chats": [1001, (2,)]}, TypeError, "item 1 of the chats is of type tuple"),
        ({"chats": [1001, 0]}, ValueError, "item 1 of the chats is 0"),
        ({"chats": range(1, 502)}, ValueError, "at most 500 chats"),
        ({"chats": [Chat("a", channel="fax")]}, ConfigError, "no fax channel"),
        ({"key": ""}, ValueError, "key must be a text"),
    ],
)
async def test_bad_input_is_an_error_at_the_call(run, shop, monkeypatch, change, error, words):
    monkeypatch.setattr(lists, "MAX_CHATS", 500)
    tester = await run(shop)
    with pytest.raises(error, match=words):
        await shop.bot.broadcast(**{"chats": [1001], "text": "Sale", "key": "k"} | change)
    assert await kept(tester.store) == []


def test_buttons_are_read_back_as_they_were_given():
    buy, raw = Button("Buy", "buy", "1"), {"button": "x", "label": "A", "name": "b"}
    buttons = [buy, raw, [buy, raw], []]
    assert content_of("Sale", buttons, True).reply().buttons == buttons


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("number", range(1, 6))
async def test_a_call_that_is_cut_off_sends_all_or_nothing(tester, monkeypatch, number, lands):
    monkeypatch.setattr(lists, "_PAGE_CHATS", 2)
    monkeypatch.setattr(lists, "_PAGES_AT_ONCE", 2)
    crowd, write, writes = crowd_of(tester, 12), tester.store.write, []

    async def failing(changes):
        writes.extend({post.session for post in changes.posts if "broadcast" in post.session})
        if len(writes) != number:
            return await write(changes)
        tester.store.write = write
        if lands:
            await write(changes)
        raise StoreUnavailable("Down")

    tester.store.write = failing
    with pytest.raises(StoreUnavailable):
        await tester.bot.broadcast(ids(crowd), "Sale", key="k")
    assert bool(await tester.bot.find_broadcast("k")) == (number == 5 and lands)
    assert await outcome(await tester.bot.broadcast(ids(crowd), "Sale", key="k")) == {"sent": 12}
    await tester.advance(2 * 3600)
    await only_tallies_remain(tester.store)
    assert [chat.texts for chat in crowd] == [["Sale"]] * 12


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["broadcast:", "outbox:"])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
async def test_a_crash_misses_nobody_and_counts_each_once(tester, lane, number, lands):
    crowd, wire = crowd_of(tester, 70), Tripwire(tester.store, lane, lands)
    wire.set(number)
    broadcast = await tester.bot.broadcast(ids(crowd), "Sale", key="k", in_history=False)

    async def is_tripped():
        return wire.is_tripped

    await eventually(is_tripped)
    await tester.restart(crash=True)
    assert await outcome(broadcast) == {"sent": 70}
    assert {len(chat.texts) for chat in crowd} <= {1, 2}  # a send under way may be repeated
    await only_tallies_remain(tester.store)


async def test_a_cancel_after_a_restart_stops_what_is_in_outboxes(tester):
    early, held, late = crowd_of(tester, 5), crowd_of(tester, 55, 20_000), range(30_000, 50_000)
    for chat in held:
        tester.telegram.fail("sendMessage", 429, retry_after=600, chat=chat)
    await counted(await tester.bot.broadcast([*ids(early + held), *late], LONG, key="k"), sent=5)
    await tester.restart()
    broadcast = await tester.bot.find_broadcast("k")
    await broadcast.cancel()
    assert (await broadcast.counts()).is_cancelled
    found = await outcome(broadcast)
    assert (found["sent"], found["skipped"] + found.get("blocked", 0)) == (5, 20_055)
    await tester.advance(601)
    await tester.bot.send(held[0].id, "Hello")
    await held[0].wait_for("Hello")

    async def are_empty():
        return not await in_outboxes(tester.store)

    await eventually(are_empty)
    assert [chat.texts for chat in held] == [["Hello"]] + [[]] * 54
    await only_tallies_remain(tester.store)


async def test_a_chat_that_has_begun_gets_the_rest_after_a_cancel(tester):
    stall = tester.telegram.stall("sendMessage")
    broadcast = await tester.bot.broadcast([tester.chat.id], LONG, key="k")
    await tester.telegram.until(lambda: stall.reached)
    await broadcast.cancel()
    assert await outcome(broadcast) == {"skipped": 1}
    stall.release()
    await counted(broadcast, sent=1, skipped=0, is_cancelled=True)
    assert len(tester.chat.texts) == 3


async def test_a_cancel_after_the_end_changes_nothing(tester):
    broadcast = await tester.bot.broadcast([tester.chat.id], "Sale", key="k")
    counts = await broadcast.wait()
    await broadcast.cancel()
    await only_tallies_remain(tester.store)
    assert await broadcast.counts() == counts


async def test_slow_chats_hold_up_nobody(tester):
    slow, rest = crowd_of(tester, 70), crowd_of(tester, 70, 20_000)
    for chat in slow:
        tester.telegram.fail("sendMessage", 429, retry_after=600, chat=chat)
    broadcast = await tester.bot.broadcast(ids(slow + rest), "Sale", key="k")
    await counted(broadcast, sent=70, waiting=70)
    await tester.advance(601)
    assert await outcome(broadcast) == {"sent": 140}


async def test_an_outage_of_telegram_fills_only_so_many_outboxes(tester, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.broadcasts.sending.MAX_OUT", 90)
    monkeypatch.setattr("proteus_bot.features.broadcasts.sending._QUIET_SECONDS", 0.05)
    crowd = crowd_of(tester, 200)
    outage = tester.telegram.fail("sendMessage", 502, times=math.inf)
    broadcast = await tester.bot.broadcast(ids(crowd), "Sale", key="k")
    await put_off(tester.store, "broadcast:", DAY)
    assert await in_outboxes(tester.store) == 90
    outage.cancel()
    await tester.advance(30)
    assert await outcome(broadcast) == {"sent": 200}


async def test_a_month_without_news_ends_it(tester):
    tester.telegram.fail("sendMessage", 502, times=math.inf)
    broadcast = await tester.bot.broadcast([tester.chat.id], "Sale", key="k")
    await put_off(tester.store, "broadcast:", DAY)
    await tester.advance(31 * DAY)
    assert await outcome(broadcast) == {"skipped": 1}
    assert "30 days" in (await broadcast.counts()).error


async def test_a_session_that_keeps_failing_ends_with_the_reason(tester, monkeypatch):
    monkeypatch.setattr(lists, "take", None)
    broadcast = await tester.bot.broadcast([tester.chat.id], "Sale", key="k")
    assert await outcome(broadcast) == {"skipped": 1}
    assert "TypeError" in (await broadcast.counts()).error
    await only_tallies_remain(tester.store)


async def test_a_send_that_keeps_raising_counts_as_failed(tester, monkeypatch):
    monkeypatch.setattr("proteus_bot.telegram.delivery.deliver", None)
    assert await outcome(await tester.bot.broadcast([1001], LONG, key="k")) == {"failed": 1}


async def test_it_keeps_its_place_among_a_chats_messages(tester):
    await hold_sends(tester, tester.chat)
    await tester.bot.broadcast([tester.chat.id], "Sale", key="k")

    async def is_queued():
        return await in_outboxes(tester.store) == 2

    await eventually(is_queued)
    await tester.bot.send(tester.chat.id, "Last")
    await tester.advance(601)
    await tester.chat.wait_for("Last")
    assert tester.chat.texts == ["First", "Sale", "Last"]


@pytest.mark.parametrize("lists_both", [False, True])
async def test_a_group_gets_it_once_at_its_new_id_with_buttons_that_work(tester, lists_both):
    tester.bot.button("buy")(lambda ctx, data: f"Bought {data}")
    old = tester.telegram.group(supergroup=False)
    new = old.upgrade(announce=False)
    chats, buttons = [old.id, new.id][: 1 + lists_both], [Button("Buy", "buy", "7")]
    found = await outcome(await tester.bot.broadcast(chats, "Sale", key="k", buttons=buttons))
    assert found == ({"sent": 1, "skipped": 1} if lists_both else {"sent": 1})
    assert new.texts == ["Sale"]
    assert (await tester.press("Buy", chat=new)).text == "Bought 7"


@pytest.mark.parametrize("in_history", [False, True])
async def test_the_model_knows_what_was_said(tester, in_history):
    await outcome(await tester.bot.broadcast([1001], "20% off", key="k", in_history=in_history))
    assert not tester.model.requests
    await tester.say("Is that offer still on?")
    assert ("20% off" in prompt_of(tester.model)) == in_history


async def test_the_model_does_not_know_what_was_not_delivered(tester):
    tester.chat.block()
    assert await outcome(await tester.bot.broadcast([1001], "20% off", key="k")) == {"blocked": 1}
    tester.chat.unblock()
    await tester.say("Hello")
    assert "20% off" not in prompt_of(tester.model)


async def test_forget_takes_a_chat_off_the_list_and_out_of_the_history(tester, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.broadcasts.sending.MAX_OUT", 1)
    leaver, namesake = tester.telegram.private(777_000_111), tester.telegram.private(7_770_001_112)
    await outcome(await tester.bot.broadcast([leaver.id], "Old offer", key="old"))
    await hold_sends(tester, tester.chat)
    chats = [tester.chat.id, leaver.id, Chat(leaver.id, topic=5), namesake.id]
    broadcast = await tester.bot.broadcast(chats, "Sale", key="k")
    assert (await tester.say("/forget", chat=leaver)).text == Texts().forgotten
    await tester.advance(601)
    assert await outcome(broadcast) == {"sent": 2, "skipped": 2}
    assert ("Sale" in leaver.texts, namesake.texts) == (False, ["Sale"])
    await only_tallies_remain(tester.store)
    assert "Old offer" not in repr(await kept(tester.store))


@pytest.mark.parametrize("stage", ["reading", "storing", "ending"])
async def test_a_forget_counts_for_a_list_that_is_not_stored_yet(tester, stage):
    leaver, other = crowd_of(tester, 2, first=777_000_111)
    write = tester.store.write

    async def customers():
        yield leaver.id
        if stage == "reading":
            await tester.say("/forget", chat=leaver)
        yield other.id

    async def after_a_forget(changes):
        mark = {"storing": "/00000", "ending": "tally/"}.get(stage, "never")
        if any(mark in put.key for put in changes.puts):
            tester.store.write = write
            await tester.say("/forget", chat=leaver)
        return await write(changes)

    tester.store.write = after_a_forget
    broadcast = await tester.bot.broadcast(customers(), "Sale", key="k")
    assert await outcome(broadcast) == {"sent": 1, "skipped": 1}
    assert (leaver.texts, other.texts) == ([Texts().forgotten], ["Sale"])
    await only_tallies_remain(tester.store)


async def test_a_list_that_takes_over_an_hour_to_read_is_not_sent(tester):
    async def customers():
        yield tester.chat.id
        await tester.advance(3601)

    with pytest.raises(StoreUnavailable, match="over an hour"):
        await tester.bot.broadcast(customers(), "Sale", key="k")
    await only_tallies_remain(tester.store)
    assert (tester.chat.texts, await tester.bot.find_broadcast("k")) == ([], None)


async def test_a_forget_wins_against_a_page_that_is_being_handed_out(tester, monkeypatch):
    leaver, other = crowd_of(tester, 2)
    take, is_read, is_erased = lists.take, asyncio.Event(), asyncio.Event()

    async def slowly(*arguments):
        taken = await take(*arguments)
        is_read.set()
        await is_erased.wait()
        return taken

    monkeypatch.setattr(lists, "take", slowly)
    broadcast = await tester.bot.broadcast(ids([leaver, other]), "Sale", key="k")
    await is_read.wait()
    await tester.say("/forget", chat=leaver)
    is_erased.set()
    assert await outcome(broadcast) == {"sent": 1, "skipped": 1}
    assert leaver.texts == [Texts().forgotten]


async def test_answers_and_single_sends_pass_three_broadcasts(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    crowds = {key: crowd_of(tester, 300, 10_000 * n) for n, key in enumerate(("en", "de", "es"), 1)}
    for key, crowd in crowds.items():
        await shop.bot.broadcast(ids(crowd), key, key=key)
    everyone = [chat for crowd in crowds.values() for chat in crowd]
    await tester.telegram.until(lambda: reached(everyone) > 5)
    await shop.bot.send(tester.chat.id, "Your parcel is here")
    await tester.chat.wait_for("Your parcel is here")
    assert await ask(everyone[-1], "hello") == "You said: hello"
    assert reached(everyone) < 120
    await tester.telegram.until(lambda: all(map(reached, (c[:-1] for c in crowds.values()))))
    assert await in_outboxes(any_store) <= 3 * 57


async def test_a_loop_of_sends_does_not_stop_a_broadcast(run, shop, any_store):
    tester = await run(shop, store=any_store, send_rate=30)
    looped, crowd = crowd_of(tester, 900), crowd_of(tester, 5, 20_000)
    await asyncio.gather(*(shop.bot.send(chat.id, "News") for chat in looped))
    assert await outcome(await shop.bot.broadcast(ids(crowd), "Sale", key="k")) == {"sent": 5}
    assert reached(looped) < 800


def test_a_bot_that_does_not_broadcast_loads_none_of_it():
    code = "import sys, proteus_bot; proteus_bot.Bot().definition(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "proteus_bot.features.broadcasts " in loaded + " "
    assert "proteus_bot.features.broadcasts." not in loaded


async def test_a_bot_that_is_not_running_says_so():
    with pytest.raises(RuntimeError, match="not running"):
        await Bot().broadcast([1], "Sale", key="k")
