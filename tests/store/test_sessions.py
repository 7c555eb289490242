"""The contract for sessions, on both back ends."""

import asyncio

import pytest

from proteus_bot.store import (
    Charge,
    Commit,
    Conflict,
    LeaseLost,
    OverCap,
    Post,
    Posted,
    Put,
    Release,
    Signal,
    StoreUnavailable,
    Writes,
)
from proteus_bot.store.base import (
    CAPPED_ITEMS,
    CLAIM_ITEMS,
    CROWDED_ITEMS,
    DEDUPE_SECONDS,
    RoomIn,
)
from tests.store.kit import (
    LEASE,
    bodies,
    claim,
    contents,
    due_events,
    finish,
    hold,
    next_event,
    post,
    signal_events,
)


async def test_a_claim_brings_items_state_and_history(store):
    await store.write(Writes(posts=[Post("chat:1", b"a"), Post("chat:1", b"b")]))
    [first] = await claim(store)
    assert (first.state, first.history, first.strikes, first.taken_over) == (b"", [], 0, False)
    assert bodies(first) == [b"a", b"b"]
    assert first.items[0].at == pytest.approx(store.clock.now(), abs=60)

    await store.commit(first, 1, finish(first, state=b"s", append_history=[b"h"], strikes=2))
    second = await hold(store)
    assert (second.state, second.history, second.strikes) == (b"s", [b"h"], 2)
    assert bodies(second) == [b"hi"]


async def test_history_is_replaced_before_it_is_appended_to(store):
    lease = await hold(store)
    await store.commit(lease, 1, Commit(append_history=[b"old"]))
    many = [b"%d" % n for n in range(9000)]  # more than Lua can unpack
    await store.commit(lease, 2, finish(lease, replace_history=many, append_history=[b"last"]))
    assert (await hold(store)).history == [*many, b"last"]


async def test_lanes_have_their_own_room_and_the_longest_due_goes_first(store):
    for session in ("chat:b", "out:x:y", "chat:a", "chat:c", "chat:b", "plain"):
        await post(store, session)
        store.clock.offset += 1
    claimed = await store.claim({"chat": 2, "out": 5, "plain": 0}, LEASE)
    assert [lease.session for lease in claimed.leases] == ["chat:b", "chat:a", "out:x:y"]
    assert claimed.next_due < claimed.now

    claimed = await store.claim({"chat": 5, "plain": 0}, LEASE)
    assert claimed.next_due == pytest.approx(claimed.now + LEASE, abs=5)
    assert [lease.session for lease in await claim(store, plain=1)] == ["plain"]
    assert (await store.claim({"other": 1}, LEASE)).next_due is None


async def test_a_duplicate_is_dropped_until_its_key_expires(store):
    posts = [Post("chat:1", b"a", dedupe=""), Post("chat:2", b"b", dedupe="")]
    assert await store.write(Writes(posts=posts)) == [Posted.STORED, Posted.DUPLICATE]
    store.clock.offset += DEDUPE_SECONDS - 60
    assert await post(store, dedupe="") is Posted.DUPLICATE
    assert (await store.is_spent(""), await store.is_spent("other")) == (True, False)
    store.clock.offset += 61
    assert not await store.is_spent("")
    assert await post(store, dedupe="") is Posted.STORED


async def test_a_cap_counts_one_senders_items(store):
    assert await post(store, sender="ann b") is Posted.STORED
    assert await post(store, sender="ann b", cap=1, dedupe="k") is Posted.FULL
    assert await post(store, sender="ann b", cap=1, dedupe="k") is Posted.DUPLICATE
    assert await post(store, sender="ann", cap=1) is Posted.STORED
    assert await post(store, "chat:2", cap=0) is Posted.FULL
    [lease] = await claim(store)
    await store.commit(lease, 1, finish(lease))
    assert await post(store, sender="ann b", cap=1) is Posted.STORED


async def test_caps_shrink_in_a_crowded_mailbox(store):
    await store.write(Writes([Post("chat:1", b"", sender="pest")] * CROWDED_ITEMS))
    results = await store.write(Writes([Post("chat:1", b"", sender="ann", cap=15)] * 3))
    assert results == [Posted.STORED, Posted.STORED, Posted.FULL]


@pytest.mark.parametrize(("cap", "size"), [(1, 100), (5, 4)])
async def test_a_write_that_finds_no_room_applies_nothing(store, cap, size):
    writes = Writes.of(RoomIn("chat:1", "ann", cap, size), Post("chat:1", b"1234", sender="ann"))
    await store.write(writes)
    with pytest.raises(OverCap):
        await store.write(Writes.of(writes, Put("scope", "key", b"1")))
    assert await store.get("scope", "key") == [None]
    [lease] = await claim(store)
    assert [(item.body, item.sender) for item in lease.items] == [(b"1234", "ann")]


async def test_a_queue_gives_sessions_by_their_places_and_before_their_time(store):
    for name, place in [("chat:1", 30), ("chat:2", 10), ("chat:3", 20)]:
        release = Release(store.clock.now() + 3600, waiting=True, queued_at=place)
        await store.commit(await hold(store, name), 1, Commit(release=release))
    assert not await claim(store)
    await hold(store, "chat:3")  # a claim from the lane takes it out of the queue
    assert [one.session for one in await claim(store, **{"chat+": 5})] == ["chat:2", "chat:1"]
    assert not await claim(store, **{"chat+": 5, "chat": 5})


async def test_urgent_posts_pass_a_backlog_in_their_own_order(store):
    for name in ("chat:1", "chat:2", "chat:3"):
        await post(store, name)
    for name in ("chat:4", "chat:3"):
        await post(store, name, is_urgent=True)
    assert [one.session for one in await claim(store, chat=3)] == ["chat:4", "chat:3", "chat:1"]


async def test_a_crowd_leaves_room_for_uncapped_posts(store):
    await store.write(Writes([Post("chat:1", b"", sender="crowd")] * (CAPPED_ITEMS - 1)))
    last = [Post("chat:1", b"", sender=name, cap=2000) for name in ("ann", "bo")]
    assert await store.write(Writes(last)) == [Posted.STORED, Posted.FULL]
    await store.write(Writes(posts=[Post("chat:1", b"%d" % n) for n in range(101)]))
    [lease] = await claim(store)
    assert len(lease.items) == CLAIM_ITEMS
    await store.commit(lease, 1, finish(lease))
    assert bodies((await claim(store))[0]) == [b"100"]


async def test_an_expired_lease_works_until_it_is_taken_over(store):
    old = await hold(store)
    store.clock.offset += LEASE + 1
    await store.commit(old, 1, Commit(state=b"late"))
    assert await store.renew([old], LEASE) == []
    assert await claim(store) == []

    store.clock.offset += LEASE + 1
    [new] = await claim(store)
    assert (new.taken_over, new.state, new.items) == (True, b"late", old.items)
    assert await store.renew([new, old], LEASE) == [old]
    with pytest.raises(LeaseLost):
        await store.commit(old, 2, Commit(puts=[Put("s", "k", b"v")]))
    assert await store.get("s", "k") == [None]


async def test_a_repeated_commit_is_applied_once(store):
    signals = signal_events(store)
    lease = await hold(store)
    commit = Commit(charges=[Charge("n", 1, 60)], signals=[Signal("t", b"")])
    for number in (0, 0, 1, 0):
        await store.commit(lease, number, commit)
    assert (await store.counters("n"), signals.qsize()) == ([2], 2)
    await store.commit(lease, 2, finish(lease))
    with pytest.raises(LeaseLost):
        await store.commit(lease, 2, finish(lease))


@pytest.mark.parametrize(
    ("error", "refused"),
    [
        (Conflict, {"puts": [Put("s", "new", b"v"), Put("s", "k", b"v", expect=b"other")]}),
        (OverCap, {"charges": [Charge("m", 1, 60), Charge("n", 1, 60, cap=0)]}),
    ],
)
async def test_a_refused_commit_changes_nothing_and_keeps_its_number(store, error, refused):
    await store.write(Writes(puts=[Put("kept", "k", b"v")]))
    lease = await hold(store)
    signals = signal_events(store)
    everything = {
        "state": b"s",
        "posts": [Post("chat:2", b"", dedupe="d")],
        "signals": [Signal("t", b"")],
        "erase_scopes": ["kept"],
    }
    with pytest.raises(error):
        await store.commit(lease, 1, finish(lease, **everything, **refused))
    session, record = await contents(store)
    assert (session.state, len(session.items), record.scope) == (b"", 1, "kept")
    assert signals.empty()
    await store.commit(lease, 1, finish(lease, **everything))
    assert [lease.session for lease in await claim(store)] == ["chat:2"]


async def test_a_waiting_session_sleeps_until_its_time_or_the_next_item(store):
    lease = await hold(store)
    wake_at = store.clock.now() + 100.123456789
    await store.commit(lease, 1, Commit(release=Release(wake_at, waiting=True)))
    claimed = await store.claim({"chat": 1}, LEASE)
    assert (claimed.leases, claimed.next_due) == ([], wake_at)
    store.clock.offset += 101
    [lease] = await claim(store)
    await store.commit(lease, 1, Commit(release=Release(waiting=True)))
    assert (await store.claim({"chat": 1}, LEASE)).next_due is None
    assert len((await hold(store)).items) == 2


async def test_a_holders_post_to_itself_makes_it_due_at_once(store):
    lease = await hold(store)
    again = Commit(posts=[Post("chat:1", b"again")], release=Release(waiting=True))
    await store.commit(lease, 1, again)
    assert bodies((await claim(store))[0]) == [b"hi", b"again"]


async def test_an_empty_session_leaves_nothing_and_its_item_ids_never_return(store):
    lease = await hold(store)
    await store.commit(lease, 1, Commit(state=b"s", append_history=[b"h"], strikes=1))
    await store.commit(lease, 2, finish(lease, state=b"", replace_history=[]))
    assert await contents(store) == []
    assert (await hold(store)).items[0].id > lease.items[0].id


async def test_a_holder_consumes_only_its_own_items(store):
    one, other = await hold(store), await hold(store, "chat:2")
    await store.commit(one, 1, finish(other))
    await store.commit(other, 1, Commit(release=Release()))
    assert [len(lease.items) for lease in await claim(store)] == [1, 1]


async def test_a_release_is_announced_only_when_a_lanes_earliest_time_comes_forward(store):
    for session in ("chat:1", "chat:2", "chat:3", "chat:4"):
        await post(store, session)
    idle, late, soon, busy = await claim(store)
    await post(store, busy.session)
    events = due_events(store)
    await store.commit(idle, 1, finish(idle))
    await store.commit(late, 1, finish(late, store.clock.now() + 3600))
    assert events.qsize() == 0
    await store.commit(soon, 1, finish(soon, store.clock.now() + 5))
    assert events.qsize() == 1
    await store.commit(busy, 1, finish(busy))
    assert events.qsize() == 2


async def test_a_claim_made_at_the_news_of_a_post_finds_it(store):
    await hold(store, "chat:0")
    claims = []
    store.on_due(lambda: claims.append(asyncio.create_task(claim(store))))
    await post(store)
    [[lease]] = await asyncio.gather(*claims)
    assert bodies(lease) == [b"hi"]


async def test_a_failing_callback_disturbs_nothing(store, caplog):
    store.on_signal(lambda signal: 1 / 0)
    signals = signal_events(store)
    await store.write(Writes(signals=[Signal("t", b"x")]))
    assert signals.get_nowait() == Signal("t", b"x")
    assert "ZeroDivisionError" in caplog.text


async def test_a_cancelled_write_is_whole_and_still_announced(store):
    events = due_events(store)
    writing = asyncio.create_task(post(store))
    await asyncio.sleep(0)
    writing.cancel()
    await next_event(events)
    assert bodies((await claim(store))[0]) == [b"hi"]


async def test_thousands_of_callers_each_get_their_own_answer(store):
    async def take_one(n):
        writes = Writes(posts=[Post(f"chat:{n}", b"")], charges=[Charge("n", 1, 60, cap=1500)])
        return await store.write(writes)

    results = await asyncio.gather(*map(take_one, range(2000)), return_exceptions=True)
    assert results[:1500] == [[Posted.STORED]] * 1500
    assert all(isinstance(result, OverCap) for result in results[1500:])
    claims = await asyncio.gather(*(claim(store) for _ in range(20)))
    sessions = sorted(lease.session for leases in claims for lease in leases)
    assert sessions == sorted(f"chat:{n}" for n in range(1500))


async def test_any_text_and_any_bytes_come_back(store):
    session, body = "chat:\0 {é}*\r\n😀", bytes(range(256)) * 20_000
    await post(store, session, body, sender=session, dedupe=session, cap=1)
    assert await post(store, session, sender=session, cap=1) is Posted.FULL
    [lease] = await claim(store)
    assert (lease.session, bodies(lease)) == (session, [body])


async def test_text_that_is_not_unicode_fails_only_its_own_write(store):
    bad = Writes(posts=[Post("chat:2", b""), Post("chat:\ud800", b"")])
    failed, posted = await asyncio.gather(store.write(bad), post(store), return_exceptions=True)
    assert isinstance(failed, UnicodeError)
    assert posted is Posted.STORED
    assert [lease.session for lease in await claim(store)] == ["chat:1"]


async def test_a_closed_store_is_unavailable_and_reopens_with_its_data(store):
    await post(store)
    await store.close()
    await store.close()
    with pytest.raises(StoreUnavailable):
        await post(store)
    await store.open()
    assert len(await claim(store)) == 1
