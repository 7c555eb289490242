"""Opens the database file: its permissions, its lock, its settings and its format."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from proteus_bot.store.base import FORMAT_VERSION, READABLE_VERSIONS, StoreError, StoreUnavailable
from proteus_bot.store.common import wrong_format

APPLICATION_ID = int.from_bytes(b"Prot")
BUSY_MILLISECONDS = 3000

_OUTAGES = {
    sqlite3.SQLITE_BUSY: "Another program keeps it locked.",
    sqlite3.SQLITE_LOCKED: "Another program keeps it locked.",
    sqlite3.SQLITE_FULL: "Free some space on its disk.",
    sqlite3.SQLITE_IOERR: "Check its disk, and that there is space on it.",
}
_FAULTS = {
    sqlite3.SQLITE_NOTADB: "Move it away, or set PROTEUS_DATA_DIR to another folder.",
    sqlite3.SQLITE_CORRUPT: "Move it away and import a backup.",
}
_NOT_WRITABLE = "Set PROTEUS_DATA_DIR to a folder that this user can write to."


def explain(error: sqlite3.Error, place: str) -> StoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the high bits refine the code
    if code in _OUTAGES:
        return StoreUnavailable(f"{place} is unavailable: {error}. {_OUTAGES[code]}")
    return StoreError(f"Cannot use {place}: {error}. {_FAULTS.get(code, _NOT_WRITABLE)}")


@contextmanager
def explained(place: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, place) from error
    except OSError as error:
        raise StoreError(f"Cannot use {place}: {error.strerror}. {_NOT_WRITABLE}") from error


_QUEUES = """
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE queued (id TEXT PRIMARY KEY, lane TEXT NOT NULL, due REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX temp.queued_by_due ON queued (lane, due);
"""
"""Not in the file: a session that loses its place takes it again when it is next due."""


def connect(path: Path | None) -> sqlite3.Connection:
    """A connection that leaves transactions to its user, who keeps it to one thread at a time."""
    return sqlite3.connect(
        path or ":memory:",
        timeout=BUSY_MILLISECONDS / 1000,
        isolation_level=None,
        check_same_thread=False,
    )


def open_file(path: Path, exclusive: bool, cleanup: ExitStack) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if exclusive:
        _lock(path, cleanup)
    db = _connect_privately(path, cleanup)
    prepare(db, str(path))
    if exclusive:  # without the lock, an older bot may be running on the file
        upgrade(db)
    return db


def _connect_privately(path: Path, cleanup: ExitStack) -> sqlite3.Connection:
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode
    db = connect(path)
    cleanup.callback(db.close)
    return db


def _lock(path: Path, cleanup: ExitStack) -> None:
    # An open transaction on an empty side file is a lock that dies with its process, on any system.
    lock = _connect_privately(Path(f"{path.resolve()}.lock"), cleanup)
    try:
        lock.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StoreError(
            f"Another bot is running on {path}. Stop it, give this one its own "
            "PROTEUS_DATA_DIR, or set REDIS_URL to run replicas."
        ) from None


def prepare(db: sqlite3.Connection, place: str) -> None:
    """Checks that the database is ours before changing anything in it, and sets up a new one."""
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != APPLICATION_ID:
        raise StoreError(f"{place} is another program's database. {_FAULTS[sqlite3.SQLITE_NOTADB]}")
    if tables and version not in READABLE_VERSIONS:
        raise wrong_format(place, version)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON")
    if not tables:
        db.executescript(
            f"BEGIN IMMEDIATE; {Path(__file__).with_name('schema.sql').read_text()}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
            "COMMIT"
        )
    db.executescript(_QUEUES)


def upgrade(db: sqlite3.Connection) -> None:
    """Raises the format version to this release's, after which older releases refuse the file."""
    if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def empty_log(db: sqlite3.Connection) -> None:
    """Drops the write-ahead log's copies of deleted content, unless a reader still needs them."""
    db.execute("PRAGMA busy_timeout = 0")
    with suppress(sqlite3.OperationalError):  # the next sweep tries again
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    db.execute(f"PRAGMA busy_timeout = {BUSY_MILLISECONDS}")
