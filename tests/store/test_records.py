"""The contract for records, counters and throttles, on both back ends."""

import math

import pytest

from proteus_bot.store import Charge, Conflict, OverCap, Post, Put, Slot, Throttle, Writes
from proteus_bot.store.base import DEDUPE_SECONDS
from tests.store.kit import contents


async def put(store, *puts, **more):
    await store.write(Writes(puts=list(puts), **more))


async def charge(store, *charges):
    await store.write(Writes(charges=list(charges)))


async def keys(store, **options):
    return [key for key, _ in await store.scan("s", **options)]


async def test_records_are_written_read_and_deleted(store):
    await put(store, Put("s", "a", b"1"), Put("s", "", b""), Put("s:a", "", b"other"))
    assert await store.get("s", "a", "missing", "") == [b"1", None, b""]
    await put(store, Put("s", "a", None))
    assert await store.scan("s") == [("", b"")]
    assert await store.get("s") == []


@pytest.mark.parametrize("current", [None, b"", b"x"])
@pytest.mark.parametrize("expected", [None, b"", b"x"])
async def test_compare_and_set(store, current, expected):
    await put(store, Put("s", "k", current))
    if current == expected:
        await put(store, Put("s", "k", b"new", expect=expected))
    else:
        with pytest.raises(Conflict):
            await put(store, Put("s", "k", b"new", expect=expected))
    assert await store.get("s", "k") == [b"new" if current == expected else current]


async def test_an_expectation_sees_the_erasures_and_puts_before_it(store):
    await put(store, Put("s", "a", b"old", 5), Put("s", "b", b"old"), Put("t", "a", b"kept"))
    steps = [(b"1", None), (None, b"1"), (b"2", None)]
    await put(store, *(Put("s", "a", new, expect=old) for new, old in steps), erase_scopes=["s"])
    store.clock.offset += 10
    assert await store.scan("s") == [("a", b"2")]
    assert await store.get("t", "a") == [b"kept"]


async def test_an_expired_record_is_absent_and_a_new_put_sets_a_new_lifetime(store):
    await put(store, *(Put("s", key, b"v", 60) for key in "abcd"))
    await put(store, Put("s", "c", b"v"), Put("s", "d", b"v", 600))
    store.clock.offset += 61
    assert await store.get("s", "a") == [None]
    assert await keys(store, limit=1) == ["c"]
    await put(store, Put("s", "a", b"new", expect=None))
    await store.sweep()
    assert await keys(store) == ["a", "c", "d"]


async def test_a_scan_follows_the_bytes_of_the_keys(store):
    names = ["", "[", "a", "a\0", "a%", "ab", "a\uffff", "a\U0010ffff", "b", "é"]
    await put(store, *(Put("s", name, b"") for name in reversed(names)))
    assert await keys(store) == names
    assert await keys(store, prefix="a") == names[2:8]
    assert await keys(store, after="a", limit=2) == ["a\0", "a%"]
    assert await keys(store, after="", limit=1) == ["["]
    assert await keys(store, prefix="a", after="ab", reverse=True) == ["a%", "a\0", "a"]
    assert await keys(store, prefix="b", after="a") == ["b"]
    assert await keys(store, prefix="b", after="z", reverse=True) == ["b"]
    assert await keys(store, prefix="a", after="z") == await keys(store, limit=0) == []


async def test_charges_apply_in_order_and_stay_between_zero_and_the_cap(store):
    await charge(store, Charge("n", 10, 60, 10), Charge("n", -25, 60), Charge("n", 7, 60, 10))
    with pytest.raises(OverCap) as refusal:
        await charge(store, Charge("m", 1, 60), Charge("n", 2, 60, 10), Charge("n", 2, 60, 10))
    assert refusal.value.key == "n"
    await charge(store, Charge("n", -1, 60, cap=0), Charge("big", 2**53 - 1, 60))
    assert await store.counters("n", "m", "big") == [6, 0, 2**53 - 1]


async def test_many_counters_at_once(store):
    amounts = {f"n{n}": n for n in range(9001)}  # more than Lua can unpack
    for _ in range(2):
        await charge(store, *(Charge(key, amount, 60) for key, amount in amounts.items()))
    assert await store.counters(*amounts) == [2 * amount for amount in amounts.values()]


async def test_a_counter_lives_from_its_first_charge(store):
    for expected in (1, 2, 1):
        await charge(store, Charge("n", 1, 60))
        assert await store.counters("n") == [expected]
        store.clock.offset += 40
    store.clock.offset += 40
    assert await store.counters("n") == [0]


async def test_throttles_space_callers_and_a_refusal_books_nothing(store):
    def about(seconds):
        return pytest.approx(seconds, abs=20)

    bot, chat = Throttle("bot", 100, math.inf), Throttle("chat", 1000, 1500)
    assert await store.reserve() == await store.reserve(bot, chat) == Slot(True, 0)
    assert await store.reserve(bot) == Slot(True, about(100))
    assert await store.reserve(bot, chat) == Slot(True, about(1000))
    assert await store.reserve(bot, chat) == Slot(False, about(2000))
    assert await store.reserve(Throttle("bot", 100, 0), Throttle("chat", 1, 5000)) == Slot(
        False, about(1100)
    )
    store.clock.offset += 2000
    assert await store.reserve(bot, chat) == Slot(True, 0)


async def test_a_sweep_frees_everything_that_has_expired(store):
    many = [str(n) for n in range(1200)]
    await store.write(
        Writes(
            posts=[Post("chat:1", b"", dedupe=n, cap=0) for n in many],
            puts=[Put(scope, n, b"", 60) for n in many for scope in ("s", n)],
            charges=[Charge(n, 1, 60) for n in many],
        )
    )
    await put(store, Put("s", "kept", b"", 2 * DEDUPE_SECONDS))
    await store.reserve(Throttle("g", 60, 0))
    store.clock.offset = DEDUPE_SECONDS + 1
    await store.sweep()
    store.clock.offset = 0  # whatever was only hidden would show again
    assert [entry.key for entry in await contents(store)] == ["kept"]
    assert (await store.reserve(Throttle("g", 60, 0))).granted
