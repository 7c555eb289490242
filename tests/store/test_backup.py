import pytest

from proteus_bot.store import Charge, Commit, Post, Posted, Put, Release, StoreError, Writes
from proteus_bot.store.backup import export_to, import_from
from tests.store.kit import bodies, claim, contents, finish, hold, post

BYTES = bytes(range(256))


async def fill(store):
    sleeping, idle = await hold(store, "chat:sleeping"), await hold(store, "chat:idle")
    wake = Release(store.clock.now() + 500, waiting=True)
    await store.commit(sleeping, 1, Commit(state=BYTES, strikes=2, release=wake))
    await store.commit(idle, 1, finish(idle, append_history=[b"1", BYTES]))
    await hold(store, "chat:held")
    last = await hold(store, "chat:gone")
    records = [Put("s", f"é\n{n}", BYTES) for n in range(300)]
    writes = Writes(
        posts=[Post("chat:due", BYTES, dedupe="seen", sender="ann b")],
        puts=[*records, Put("t", "brief", b"", 600), Put("t", "expired", b"", -1)],
        charges=[Charge("spend", 7, 600)],
    )
    await store.write(writes)
    await store.commit(last, 1, finish(last))
    return sleeping


@pytest.mark.parametrize(
    ("origin", "destination"), [("sqlite", "redis"), ("redis", "sqlite"), ("memory", "memory")]
)
async def test_everything_durable_moves(origin, destination, new_store, opened, tmp_path):
    source, target = await opened(new_store(origin)), await opened(new_store(destination))
    path = tmp_path / "backup.jsonl"
    before = await fill(source)
    assert await export_to(source, path) == await import_from(target, path) == 308
    assert path.stat().st_mode & 0o777 == 0o600

    leases = {lease.session: lease for lease in await claim(target)}
    assert {name: lease.taken_over for name, lease in leases.items()} == {
        "chat:due": False,
        "chat:held": True,
    }
    assert bodies(leases["chat:due"]) == [BYTES]
    assert await post(target, dedupe="seen") is Posted.DUPLICATE
    assert await post(target, "chat:due", sender="ann b", cap=1) is Posted.FULL
    assert await target.scan("s", limit=999) == await source.scan("s", limit=999)
    assert (await target.scan("t"), await target.counters("spend")) == ([("brief", b"")], [7])
    idle = await hold(target, "chat:idle")
    assert idle.history == [b"1", BYTES]
    assert idle.items[0].id > leases["chat:due"].items[0].id

    target.clock.offset += 601
    [woken] = [lease for lease in await claim(target) if lease.session == "chat:sleeping"]
    assert (woken.state, woken.strikes, woken.items) == (BYTES, 2, before.items)
    assert (await target.scan("t"), await target.counters("spend")) == ([], [0])


async def test_an_export_never_overwrites_and_an_import_never_merges(store, tmp_path):
    path = tmp_path / "backup.jsonl"
    await post(store)
    await export_to(store, path)
    with pytest.raises(StoreError, match="already exists"):
        await export_to(store, path)
    with pytest.raises(StoreError, match="Import into an empty store"):
        await import_from(store, path)


async def test_a_failed_export_leaves_no_file(store, tmp_path):
    await store.close()
    with pytest.raises(StoreError, match="not open"):
        await export_to(store, tmp_path / "backup.jsonl")
    assert not (tmp_path / "backup.jsonl").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:-2], lines[-2][:9]], "cut short"),
        (lambda lines: lines[:5] + lines[6:], "damaged"),
        (lambda lines: [b"SQLite format 3\0\xff"], "not an export"),
        (lambda lines: [], "not an export"),
        (lambda lines: [lines[0].replace(b"}", b"00}"), *lines[1:]], "Upgrade"),
    ],
)
async def test_a_bad_file_changes_nothing(store, new_store, opened, tmp_path, damage, message):
    source, path = await opened(new_store("memory")), tmp_path / "backup.jsonl"
    await fill(source)
    await export_to(source, path)
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(StoreError, match=message):
        await import_from(store, path)
    assert await contents(store) == []
