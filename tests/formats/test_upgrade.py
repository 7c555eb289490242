"""An older replica never gets to discard what a newer one wrote."""

import json
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest

from proteus_bot.store import Put, StoreError, Writes
from proteus_bot.store.backup import export_to, import_from
from proteus_bot.store.base import FORMAT_VERSION, SavedRecord
from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from tests.kit import until
from tests.store.kit import LEASE, claim, contents, hold, post, through_outage

PREFIX = "{proteus:bot}:"
META, LISTENERS = f"{PREFIX}meta", f"{PREFIX}listeners"
RECORD = SavedRecord("s", "k", b"v", None)


class File:
    def __init__(self, path):
        self.path = path

    def store(self, exclusive=True):
        return SQLiteStore(self.path, exclusive=exclusive)

    def tool(self):
        return self.store(exclusive=False)

    def version(self):
        with closing(sqlite3.connect(self.path)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    def set_version(self, version):
        with closing(sqlite3.connect(self.path)) as db:
            db.execute(f"PRAGMA user_version = {version}")


class Server:
    def __init__(self, server):
        self.url, self.admin = server.url, server.admin

    def store(self):
        return RedisStore(self.url, "bot")

    tool = store

    def version(self):
        return int(self.admin.hget(META, "format"))

    def set_version(self, version):
        self.admin.hset(META, "format", version)

    def connect_replica(self, name="0123456789abcdef"):
        """Stands in for another release. The default name is of the kind that version 1 uses."""
        replica = self.admin.pubsub()
        replica.subscribe(PREFIX + name)
        assert replica.get_message(timeout=20)["type"] == "subscribe"
        self.admin.sadd(LISTENERS, PREFIX + name)
        return replica

    async def disconnect(self, replica):
        [channel] = replica.channels
        replica.close()
        await until(lambda: self.admin.pubsub_numsub(channel) == [(channel, 0)])


@pytest.fixture
async def opened():
    async with AsyncExitStack() as stack:

        async def open_store(store):
            stack.push_async_callback(store.close)
            await store.open()
            return store

        yield open_store


@pytest.fixture
async def file(tmp_path):
    """An empty SQLite store of version 1."""
    file = File(tmp_path / "bot.db")
    store = file.store()
    await store.open()
    await store.close()
    file.set_version(1)
    return file


@pytest.fixture
def server(start_redis):
    """An empty Redis store of version 1."""
    server = Server(start_redis())
    server.set_version(1)
    return server


@pytest.fixture(params=["file", "server"])
def place(request):
    return request.getfixturevalue(request.param)


async def test_a_bot_upgrades_the_store_and_finds_its_work(place, opened):
    await post(await opened(place.tool()))
    assert len(await claim(await opened(place.store()))) == 1
    assert place.version() == FORMAT_VERSION


async def test_a_tool_leaves_the_version_alone(place, opened, tmp_path):
    tool, path = await opened(place.tool()), tmp_path / "backup.jsonl"
    await post(tool)
    assert await tool.warnings() == []
    await export_to(tool, path)
    assert place.version() == 1
    # The store may hold newer values by now, such as that post.
    assert json.loads(path.read_text().splitlines()[0])["version"] == FORMAT_VERSION


@pytest.mark.parametrize("version", [0, FORMAT_VERSION + 1])
async def test_an_unknown_version_is_refused_and_kept(place, version):
    place.set_version(version)
    for store in (place.store(), place.tool()):
        with pytest.raises(StoreError, match=f"format version {version},.*Upgrade"):
            await store.open()
    assert place.version() == version


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_an_import_upgrades_its_target(place, opened, tmp_path, version):
    path = tmp_path / "backup.jsonl"
    source = await opened(SQLiteStore(None))
    await source.import_all([RECORD])
    await export_to(source, path)
    path.write_text(path.read_text().replace(f": {FORMAT_VERSION}}}", f": {version}}}", 1))
    target = await opened(place.tool())
    await import_from(target, path)
    assert (await contents(target), place.version()) == ([RECORD], FORMAT_VERSION)


async def test_an_import_into_a_store_with_data_leaves_its_version(place, opened):
    tool = await opened(place.tool())
    await post(tool)
    with pytest.raises(StoreError, match="empty store"):
        await tool.import_all([RECORD])
    assert place.version() == 1


async def test_a_bot_that_is_locked_out_leaves_the_version(file, opened):
    await opened(file.store())
    file.set_version(1)
    with pytest.raises(StoreError, match="Another bot"):
        await file.store().open()
    assert file.version() == 1


@pytest.mark.parametrize("name", ["0123456789abcdef", f"v{FORMAT_VERSION - 1}:0123"])
async def test_work_waits_for_the_last_older_replica(server, opened, name):
    first, last = server.connect_replica("fedcba9876543210"), server.connect_replica(name)
    store = await opened(server.store())
    await post(store)
    await store.write(Writes(puts=[Put("s", "k", b"v")]))
    assert (await store.get("s", "k"), await store.scan("s")) == ([b"v"], [("k", b"v")])

    for replica, count in [(first, 2), (last, 1)]:
        claimed = await store.claim({"chat": 1}, LEASE)
        assert (claimed.leases, server.version()) == ([], 1)
        assert claimed.next_due - claimed.now == pytest.approx(1, abs=0.001)
        [warning] = await store.warnings()
        assert f"older proteus-bot are connected to Redis ({count})" in warning
        await server.disconnect(replica)

    assert await store.warnings() == []
    [lease] = await claim(store)
    assert (lease.taken_over, server.version()) == (False, FORMAT_VERSION)


async def test_an_older_replica_hears_only_that_work_is_due(server, opened):
    replica = server.connect_replica()
    await claim(await opened(server.store()))
    assert replica.get_message(timeout=20)["data"] == b""


async def test_replicas_of_this_version_or_a_later_one_hold_nothing_back(server, opened):
    later = server.connect_replica(f"v{FORMAT_VERSION + 10}:0123")
    await opened(server.store())
    assert await hold(await opened(server.store()))
    later.close()


async def test_closing_a_lingering_connection_frees_the_work(server, opened):
    vanished = server.connect_replica()
    [connection] = server.admin.client_list("pubsub")
    store = await opened(server.store())
    await post(store)
    assert await claim(store) == []
    server.admin.client_kill_filter(_id=connection["id"])
    assert len(await claim(store)) == 1
    vanished.close()


async def test_a_replica_takes_no_work_once_the_store_is_newer(server, opened):
    store = await opened(server.store())
    await post(store)
    server.set_version(FORMAT_VERSION + 1)
    with pytest.raises(StoreError, match="Upgrade"):
        await claim(store)
    assert server.version() == FORMAT_VERSION + 1


async def test_an_import_is_refused_beside_an_older_replica(server, opened):
    replica, store = server.connect_replica(), await opened(server.store())
    with pytest.raises(StoreError, match=r"older proteus-bot.*Stop it"):
        await store.import_all([RECORD])
    assert (await contents(store), server.version()) == ([], 1)
    replica.close()


async def test_a_flushed_redis_gets_this_version_from_a_claim_or_a_connection(server, opened):
    store = await opened(server.store())
    server.admin.flushall()
    assert await hold(store)
    assert server.version() == FORMAT_VERSION
    server.admin.flushall()
    await opened(server.store())
    assert server.version() == FORMAT_VERSION


async def test_an_older_replica_that_rejoins_a_flushed_redis_first_is_waited_for(server, opened):
    store = await opened(RedisStore(f"{server.url}?socket_timeout=600", "bot"))  # no idle rejoin
    assert await claim(store) == []
    server.admin.flushall()
    server.set_version(1)
    replica = server.connect_replica()
    server.admin.client_kill_filter(_type="normal")
    await through_outage(lambda: post(store))
    assert (await claim(store), server.version()) == ([], 1)
    replica.close()


async def test_a_full_redis_is_joined_and_upgraded(server, opened):
    replica = server.connect_replica()
    server.admin.config_set("maxmemory", 1)
    store = await opened(server.store())
    assert (await claim(store), server.version()) == ([], 1)
    await server.disconnect(replica)
    assert (await claim(store), server.version()) == ([], FORMAT_VERSION)


async def test_the_check_costs_an_upgraded_store_one_command(server, opened):
    store = await opened(RedisStore(f"{server.url}?socket_timeout=600", "bot"))  # no idle rejoin
    await claim(store)
    server.admin.config_resetstat()
    await store.claim({}, LEASE)
    calls = {name: stats["calls"] for name, stats in server.admin.info("commandstats").items()}
    assert calls["cmdstat_hget"] == 1
    assert not calls.keys() & {"cmdstat_smembers", "cmdstat_publish", "cmdstat_hset"}
