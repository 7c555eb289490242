"""What only Redis has: replicas, outages and ways to connect. Every server is real and local."""

import asyncio
import subprocess
import traceback
from tempfile import TemporaryDirectory

import pytest

from proteus_bot.store import Charge, Post, Put, Signal, StoreError, StoreUnavailable, Writes
from proteus_bot.store.redis import RedisStore
from tests.redis_groups import Cluster, Watched
from tests.store.kit import (
    claim,
    contents,
    due_events,
    finish,
    hold,
    next_event,
    post,
    signal_events,
    through_outage,
)

UNDELIVERABLE = b"stands for a reply too long to arrive in time"


async def test_replicas_hear_each_other_once_and_other_bots_hear_nothing(redis_url, opened):
    stores = [await opened(RedisStore(redis_url, name)) for name in ("{a}", "{a}", "{a}b")]
    own, replica, stranger = map(signal_events, stores)
    due = due_events(stores[1])
    first, second = Signal("é:1", b"\0:"), Signal("", b"")
    await stores[0].write(Writes(posts=[Post("chat:1", b"")], signals=[first]))
    await next_event(due)
    await stores[1].write(Writes(signals=[second]))
    for events in (own, replica):
        assert [await next_event(events), await next_event(events)] == [first, second]
    assert await claim(stores[2]) == []
    assert (own.qsize(), replica.qsize(), stranger.qsize()) == (0, 0, 0)


async def test_finished_work_leaves_no_keys(start_redis, opened):
    server = start_redis()
    store = await opened(RedisStore(server.url, "bot"))
    lease = await hold(store)
    brief = {"puts": [Put("s", "k", b"", 5)], "charges": [Charge("n", 1, 5)]}
    await store.commit(lease, 1, finish(lease, **brief))
    store.clock.offset += 6
    await store.sweep()
    assert sorted(server.admin.keys()) == [b"{proteus:bot}:listeners", b"{proteus:bot}:meta"]


async def test_it_rides_out_lost_scripts_and_a_restart(start_redis, opened):
    server = start_redis()
    store, replica = [await opened(RedisStore(server.url, "bot")) for _ in range(2)]
    server.admin.script_flush()
    lease = await hold(store)
    server.kill()
    with pytest.raises(StoreUnavailable):
        await post(replica)
    due, signals = due_events(replica), signal_events(replica)
    server.start()
    await next_event(due)  # with no call of its own
    await through_outage(lambda: store.commit(lease, 1, finish(lease, signals=[Signal("t", b"")])))
    assert await next_event(signals) == Signal("t", b"")


async def test_a_post_that_is_sent_again_for_a_lost_script_is_still_claimed(start_redis, opened):
    server, claims = start_redis(), []
    store = await opened(RedisStore(server.url, "bot"))
    await hold(store, "chat:0")
    server.admin.script_flush()
    await claim(store)  # so that only the write's script is missing
    store.on_due(lambda: claims.append(asyncio.create_task(claim(store))))
    await post(store)
    assert any(await asyncio.gather(*claims))


@pytest.mark.parametrize(("replicas", "is_early"), [(1, True), (2, False)])
async def test_only_a_process_alone_claims_along_with_its_post(
    start_redis, opened, replicas, is_early
):
    server = start_redis()
    store, *_ = [await opened(RedisStore(server.url, "bot")) for _ in range(replicas)]
    await hold(store, "chat:0")
    due, posting = due_events(store), asyncio.create_task(post(store))
    await asyncio.sleep(0)
    assert due.qsize() == is_early
    await posting
    assert due.qsize() == 1


async def test_other_replicas_hear_of_a_post_only_if_it_is_first_in_its_lane(redis_url, opened):
    store, replica = [await opened(RedisStore(redis_url, "first-in-lane")) for _ in range(2)]
    due, signals = due_events(replica), signal_events(replica)
    await post(store, "chat:1")
    await post(store, "chat:2")
    await store.write(Writes(signals=[Signal("end", b"")]))
    await next_event(signals)
    assert due.qsize() == 1


@pytest.fixture
async def lossy(start_redis, opened):
    """A store, and an event that makes it lose its next reply. None with UNDELIVERABLE arrives."""
    server, dropping = start_redis(), asyncio.Event()

    async def pump(reader, writer, may_drop):
        while (data := await reader.read(65536)) and not (may_drop and dropping.is_set()):
            if may_drop and UNDELIVERABLE in data:
                break
            writer.write(data)
        dropping.clear()
        writer.close()

    async def relay(reader, writer):
        replies, commands = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pump(reader, commands, False), pump(replies, writer, True))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        store = await opened(RedisStore(f"redis://127.0.0.1:{port}", "bot"))
        yield store, dropping
        await store.close()


async def test_a_write_whose_reply_is_lost_is_not_sent_again(lossy):
    store, dropping = lossy
    dropping.set()
    with pytest.raises(StoreUnavailable):
        await store.write(Writes(charges=[Charge("n", 1, 60)]))
    assert await through_outage(lambda: store.counters("n")) == [1]


async def test_what_a_claim_leased_is_claimed_again_if_its_reply_is_lost(lossy):
    store, dropping = lossy
    await hold(store, "chat:held")
    await post(store, "chat:lost")
    dropping.set()
    with pytest.raises(StoreUnavailable):
        await claim(store)
    await through_outage(lambda: post(store, "chat:later"))
    assert [lease.session for lease in await claim(store, chat=1)] == ["chat:lost"]
    assert [lease.session for lease in await claim(store)] == ["chat:later"]


async def test_a_session_whose_claim_never_arrives_does_not_starve_the_others(lossy):
    store, _ = lossy
    await store.write(Writes(posts=[Post("chat:huge", UNDELIVERABLE)]))
    await post(store, "chat:small")
    for _ in range(2):
        with pytest.raises(StoreUnavailable):
            await claim(store, chat=1)
        await through_outage(store.counters)
    assert [lease.session for lease in await claim(store, chat=1)] == ["chat:small"]
    assert await claim(store) == []


async def test_a_silent_server_is_an_outage(start_redis, opened):
    server = start_redis()
    store = await through_outage(
        lambda: opened(RedisStore(f"{server.url}?socket_timeout=0.5", "bot"))
    )
    server.admin.client_pause(60_000)
    with pytest.raises(StoreUnavailable, match="No answer"):
        await post(store)


async def test_a_demoted_primary_is_an_outage_until_it_is_promoted(start_redis, opened):
    server, other = start_redis(), start_redis("repl-diskless-sync-delay 60")
    store = await opened(RedisStore(server.url, "bot"))
    server.admin.replicaof("127.0.0.1", other.port)
    with pytest.raises(StoreUnavailable, match="read only"):
        await post(store)
    server.admin.replicaof("NO", "ONE")
    assert len((await through_outage(lambda: hold(store))).items) == 1


async def test_a_full_server_refuses_a_write_whole(start_redis, opened):
    server = start_redis("maxmemory 1")
    store = await opened(RedisStore(server.url, "bot"))
    with pytest.raises(StoreUnavailable, match="maxmemory"):
        await post(store, dedupe="k")
    assert await contents(store) == []


async def test_a_newer_format_is_refused(start_redis):
    server = start_redis()
    server.admin.hset("{proteus:bot}:meta", "format", 99)
    with pytest.raises(StoreError, match=r"format version 99,.*Upgrade"):
        await RedisStore(server.url, "bot").open()


async def test_risky_settings_are_reported(start_redis, opened):
    async def warnings(*settings):
        return await (await opened(RedisStore(start_redis(*settings).url, "bot"))).warnings()

    assert await warnings() == []
    aof, eviction = await warnings(
        "appendonly no", "maxmemory-policy allkeys-lru", 'rename-command CONFIG ""'
    )
    assert ("appendonly yes" in aof, "noeviction" in eviction) == (True, True)
    assert "hides its settings" in (await warnings('rename-command INFO ""'))[0]


async def test_a_password_is_used_and_never_shown(start_redis, opened):
    place = start_redis("requirepass s3cret@/").url.removeprefix("redis://")
    store = await opened(RedisStore(f"redis://:s3cret%40%2F@{place}/2", "bot"))
    assert (await hold(store)).items
    assert "s3cret" not in repr(store)
    for login in (":s3cret-typo@", ""):
        with pytest.raises(StoreError, match="password") as refusal:
            await RedisStore(f"redis://{login}{place}", "bot").open()
        assert not isinstance(refusal.value, StoreUnavailable)
        assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cret/x@127.0.0.1",
        "redis://:s3cret#@127.0.0.1",
        "redis://user:s3cret",
        "http://:s3cret@127.0.0.1",
        "redis+ring://:s3cret@127.0.0.1",
        "redis+sentinel://:s3cret@127.0.0.1",
        "redis+cluster://:s3cret@127.0.0.1/1",
        "redis://:s3cret@127.0.0.1?colour=red",
        "",
    ],
)
def test_a_malformed_url_is_explained_and_not_quoted(url):
    with pytest.raises(StoreError, match="REDIS_URL is malformed") as refusal:
        RedisStore(url, "bot")
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value))


async def test_a_unix_socket(start_redis, opened):
    with TemporaryDirectory() as folder:  # `tmp_path` is too long for a socket
        start_redis(f"unixsocket {folder}/redis.sock")
        store = await opened(RedisStore(f"unix://{folder}/redis.sock?db=1", "bot"))
        assert (await hold(store)).items


@pytest.fixture
def certificate(tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem"
        " -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "cert.pem"


TLS = ("port 0", "tls-port {port}", "tls-cert-file ../cert.pem", "tls-key-file ../key.pem")
TLS += ("tls-auth-clients no", "tls-ca-cert-file ../cert.pem", "tls-replication yes")


async def test_tls_checks_the_certificate(start_redis, opened, certificate):
    url = f"rediss://127.0.0.1:{start_redis(*TLS).port}"
    assert (await hold(await opened(RedisStore(f"{url}?ssl_ca_certs={certificate}", "bot")))).items
    with pytest.raises(StoreError, match="certificate"):
        await RedisStore(url, "bot").open()


@pytest.mark.parametrize("own", [(), ("requirepass s3cret",)])
async def test_sentinel_with_tls_and_a_password(start_redis, opened, certificate, own):
    primary = start_redis(*TLS, "requirepass s3cret")
    watch = (f"sentinel monitor main 127.0.0.1 {primary.port} 1", "sentinel auth-pass main s3cret")
    port = start_redis(*TLS, *watch, *own, sentinel=True).port
    url = f"rediss+sentinel://:s3cret@127.0.0.1:{port}/main/1?ssl_ca_certs={certificate}"
    assert (await hold(await opened(RedisStore(url, "bot")))).items


async def test_sentinel_failover(start_redis, opened):
    watched, dead = await Watched.start(start_redis), start_redis(sentinel=True)
    dead.kill()
    url = f"redis+sentinel://127.0.0.1:{dead.port},127.0.0.1:{watched.sentinel.port}/main"
    store = await opened(RedisStore(url, "bot"))
    lease = await hold(store)
    await watched.kill_primary("chat:1")
    await through_outage(lambda: store.commit(lease, 1, finish(lease, state=b"survived")))
    assert (await hold(store)).state == b"survived"


async def test_a_cluster_is_followed_when_the_bots_slot_moves(start_redis, opened):
    cluster = await Cluster.start(start_redis)
    store = await opened(RedisStore(cluster.url, "bot"))
    lease = await hold(store)

    async def is_refused():
        with pytest.raises(StoreUnavailable):
            await post(store)

    await cluster.move_slot(is_refused)
    await through_outage(lambda: store.commit(lease, 1, finish(lease, state=b"moved")))
    lease = await hold(store)
    assert (lease.state, len(lease.items)) == (b"moved", 1)
