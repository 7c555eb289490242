import pytest

from benchmarks.bill.prices import Cache, tokens_in

LONG = {"type": "text", "text": "word" * 2000}
SHORT = {"type": "text", "text": "word"}


def request(*blocks, **options):
    return {"messages": [{"role": "user", "content": list(blocks)}], **options}


def marked(block, ttl="5m"):
    return block | {"cache_control": {"type": "ephemeral", "ttl": ttl}}


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_a_prefix_is_cached_for_its_lifetime_from_its_last_use(ttl, seconds):
    cache, body = Cache(), request(marked(LONG, ttl), SHORT)
    times = [0, seconds - 1, 2 * seconds - 2, 3 * seconds]
    assert [+cache.charge(body, now) for now in times] == [
        {name: tokens_in(LONG), "uncached": tokens_in(SHORT)} for name in (ttl, "read", "read", ttl)
    ]


def test_a_short_prefix_is_not_cached():
    assert +Cache().charge(request(marked(SHORT)), 0) == {"uncached": tokens_in(SHORT)}


@pytest.mark.parametrize(("added", "is_read"), [(19, True), (20, False)])
def test_a_mark_looks_back_twenty_blocks(added, is_read):
    cache = Cache()
    cache.charge(request(marked(LONG)), 0)
    body = request(LONG, *[SHORT] * added, cache_control={"type": "ephemeral"})
    assert bool(cache.charge(body, 1)["read"]) == is_read


@pytest.mark.parametrize("change", [{"system": "New"}, {"tool_choice": {"type": "none"}}])
def test_a_change_ahead_of_the_messages_spoils_their_cache(change):
    cache = Cache()
    cache.charge(request(marked(LONG)), 0)
    assert not cache.charge(request(marked(LONG), **change), 1)["read"]


@pytest.mark.parametrize("ttls", [["5m"] * 5, ["5m", "1h"]])
def test_marks_that_the_host_refuses_are_refused(ttls):
    with pytest.raises(ValueError, match="refuse"):
        Cache().charge(request(*(marked(LONG, ttl) for ttl in ttls)), 0)
