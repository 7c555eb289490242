"""The contract for reading sessions with no lease, on both back ends."""

from proteus_bot.store import Commit, Contents, Post, Writes
from proteus_bot.store.base import CLAIM_ITEMS
from tests.store.kit import bodies, claim, contents, finish, hold, post


async def test_a_peek_shows_what_is_committed_and_disturbs_no_holder(store):
    lease = await hold(store)
    assert await store.peek("chat:1") == Contents(b"", [], lease.items)
    await store.commit(lease, 1, Commit(state=b"s", append_history=[b"a", b"\xff"]))
    await post(store, body=b"later", sender="ann lee")
    seen = await store.peek("chat:1")
    assert (seen.state, seen.history, bodies(seen)) == (b"s", [b"a", b"\xff"], [b"hi", b"later"])

    await store.commit(lease, 2, finish(lease))
    seen = await store.peek("chat:1")
    [again] = await claim(store)
    assert seen == Contents(again.state, again.history, again.items)
    assert (again.taken_over, again.items[0].sender) == (False, "ann lee")


async def test_a_peek_at_no_session_makes_none(store):
    assert await store.peek("chat:1") == Contents(b"", [], [])
    assert await contents(store) == []


async def test_a_peek_brings_no_more_than_a_claim(store):
    await store.write(Writes([Post("chat:1", b"%d" % n) for n in range(CLAIM_ITEMS + 1)]))
    assert bodies(await store.peek("chat:1")) == [b"%d" % n for n in range(CLAIM_ITEMS)]


async def test_sessions_are_listed_by_the_beginning_of_their_ids(store):
    lease = await hold(store, "chat:1:ended")
    wanted = ["chat:1:", "chat:1:10", "chat:1:9", "chat:1:\U0010ffff!"]
    for session in ["chat:1", "chat:10:1", "chat:1;", "chat:%:1", *reversed(wanted)]:
        await post(store, session)
    assert "chat:1:ended" in await store.sessions("chat:1:")
    await store.commit(lease, 1, finish(lease))
    assert await store.sessions("chat:1:") == wanted
    assert await store.sessions("chat:%") == ["chat:%:1"]
    assert await store.sessions("chat:2") == []
