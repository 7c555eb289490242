"""Operations on what has a lifetime: records, counters and throttles."""

from collections.abc import Sequence
from sqlite3 import Connection

from proteus_bot.store.base import Charge, Conflict, Expect, OverCap, Put, Slot, Throttle
from proteus_bot.store.common import SWEEP_STEP

LIVE = "(expires IS NULL OR expires > ?)"
# Throttles are in the table `gates`, whose name is part of the format.
_CLOCK, _CLOCK_SECONDS = "", 60  # a gate that tells when the last booking was made
_ROW_KEYS = {"records": "rowid", "counters": "key", "dedupe": "key", "gates": "key"}


def get(db: Connection, now: float, scope: str, keys: Sequence[str]) -> list[bytes | None]:
    query = f"SELECT value FROM records WHERE scope = ? AND key = ? AND {LIVE}"
    rows = (db.execute(query, (scope, key.encode(), now)).fetchone() for key in keys)
    return [row[0] if row else None for row in rows]


def scan(
    db: Connection, now: float, scope: str, bounds: tuple[bytes, bytes], limit: int, reverse: bool
) -> list[tuple[str, bytes]]:
    rows = db.execute(
        f"SELECT key, value FROM records WHERE scope = ? AND key >= ? AND key < ? AND {LIVE}"
        f" ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT ?",
        (scope, *bounds, now, max(limit, 0)),
    )
    return [(key.decode(), value) for key, value in rows]


def put(db: Connection, now: float, put: Put) -> None:
    if put.expect is not Expect.ANYTHING and get(db, now, put.scope, [put.key]) != [put.expect]:
        raise Conflict
    place = (put.scope, put.key.encode())
    if put.value is None:
        db.execute("DELETE FROM records WHERE scope = ? AND key = ?", place)
    else:
        expires = None if put.lifetime is None else now + put.lifetime
        db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (*place, expires, put.value))


def erase(db: Connection, scope: str) -> None:
    db.execute("DELETE FROM records WHERE scope = ?", (scope,))


def counters(db: Connection, now: float, keys: Sequence[str]) -> list[int]:
    return [_counter(db, now, key) or 0 for key in keys]


def _counter(db: Connection, now: float, key: str) -> int | None:
    query = "SELECT value FROM counters WHERE key = ? AND expires > ?"
    row = db.execute(query, (key, now)).fetchone()
    return row[0] if row else None


def charge(db: Connection, now: float, charge: Charge) -> None:
    before = _counter(db, now, charge.key)
    after = max(0, (before or 0) + charge.amount)
    if charge.cap is not None and charge.amount >= 0 and after > charge.cap:
        raise OverCap(charge.key)
    if before is None:
        row = (charge.key, now + charge.lifetime, after)
        db.execute("REPLACE INTO counters VALUES (?, ?, ?)", row)
    else:
        db.execute("UPDATE counters SET value = ? WHERE key = ?", (after, charge.key))


def reserve(db: Connection, now: float, throttles: Sequence[Throttle]) -> Slot:
    query = "SELECT coalesce(max(expires) - ?, 0.0) FROM gates WHERE key = ? AND expires > ?"
    if db.execute(query, (now, _CLOCK, now)).fetchone()[0] > _CLOCK_SECONDS + 1:
        db.execute("DELETE FROM gates")  # the clock has been set back, so they are all stale
    waits = [db.execute(query, (now, throttle.key, now)).fetchone()[0] for throttle in throttles]
    too_long = [
        wait for throttle, wait in zip(throttles, waits, strict=True) if wait > throttle.patience
    ]
    if too_long:
        return Slot(False, max(too_long))
    wait = max(waits, default=0.0)
    rows = [(throttle.key, now + wait + throttle.interval) for throttle in throttles]
    db.executemany("REPLACE INTO gates VALUES (?, ?)", [*rows, (_CLOCK, now + _CLOCK_SECONDS)])
    return Slot(True, wait)


def sweep_step(db: Connection, now: float) -> bool:
    """Says whether there may be more to free."""
    freed = [
        db.execute(
            f"DELETE FROM {table} WHERE {key} IN"
            f" (SELECT {key} FROM {table} WHERE expires <= ? LIMIT ?)",
            (now, SWEEP_STEP),
        ).rowcount
        for table, key in _ROW_KEYS.items()
    ]
    return SWEEP_STEP in freed
