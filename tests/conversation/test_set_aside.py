"""An item that keeps failing is set aside. Nothing else is."""

import asyncio
from collections import Counter

import pytest

from proteus_bot import Texts
from proteus_bot.agent.calling import attempt
from proteus_bot.sessions.set_aside import list_set_aside, replay
from proteus_bot.store import Post, Put, StoreError, StoreUnavailable, Writes
from proteus_bot.store.base import SavedSession
from proteus_bot.telegram.inbound.messages import Messages
from proteus_bot.testing import calls
from tests.conversation.kit import REFUND_IS_DONE, Shop, ask, card_for, prompt_of
from tests.kit import eventually

TEXTS = Texts()


async def set_aside(store):
    return {key: item async for key, item in list_set_aside(store)}


@pytest.mark.parametrize("error", [RuntimeError, asyncio.CancelledError])
async def test_poison_is_set_aside_and_can_be_replayed_once(run, shop, any_store, error):
    poisons, errors = {"poison"}, []
    shop.bot.on_error(lambda ctx, error: errors.append(error))

    @shop.bot.before_turn
    async def choke(ctx, text):
        if text in poisons:
            raise error("a bug \ud83d")

    tester = await run(shop, store=any_store)
    tester.chat.send("poison")
    assert (await tester.chat.reply()).text == TEXTS.set_aside
    assert await ask(tester.chat, "next") == "You said: next"
    assert len(errors) == 3

    [(key, item)] = (await set_aside(any_store)).items()
    assert error.__name__ in item.reason
    assert "a bug" in item.reason
    poisons.clear()
    assert [await replay(any_store, key), await replay(any_store, key)] == [True, False]
    assert (await tester.chat.reply()).text == "You said: poison"


async def test_a_message_that_keeps_killing_the_process_is_set_aside(run, shop):
    deaths = []

    @shop.bot.before_turn
    async def kill(ctx, text):
        if text == "poison":
            deaths.append(text)
            await asyncio.Future()

    tester = await run(shop)
    tester.chat.send("poison")
    for n in range(1, 7):
        await tester.telegram.until(lambda n=n: len(deaths) == n)
        await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == TEXTS.set_aside
    assert await ask(tester.chat, "next") == "You said: next"


async def test_what_a_set_aside_turn_has_done_is_neither_repeated_nor_forgotten(run):
    shop = Shop(confirm=False)
    tester = await run(shop, calls("refund", order=7), *[ValueError("a bug")] * 3)
    tester.chat.send("go")
    assert (await tester.chat.reply()).text == f"{TEXTS.set_aside}\n{REFUND_IS_DONE}"
    await ask(tester.chat, "what happened?")
    assert "refunded 7" in prompt_of(tester.model)
    assert shop.refunded == [7]


async def test_an_unreadable_item_blocks_nothing(run, shop):
    tester = await run(shop)
    await tester.store.write(Writes([Post(f"chat:telegram:{tester.chat.id}", b"{}")]))
    assert await ask(tester.chat, "hello") == "You said: hello"
    assert [item.body for item in (await set_aside(tester.store)).values()] == ["{}"]


async def test_a_turn_that_cannot_be_stored_is_not_paid_for_without_end(run, shop, monkeypatch):
    tester = await run(shop)
    commit = tester.store.commit

    async def choosy(lease, number, changes):
        if changes.append_history:
            raise StoreError("The value is too big.")
        await commit(lease, number, changes)

    monkeypatch.setattr(tester.store, "commit", choosy)
    tester.chat.send("hello")
    await tester.telegram.until(lambda: tester.chat.texts or len(tester.model.requests) > 3)
    assert (tester.chat.texts, len(tester.model.requests)) == ([TEXTS.set_aside], 3)


async def test_an_outage_never_counts_against_an_item(run, shop, monkeypatch):
    tester = await run(shop)
    await card_for(tester.chat, 7)
    get, failures = tester.store.get, []

    async def flaky(scope, *keys):
        if keys[0].startswith("run/") and len(failures) < 10:
            failures.append(keys)
            raise StoreUnavailable("It is down.")
        return await get(scope, *keys)

    monkeypatch.setattr(tester.store, "get", flaky)
    tester.chat.press("Approve")

    async def is_answered():
        await tester.advance(1)  # past the pause between attempts
        return "Results: refunded 7" in tester.chat.texts

    await eventually(is_answered)
    assert (len(failures), await set_aside(tester.store)) == (10, {})


async def test_a_commit_whose_reply_is_lost_lands_once(run, any_store, monkeypatch):
    shop, commit, seen = Shop(confirm=False), any_store.commit, set()

    async def lossy(lease, number, changes):
        await commit(lease, number, changes)
        if (lease.token, number) not in seen:
            seen.add((lease.token, number))
            raise StoreUnavailable("The connection was reset.")

    monkeypatch.setattr(any_store, "commit", lossy)
    monkeypatch.setattr("proteus_bot.sessions.held.backoff", lambda *_, **__: 0)
    tester = await run(shop, store=any_store)
    assert await ask(tester.chat, "refund 7") == "Results: refunded 7"
    assert await ask(tester.chat, "next") == "You said: next"
    assert (shop.refunded, len(tester.model.requests[-1].messages)) == ([7], 5)


async def test_a_hook_that_hangs_does_not_hold_its_chat(run, shop, monkeypatch):
    monkeypatch.setitem(attempt.__kwdefaults__, "timeout", 0.01)

    @shop.bot.after_turn
    async def hang(ctx, report):
        await asyncio.Future()

    tester = await run(shop)
    await ask(tester.chat, "first")
    assert await ask(tester.chat, "second") == "You said: second"


async def test_a_parked_run_that_cannot_be_read_blocks_nothing(run, shop, any_store):
    tester = await run(shop, store=any_store)
    await card_for(tester.chat, 7)
    [(key, _)] = await any_store.scan(scope := "chat:telegram:1001", prefix="run/")
    await any_store.write(Writes.of(Put(scope, key, b"damaged")))
    assert (await tester.press("Approve")).text == TEXTS.set_aside
    assert (await tester.say("hello")).text == "You said: hello"


async def test_a_crash_loop_sets_aside_only_its_culprit(run, shop, any_store):
    started, deaths = [], 0

    @shop.bot.before_turn
    async def work(ctx, text):
        started.append(text)
        # Bystanders are still at work at each death, until they run apart from the culprit.
        if text == "poison" or deaths < 4:
            await asyncio.Future()

    async def has_culprit_begun():
        await tester.advance(0.2)
        return "poison" in started or TEXTS.set_aside in tester.chat.texts

    tester = await run(shop, store=any_store)
    bystanders = [tester.telegram.private(n) for n in (2, 3, 4)]
    for chat in (tester.chat, *bystanders):
        chat.send("poison" if chat is tester.chat else "hello")
    for _ in range(4):
        await tester.telegram.until(lambda: len(started) == 4)
        started.clear()
        await tester.bot.running.runner.abandon()
        deaths += 1
        await tester.restart(crash=True)
    while await eventually(has_culprit_begun) and not tester.chat.texts:
        started.clear()
        await tester.restart(crash=True)
        deaths += 1
    assert (deaths, tester.chat.texts) == (6, [TEXTS.set_aside])
    assert [(await chat.reply()).text for chat in bystanders] == ["You said: hello"] * 3
    assert len(await set_aside(any_store)) == 1


async def test_an_update_that_trips_a_bug_is_set_aside_and_can_be_replayed(
    run, shop, any_store, monkeypatch
):
    read = Messages.read

    async def trip(self, message, batch):
        return 1 / 0 if message["text"] == "odd" else await read(self, message, batch)

    monkeypatch.setattr(Messages, "read", trip)
    tester = await run(shop, store=any_store)
    other, gone = tester.telegram.private(2), tester.telegram.private(3)
    other.send("before"), tester.chat.send("odd"), gone.send("odd"), gone.send("/forget")
    assert (await other.reply()).text == "You said: before"
    await gone.wait_for(TEXTS.forgotten)
    [(key, item)] = (await set_aside(any_store)).items()
    assert item.reason.startswith("ZeroDivisionError while it was read\nTraceback")
    assert "in trip" in item.reason
    monkeypatch.setattr(Messages, "read", read)
    await replay(any_store, key)
    assert (await tester.chat.reply()).text == "You said: odd"
    assert other.texts == ["You said: before"]


@pytest.mark.parametrize(
    ("command", "answer"), [("/new", TEXTS.new_conversation), ("/forget", TEXTS.forgotten)]
)
async def test_a_state_that_cannot_be_read_says_so_until_it_is_cleared(
    run, shop, any_store, command, answer
):
    await any_store.open()
    await any_store.import_all([SavedSession("chat:telegram:1001", None, False, 0, b"{", [], [])])
    tester = await run(shop, store=any_store)
    tester.chat.send("hello"), tester.chat.send(command), tester.chat.send("again")
    await tester.chat.wait_for("You said: again")
    assert tester.chat.texts == [TEXTS.unreadable, answer, "You said: again"]
    assert len(await set_aside(any_store)) == (command == "/new")


async def test_turns_that_have_raised_still_run_together(run, shop):
    tries = Counter()

    @shop.bot.before_turn
    async def blip(ctx, text):
        tries[text] += 1
        if tries[text] <= 2:
            raise ConnectionError

    tester = await run(shop)
    shop.working.clear()
    for n in range(1, 21):
        tester.telegram.private(n).send(f"find {n}")
    assert await tester.telegram.until(lambda: len(shop.looked_up) == 20)


async def test_an_unreadable_update_is_kept_once_and_a_strangers_not_at_all(run, shop):
    tester = await run(shop, allowed_users={1})
    for sender in (1, 1, 77):
        who = {"id": sender, "first_name": "A"}
        message = {"message_id": 1, "chat": who, "from": who, "photo": "a new shape"}
        await shop.bot.running.telegram.inbound.accept([{"update_id": 5, "message": message}])
    [item] = (await set_aside(tester.store)).values()
    assert '"id": 1' in item.body


async def test_a_process_that_takes_over_its_own_lease_counts_no_death(run, shop):
    tester = await run(shop)
    shop.working.clear()
    tester.chat.send("find 1")
    for tries in range(1, 9):
        await tester.telegram.until(lambda tries=tries: len(shop.looked_up) >= tries)
        tester.store.clock.offset += 60  # with no renewal first, as after a freeze
        shop.bot.running.runner.wake()
    shop.working.set()
    assert (await tester.chat.reply()).text == "Results: found 1"
