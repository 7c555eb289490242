"""Reads the whole database out as saved entries, and fills an empty one from them."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from proteus_bot.store.base import (
    Item,
    Put,
    Saved,
    SavedCounter,
    SavedDedupe,
    SavedRecord,
    SavedSequence,
    SavedSession,
    lane_of,
)
from proteus_bot.store.common import NOBODY, not_empty
from proteus_bot.store.sqlite import database, records, sessions


def export_all(db: Connection, now: float) -> Iterator[Saved]:
    db.execute("BEGIN")  # one snapshot, whatever is written meanwhile
    for (last,) in db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'items'"):
        yield SavedSequence(last)
    for session, due, token, strikes in db.execute("SELECT id, due, token, strikes FROM sessions"):
        held = token is not None
        rows = db.execute(
            "SELECT id, at, body, sender FROM items WHERE session = ? ORDER BY id", (session,)
        )
        items = [Item(*row) for row in rows]
        state, history = sessions.read_state(db, session), sessions.read_history(db, session)
        yield SavedSession(session, now if held else due, held, strikes, state, history, items)
    live = f"expires - ? FROM {{}} WHERE {records.LIVE}".format
    for scope, key, *rest in db.execute(f"SELECT scope, key, value, {live('records')}", (now, now)):
        yield SavedRecord(scope, key.decode(), *rest)
    for row in db.execute(f"SELECT key, value, {live('counters')}", (now, now)):
        yield SavedCounter(*row)
    for row in db.execute(f"SELECT key, {live('dedupe')}", (now, now)):
        yield SavedDedupe(*row)


def import_all(db: Connection, now: float, entries: Iterable[Saved], place: str) -> None:
    for table in ("sessions", "records", "counters", "dedupe"):
        if db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
            raise not_empty(place)
    database.upgrade(db)
    for entry in entries:
        match entry:
            case SavedSession():
                _import_session(db, entry)
            case SavedRecord(scope, key, value, lifetime):
                records.put(db, now, Put(scope, key, value, lifetime))
            case SavedCounter(key, total, remaining):
                db.execute("REPLACE INTO counters VALUES (?, ?, ?)", (key, now + remaining, total))
            case SavedDedupe(key, remaining):
                db.execute("REPLACE INTO dedupe VALUES (?, ?)", (key, now + remaining))
            case SavedSequence(last):
                _skip_ids(db, last)


def _skip_ids(db: Connection, last: int) -> None:
    """AUTOINCREMENT never goes back to an id below one that was once used."""
    if db.execute("INSERT OR IGNORE INTO items VALUES (?, '', '', 0, '')", (last,)).rowcount:
        db.execute("DELETE FROM items WHERE id = ?", (last,))


def _import_session(db: Connection, saved: SavedSession) -> None:
    db.execute(
        "INSERT INTO sessions (id, lane, due, token, strikes) VALUES (?, ?, ?, ?, ?)",
        (saved.id, lane_of(saved.id), saved.due, NOBODY if saved.held else None, saved.strikes),
    )
    sessions.write_state(db, saved.id, saved.state)
    sessions.append_history(db, saved.id, saved.history)
    rows = [(item.id, saved.id, item.sender, item.at, item.body) for item in saved.items]
    db.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", rows)
