"""The SQLite file of an index. It is only a cache, so whatever goes wrong, it starts again."""

import asyncio
import sqlite3
import time
import unicodedata
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from proteus_bot.documents.knowledge import cache
from proteus_bot.logs import get_logger

log = get_logger(__name__)

T = TypeVar("T")

# Raise it when the schema changes, or how files are read, cut or turned into terms.
_FORMAT = 2
_VERSION = zlib.crc32(f"{_FORMAT} {unicodedata.unidata_version}".encode()) >> 1
_LOCK_SECONDS = 120
_LOCK_POLL_SECONDS = 0.05
_STEPS_A_CHECK = 10_000
_CANNOT_WRITE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)


class StartedOver(Exception):
    """The database is empty again."""


class _Connection:
    """One connection, and the thread that uses it."""

    def __init__(self, path: Path | None) -> None:
        self._path, self.is_closing = path, False
        self._thread = ThreadPoolExecutor(1, "proteus-knowledge")
        self._db: sqlite3.Connection | None = None

    async def run(self, begin: str, work: Callable[[sqlite3.Connection], T]) -> T:
        """In one transaction. It waits for another process here, where it can be cancelled."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while not self.is_closing:
            try:
                return await asyncio.wrap_future(self._thread.submit(self._transact, begin, work))
            except sqlite3.OperationalError as error:
                if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        raise sqlite3.OperationalError("it is closed")

    async def close(self) -> None:
        """Work under way is interrupted, and rolled back."""
        if not self.is_closing:
            self.is_closing = True
            closed = self._thread.submit(lambda: self._db.close() if self._db else None)
            self._thread.shutdown(wait=False)
            await asyncio.wrap_future(closed)

    def _transact(self, begin: str, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._db is None:
            self._db = sqlite3.connect(self._path or ":memory:", timeout=0, isolation_level=None)
            self._db.set_progress_handler(lambda: self.is_closing, _STEPS_A_CHECK)
        if begin:
            self._db.execute(begin)
        with self._db:
            return work(self._db)


class Database:
    """Searches have a connection of their own, so that indexing does not hold them up.

    When the file fails, it is replaced by an empty one, or failing that by one in memory. The
    call that met the failure then raises `StartedOver`, and `generation` has gone up.
    """

    def __init__(self, folder: Path, index_dir: Path) -> None:
        self._folder, self._index_dir = folder, index_dir
        self.generation = 0
        self._path: Path | None = None
        self._was_rebuilt = False
        self._replacing = asyncio.Lock()
        self._reader = self._writer = _Connection(None)

    async def open(self) -> None:
        try:
            self._path = await asyncio.to_thread(cache.index_path, self._index_dir, self._folder)
            await self._connect()
        except (OSError, sqlite3.Error) as error:
            await self._start_over(error)

    async def close(self) -> None:
        # In turn: closed at once, each may leave the write-ahead log for the other to fold in.
        await self._reader.close()
        await self._writer.close()

    async def read(self, work: Callable[..., T], *arguments: object) -> T:
        """Calls `work(connection, *arguments)` in a thread, in one transaction."""
        return await self._run(self._reader, "BEGIN", lambda db: work(db, *arguments))

    async def write(self, work: Callable[..., T], *arguments: object) -> T:
        return await self._run(self._writer, "BEGIN IMMEDIATE", lambda db: work(db, *arguments))

    async def _run(
        self, connection: _Connection, begin: str, work: Callable[[sqlite3.Connection], T]
    ) -> T:
        try:
            return await connection.run(begin, work)
        except sqlite3.Error as error:
            async with self._replacing:
                if connection in (self._reader, self._writer):  # else someone has seen to it
                    if self._path is None or connection.is_closing:
                        raise
                    await self._start_over(error)
            raise StartedOver from error

    async def _start_over(self, error: Exception) -> None:
        if self._path and not self._was_rebuilt and _code_of(error) not in _CANNOT_WRITE:
            log.warning("Rebuilding the index of %s: %s.", self._folder, error)
            self._was_rebuilt = True
            try:
                await asyncio.to_thread(cache.delete, self._path)
                await self._connect()
                return
            except (OSError, sqlite3.Error) as second:
                error = second
        log.warning(
            "The index of %s cannot be written in %s, so it is kept in memory: %s.",
            *(self._folder, self._index_dir, error),
        )
        self._path = None
        await self._connect()

    async def _connect(self) -> None:
        writer = _Connection(self._path)
        try:
            await writer.run("", _prepare)
        except BaseException:
            await writer.close()
            raise
        old = self._reader, self._writer
        self._reader, self._writer = _Connection(self._path) if self._path else writer, writer
        self.generation += 1
        await asyncio.gather(*[connection.close() for connection in old])


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _prepare(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA synchronous = NORMAL")
    [version] = db.execute("PRAGMA user_version").fetchone()
    if version == 0:
        schema = Path(__file__).with_name("schema.sql").read_text()
        db.execute("PRAGMA auto_vacuum = FULL")  # merging the terms frees much of the file
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {_VERSION}; COMMIT")
    elif version != _VERSION:
        raise sqlite3.DatabaseError("another version made it")
