"""`SessionStore` on SQLite: picks each operation's durability, and hands it to the thread."""

import asyncio
import sqlite3
import threading
import weakref
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from proteus_bot.store.base import (
    Claimed,
    Clock,
    Commit,
    Contents,
    Lease,
    Posted,
    Saved,
    Slot,
    StoreUnavailable,
    Throttle,
    Writes,
)
from proteus_bot.store.common import Notifier, key_range, take, unique_tokens
from proteus_bot.store.sqlite import database, records, sessions, transfer
from proteus_bot.store.sqlite.thread import DatabaseThread, Durability


class SQLiteStore(Notifier):
    """The `SessionStore` on SQLite: one file, for one bot process.

    If `path` is None it is in memory, for as long as this object lives.

    `exclusive` is for the bot itself: it keeps other bots off the file, so any lease that it finds
    there is a dead one's. Tools that work beside a running bot pass False.
    """

    def __init__(
        self, path: Path | None, *, clock: Clock | None = None, exclusive: bool = True
    ) -> None:
        super().__init__()
        self.clock = clock or Clock()
        self.path = path
        self._place = str(path or "The in-memory store")
        self._exclusive = exclusive
        self._tokens = unique_tokens()
        self._memory: sqlite3.Connection | None = None
        self._running: DatabaseThread | None = None
        self._cleanup = ExitStack()

    def __repr__(self) -> str:
        return f"SQLiteStore({self.path!r})"

    async def open(self) -> None:
        if self._running is not None:
            return
        connecting = asyncio.create_task(asyncio.to_thread(self._connect))
        try:
            db = await asyncio.shield(connecting)
            self._running = DatabaseThread(db, self._place, self.clock, self._notify)
            self._cleanup.callback(self._running.stop)
            if self._exclusive:
                await self._running.run(Durability.WRITE, sessions.expire_leases)
        except BaseException:
            # A thread cannot be cancelled, and this one may yet take the lock.
            await asyncio.gather(connecting, return_exceptions=True)
            await self.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        with database.explained(self._place):
            if self.path is not None:
                return database.open_file(self.path, self._exclusive, self._cleanup)
            if self._memory is None:
                self._memory = database.connect(None)
                weakref.finalize(self, self._memory.close).atexit = False
                database.prepare(self._memory, self._place)
            return self._memory

    async def warnings(self) -> list[str]:
        return []

    async def close(self) -> None:
        self._running = None
        await asyncio.shield(asyncio.to_thread(self._cleanup.pop_all().close))

    @property
    def _thread(self) -> DatabaseThread:
        if self._running is None:
            raise StoreUnavailable("The store is not open.")
        return self._running

    async def older_replicas(self) -> int:
        return 0  # a bot has the file to itself

    async def write(self, writes: Writes) -> list[Posted]:
        thread, durability = self._thread, _durability_of_writes(writes)
        if durability is Durability.WRITE and not (writes.charges or writes.conditions):
            self._notify(False, writes.signals)  # streamed text need not wait for the disk
            return []
        result = await thread.run(durability, sessions.write, writes, then=self._announce)
        return result.posted

    async def commit(self, lease: Lease, number: int, commit: Commit) -> None:
        durability = _durability_of_commit(commit)
        await self._thread.run(
            durability, sessions.commit, lease, number, commit, then=self._announce
        )

    def _announce(self, result: sessions.WriteResult) -> None:
        self._notify(result.sooner, result.signals)

    async def claim(self, room: Mapping[str, int], lease_seconds: float) -> Claimed:
        return await self._thread.run(
            Durability.WRITE, sessions.claim, dict(room), lease_seconds, self._tokens
        )

    async def renew(self, leases: Sequence[Lease], lease_seconds: float) -> list[Lease]:
        return await self._thread.run(Durability.WRITE, sessions.renew, list(leases), lease_seconds)

    async def peek(self, session: str) -> Contents:
        return await self._thread.run(Durability.READ, sessions.peek, session)

    async def sessions(self, prefix: str) -> list[str]:
        return await self._thread.run(Durability.READ, sessions.ids_from, prefix)

    async def get(self, scope: str, *keys: str) -> list[bytes | None]:
        return await self._thread.run(Durability.READ, records.get, scope, keys)

    async def scan(
        self,
        scope: str,
        *,
        prefix: str = "",
        after: str | None = None,
        limit: int = 100,
        reverse: bool = False,
    ) -> list[tuple[str, bytes]]:
        bounds = key_range(prefix, after, reverse)
        return await self._thread.run(Durability.READ, records.scan, scope, bounds, limit, reverse)

    async def is_spent(self, dedupe: str) -> bool:
        return await self._thread.run(Durability.READ, sessions.is_spent, dedupe)

    async def counters(self, *keys: str) -> list[int]:
        return await self._thread.run(Durability.READ, records.counters, keys)

    async def reserve(self, *throttles: Throttle) -> Slot:
        return await self._thread.run(Durability.WRITE, records.reserve, throttles)

    async def sweep(self) -> None:
        while await self._thread.run(Durability.WRITE, records.sweep_step):
            pass
        await self._thread.run(Durability.SCRUB, records.sweep_step)

    async def export_all(self) -> AsyncIterator[Saved]:
        thread = self._thread
        # A connection of its own holds the snapshot while the database thread goes on writing.
        with database.explained(self._place), closing(database.connect(self.path)) as db:
            if self.path is None:
                db.deserialize(await thread.run(Durability.READ, lambda db, _: db.serialize()))
            entries = transfer.export_all(db, self.clock.now())
            reading = threading.Lock()

            def read() -> list[Saved]:
                with reading:
                    return take(entries)

            try:
                while batch := await asyncio.to_thread(read):
                    for entry in batch:
                        yield entry
            finally:
                with reading:  # a read outlasts a cancel, and closing under it crashes the process
                    db.close()

    async def import_all(self, entries: Iterable[Saved]) -> None:
        await self.sweep()
        await self._thread.run(Durability.SYNC, transfer.import_all, entries, self._place)
        self._notify()


def _durability_of_writes(writes: Writes) -> Durability:
    if writes.erase_scopes:
        return Durability.SCRUB
    return Durability.SYNC if writes.posts or writes.puts else Durability.WRITE


def _durability_of_commit(commit: Commit) -> Durability:
    if commit == Commit(
        charges=commit.charges, signals=commit.signals, conditions=commit.conditions
    ):
        return Durability.WRITE
    return max(Durability.SYNC, _durability_of_writes(commit))
