"""What only SQLite has: its file, its lock and its disk."""

import asyncio
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from proteus_bot.store import Put, StoreError, StoreUnavailable, Writes
from proteus_bot.store.sqlite import SQLiteStore, database, transfer
from proteus_bot.tasks import cancel
from tests.kit import PATIENCE, end
from tests.store.kit import claim, due_events, finish, hold, next_event, post

HOLDER = """
import asyncio, pathlib, sys
from proteus_bot.store import Post, Writes
from proteus_bot.store.sqlite import SQLiteStore

async def main():
    store = SQLiteStore(pathlib.Path(sys.argv[1]))
    await store.open()
    await store.write(Writes(posts=[Post("chat:1", b"hi")]))
    await store.claim({"chat": 1}, 3600)
    print("held", flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "bot.db"


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


async def test_one_bot_has_the_file_until_it_dies(path, opened, spawn):
    holder = await spawn(sys.executable, "-c", HOLDER, path)
    assert await holder.stdout.readline() == b"held\n"
    with pytest.raises(StoreError, match="REDIS_URL"):
        await SQLiteStore(path).open()
    assert await claim(await opened(SQLiteStore(path, exclusive=False))) == []
    await end(holder)
    [lease] = await claim(await opened(SQLiteStore(path)))
    assert lease.taken_over


async def test_a_store_in_memory_restarts_like_a_file(opened):
    store = await opened(SQLiteStore(None))
    await hold(store)
    await store.close()
    await store.open()
    assert (await claim(store))[0].taken_over


async def test_the_bot_notices_a_tools_write(path, opened):
    events = due_events(await opened(SQLiteStore(path)))
    await post(await opened(SQLiteStore(path, exclusive=False)))
    assert await next_event(events) == "due"


async def test_the_files_are_private(path, opened):
    await post(await opened(SQLiteStore(path)))
    assert path.parent.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


async def test_erased_content_does_not_linger(path, opened):
    store = await opened(SQLiteStore(path))
    await store.write(Writes(puts=[Put("ann", "fact", b"a secret " * 2000)]))
    await post(store, body=b"a message")
    assert b"a secret" in on_disk(path)
    await store.write(Writes(erase_scopes=["ann"]))
    assert b"a secret" not in on_disk(path)

    [lease] = await claim(store)
    await store.commit(lease, 1, finish(lease))
    await store.sweep()
    assert b"a message" not in on_disk(path)


def write_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


NEWER = f"CREATE TABLE t (x); PRAGMA application_id = {database.APPLICATION_ID};"


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda path: path.write_text("notes " * 100), "not a database"),
        (lambda path: write_sql(path, "CREATE TABLE t (x)"), "another program's"),
        (lambda path: write_sql(path, f"{NEWER} PRAGMA user_version = 99"), "Upgrade"),
    ],
)
async def test_a_file_that_is_not_ours_is_refused_untouched(path, prepare, message):
    path.parent.mkdir()
    prepare(path)
    before = on_disk(path)
    for _ in range(2):  # a failure lets go of the lock
        with pytest.raises(StoreError, match=message):
            await SQLiteStore(path).open()
    assert on_disk(path) == before


async def test_a_folder_that_cannot_be_made_is_explained(path):
    path.parent.touch()
    with pytest.raises(StoreError, match="PROTEUS_DATA_DIR"):
        await SQLiteStore(path).open()


async def test_a_locked_file_is_an_outage(path, opened, monkeypatch):
    monkeypatch.setattr(database, "BUSY_MILLISECONDS", 10)
    store = await opened(SQLiteStore(path))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="locked"):
            await post(store)
    assert len((await hold(store)).items) == 1


async def test_a_full_disk_is_an_outage(path, opened, monkeypatch):
    def on_a_small_disk(path, connect=database.connect):
        db = connect(path)
        db.execute("PRAGMA max_page_count = 100")
        return db

    monkeypatch.setattr(database, "connect", on_a_small_disk)
    store = await opened(SQLiteStore(path))
    with pytest.raises(StoreUnavailable, match="Free some space"):
        await post(store, body=bytes(1_000_000), dedupe="k")
    await post(store, dedupe="k")
    assert len((await claim(store))[0].items) == 1


async def test_a_cancelled_export_keeps_its_connection_until_the_read_has_ended(monkeypatch):
    """Closing it under the reading thread can crash the process."""
    has_begun, is_cancelled, has_ended = (threading.Event() for _ in range(3))
    rows = []

    def slow_export(db, now):
        has_begun.set()
        is_cancelled.wait(0.2)  # in vain, if the cancel waits for this
        try:
            rows.extend(db.execute("SELECT 1"))
        finally:
            has_ended.set()
        yield from ()

    monkeypatch.setattr(transfer, "export_all", slow_export)
    await (store := SQLiteStore(None)).open()
    exporting = asyncio.ensure_future(anext(store.export_all()))
    assert await asyncio.to_thread(has_begun.wait, PATIENCE)
    await cancel(exporting)
    is_cancelled.set()
    assert await asyncio.to_thread(has_ended.wait, PATIENCE)
    await store.close()
    assert rows == [(1,)]
