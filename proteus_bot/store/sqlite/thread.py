"""The one thread that touches the database.

Whatever queued up during a transaction becomes the next one, so under load many operations share
one fsync and one wake-up of the event loop. A savepoint keeps each of them atomic.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from proteus_bot.store.base import Clock
from proteus_bot.store.sqlite.database import empty_log, explain

T = TypeVar("T")

GROUP_SIZE = 256
WATCH_SECONDS = 1.0
"""How often to look for writes by other processes."""


class Durability(IntEnum):
    """How safely an operation must reach the disk. A group gets the most that any member needs."""

    READ = 0
    WRITE = 1
    SYNC = 2
    """Survives a power cut."""
    SCRUB = 3
    """Also leaves no copy of what it deleted."""


@dataclass(slots=True)
class _Job:
    """A queued operation, and later its result or its error."""

    durability: Durability
    operation: Callable[..., Any]
    arguments: tuple[object, ...]
    then: Callable[[Any], None] | None
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class DatabaseThread:
    """The thread that owns the connection, and runs queued operations in shared transactions."""

    def __init__(
        self, db: sqlite3.Connection, place: str, clock: Clock, on_outside_write: Callable[[], None]
    ) -> None:
        self._db = db
        self._place = place
        self._clock = clock
        self._on_outside_write = on_outside_write
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._syncing: bool | None = None
        self._data_version = self._read_data_version()
        self._next_watch = 0.0
        self._thread = threading.Thread(target=self._work, name="proteus-sqlite", daemon=True)
        self._thread.start()

    def run(
        self,
        durability: Durability,
        operation: Callable[..., T],
        *arguments: object,
        then: Callable[[T], None] | None = None,
    ) -> asyncio.Future[T]:
        """Runs `operation(db, now, *arguments)`, and `then` on the loop, even if cancelled."""
        future = self._loop.create_future()
        self._jobs.put(_Job(durability, operation, arguments, then, future))
        return future

    def stop(self) -> None:
        """Blocks until what is queued is done."""
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (group := self._next_group()) is not None:
            if group:
                self._run_group(group)
                self._tell_loop(_settle, group)
            if time.monotonic() >= self._next_watch:
                self._watch()

    def _next_group(self) -> list[_Job] | None:
        group: list[_Job] = []
        with suppress(Empty):
            while job := self._jobs.get(timeout=WATCH_SECONDS):
                group.append(job)
                if len(group) == GROUP_SIZE or self._jobs.empty():
                    return group
            self._jobs.put(None)
            return group or None
        return group

    def _run_group(self, group: list[_Job]) -> None:
        durability = max(job.durability for job in group)
        try:
            self._begin(durability)
            for job in group:
                self._run_job(job, alone=len(group) == 1)
            if self._db.in_transaction:
                self._db.execute("COMMIT")
            if durability is Durability.SCRUB:
                empty_log(self._db)
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._db.rollback()
            for job in group:
                job.error = explain(error, self._place)

    def _begin(self, durability: Durability) -> None:
        if durability is Durability.READ:
            self._db.execute("BEGIN")
            return
        if (syncing := durability >= Durability.SYNC) != self._syncing:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if syncing else 'NORMAL'}")
            self._syncing = syncing
        self._db.execute("BEGIN IMMEDIATE")

    def _run_job(self, job: _Job, alone: bool) -> None:
        if not alone:
            self._db.execute("SAVEPOINT job")
        try:
            job.result = job.operation(self._db, self._clock.now(), *job.arguments)
        except Exception as error:
            if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise  # the file's fault, and SQLite may have rolled the whole group back
            job.error = error
            self._db.execute("ROLLBACK" if alone else "ROLLBACK TO job")
        if not alone:
            self._db.execute("RELEASE job")

    def _watch(self) -> None:
        self._next_watch = time.monotonic() + WATCH_SECONDS
        if (version := self._read_data_version()) != self._data_version:
            self._data_version = version
            self._tell_loop(self._on_outside_write)

    def _read_data_version(self) -> object:
        with suppress(sqlite3.Error):
            return self._db.execute("PRAGMA data_version").fetchone()
        return None

    def _tell_loop(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop was closed before the store
            self._loop.call_soon_threadsafe(callback, *arguments)


def _settle(group: list[_Job]) -> None:
    for job in group:
        if job.error is None and job.then is not None:
            job.then(job.result)
        if job.future.cancelled():
            continue
        if job.error is None:
            job.future.set_result(job.result)
        else:
            job.future.set_exception(job.error)
