"""Operations on sessions. Each runs inside a transaction, so raising undoes it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from proteus_bot.store.base import (
    CAPPED_ITEMS,
    CLAIM_ITEMS,
    CROWDED_ITEMS,
    CROWDED_SHARE,
    DEDUPE_SECONDS,
    QUEUE,
    URGENT_SECONDS,
    Claimed,
    Commit,
    Contents,
    Item,
    Lease,
    LeaseLost,
    OverCap,
    Post,
    Posted,
    Release,
    Signal,
    Writes,
    lane_of,
)
from proteus_bot.store.common import key_range
from proteus_bot.store.sqlite import records


@dataclass(slots=True)
class WriteResult:
    """What a write or a commit did, and what to announce once its transaction has ended."""

    posted: list[Posted]
    signals: Sequence[Signal] = ()
    sooner: bool = False
    """Some lane's earliest time came forward."""


def write(db: Connection, now: float, writes: Writes) -> WriteResult:
    for scope in writes.erase_scopes:
        records.erase(db, scope)
    for put in writes.puts:
        records.put(db, now, put)
    for room in writes.conditions:
        query = "SELECT total(length(body)) FROM items WHERE session = ?"
        [size] = db.execute(query, (room.session,)).fetchone()
        if size >= room.size or _is_full(db, room.session, room.sender, room.cap):
            raise OverCap(room.session)
    for charge in writes.charges:
        records.charge(db, now, charge)
    result = WriteResult([], writes.signals)
    for post in writes.posts:
        posted = _admit(db, now, post)
        if posted is Posted.STORED:
            result.sooner |= _append(db, now, post)
        result.posted.append(posted)
    return result


def is_spent(db: Connection, now: float, dedupe: str) -> bool:
    query = "SELECT 1 FROM dedupe WHERE key = ? AND expires > ?"
    return db.execute(query, (dedupe, now)).fetchone() is not None


def _admit(db: Connection, now: float, post: Post) -> Posted:
    if post.dedupe is not None:
        spent = db.execute(
            "INSERT INTO dedupe VALUES (?, ?)"
            " ON CONFLICT (key) DO UPDATE SET expires = excluded.expires WHERE expires <= ?",
            (post.dedupe, now + DEDUPE_SECONDS, now),
        )
        if not spent.rowcount:
            return Posted.DUPLICATE
    if post.cap is not None and _is_full(db, post.session, post.sender, post.cap):
        return Posted.FULL
    return Posted.STORED


def _is_full(db: Connection, session: str, sender: str, cap: int) -> bool:
    total, own = db.execute(
        "SELECT count(*), total(sender = ?)"
        " FROM (SELECT sender FROM items WHERE session = ? LIMIT ?)",
        (sender, session, CAPPED_ITEMS),
    ).fetchone()
    share = math.ceil(cap / CROWDED_SHARE) if total >= CROWDED_ITEMS else cap
    return bool(total >= CAPPED_ITEMS or own >= share)


def _append(db: Connection, now: float, post: Post) -> bool:
    session, lane = post.session, lane_of(post.session)
    db.execute(
        "INSERT INTO items (session, sender, at, body) VALUES (?, ?, ?, ?)",
        (session, post.sender, now, post.body),
    )
    held = db.execute("UPDATE sessions SET arrived = 1 WHERE id = ? AND token NOT NULL", (session,))
    if held.rowcount:
        return False
    due = now - URGENT_SECONDS if post.is_urgent else now
    sooner = _leads(db, lane, due)
    db.execute(
        "INSERT INTO sessions (id, lane, due) VALUES (?, ?, ?) ON CONFLICT (id)"
        " DO UPDATE SET due = excluded.due WHERE due IS NULL OR due > excluded.due",
        (session, lane, due),
    )
    return sooner


def _index_of(lane: str) -> str:
    return "queued" if lane.endswith(QUEUE) else "sessions"


def _earliest(db: Connection, lane: str) -> float | None:
    query = f"SELECT min(due) FROM {_index_of(lane)} WHERE lane = ? AND due IS NOT NULL"
    earliest: float | None = db.execute(query, (lane,)).fetchone()[0]
    return earliest


def _leads(db: Connection, lane: str, due: float) -> bool:
    earliest = _earliest(db, lane)
    return earliest is None or due < earliest


def claim(
    db: Connection, now: float, room: Mapping[str, int], seconds: float, tokens: Iterator[str]
) -> Claimed:
    leases, next_dues = [], []
    for lane, limit in room.items():
        if limit <= 0:
            continue
        earliest = _earliest(db, lane)
        if earliest is not None and earliest <= now:
            due = db.execute(
                f"SELECT id FROM {_index_of(lane)}"
                " WHERE lane = ? AND due <= ? ORDER BY due LIMIT ?",
                (lane, now, limit),
            ).fetchall()
            leases += [_lease(db, now + seconds, next(tokens), *row) for row in due]
            earliest = _earliest(db, lane)
        if earliest is not None:
            next_dues.append(earliest)
    return Claimed(leases, now, min(next_dues, default=None))


def _lease(db: Connection, until: float, token: str, session: str) -> Lease:
    query = "SELECT strikes, token NOT NULL FROM sessions WHERE id = ?"
    strikes, held = db.execute(query, (session,)).fetchone()
    db.execute("DELETE FROM queued WHERE id = ?", (session,))
    db.execute(
        "UPDATE sessions SET due = ?, token = ?, number = NULL, arrived = 0 WHERE id = ?",
        (until, token, session),
    )
    state, history = read_state(db, session), read_history(db, session)
    return Lease(session, token, state, history, _read_items(db, session), strikes, bool(held))


def peek(db: Connection, now: float, session: str) -> Contents:
    return Contents(read_state(db, session), read_history(db, session), _read_items(db, session))


def ids_from(db: Connection, now: float, prefix: str) -> list[str]:
    query = "SELECT id FROM sessions WHERE id >= ? AND id < CAST(? AS TEXT) ORDER BY id"
    _, high = key_range(prefix, None, reverse=False)
    return [session for (session,) in db.execute(query, (prefix, high))]


def _read_items(db: Connection, session: str) -> list[Item]:
    rows = db.execute(
        "SELECT id, at, body, sender FROM items WHERE session = ? ORDER BY id LIMIT ?",
        (session, CLAIM_ITEMS),
    )
    return [Item(*row) for row in rows]


def read_state(db: Connection, session: str) -> bytes:
    row = db.execute("SELECT body FROM states WHERE session = ?", (session,)).fetchone()
    return row[0] if row else b""


def read_history(db: Connection, session: str) -> list[bytes]:
    rows = db.execute("SELECT body FROM history WHERE session = ? ORDER BY id", (session,))
    return [body for (body,) in rows]


def write_state(db: Connection, session: str, state: bytes) -> None:
    if state:
        db.execute(
            "INSERT INTO states VALUES (?, ?)"
            " ON CONFLICT (session) DO UPDATE SET body = excluded.body",
            (session, state),
        )
    else:
        db.execute("DELETE FROM states WHERE session = ?", (session,))


def append_history(db: Connection, session: str, bodies: list[bytes]) -> None:
    rows = [(session, body) for body in bodies]
    db.executemany("INSERT INTO history (session, body) VALUES (?, ?)", rows)


def renew(db: Connection, now: float, leases: Sequence[Lease], seconds: float) -> list[Lease]:
    extend = "UPDATE sessions SET due = ? WHERE id = ? AND token = ?"
    return [
        lease
        for lease in leases
        if not db.execute(extend, (now + seconds, lease.session, lease.token)).rowcount
    ]


def expire_leases(db: Connection, now: float) -> None:
    db.execute("UPDATE sessions SET due = ? WHERE token NOT NULL AND due > ?", (now, now))


def commit(db: Connection, now: float, lease: Lease, number: int, commit: Commit) -> WriteResult:
    session = lease.session
    if not _spend_number(db, lease, number):
        return WriteResult([])
    if commit.consume:
        rows = [(item, session) for item in commit.consume]
        db.executemany("DELETE FROM items WHERE id = ? AND session = ?", rows)
    result = write(db, now, commit)
    if commit.state is not None:
        write_state(db, session, commit.state)
    if commit.replace_history is not None:
        db.execute("DELETE FROM history WHERE session = ?", (session,))
        append_history(db, session, commit.replace_history)
    if commit.append_history:
        append_history(db, session, commit.append_history)
    if commit.strikes is not None:
        db.execute("UPDATE sessions SET strikes = ? WHERE id = ?", (commit.strikes, session))
    if commit.release is not None:
        result.sooner |= _release(db, now, session, commit.release)
    return result


def _spend_number(db: Connection, lease: Lease, number: int) -> bool:
    """False for a repeat."""
    holder = (lease.session, lease.token)
    spent = db.execute(
        "UPDATE sessions SET number = ? WHERE id = ? AND token = ?"
        " AND (number IS NULL OR number < ?)",
        (number, *holder, number),
    )
    if spent.rowcount:
        return True
    if db.execute("SELECT 1 FROM sessions WHERE id = ? AND token = ?", holder).fetchone():
        return False
    raise LeaseLost(lease.session)


def _release(db: Connection, now: float, session: str, release: Release) -> bool:
    arrived, has_items, has_more = db.execute(
        "SELECT arrived, EXISTS (SELECT 1 FROM items WHERE session = s.id),"
        " EXISTS (SELECT 1 FROM states WHERE session = s.id)"
        " OR EXISTS (SELECT 1 FROM history WHERE session = s.id)"
        " FROM sessions s WHERE id = ?",
        (session,),
    ).fetchone()
    due = now if arrived or (has_items and not release.waiting) else release.wake_at
    if due is None and not has_items and not has_more:
        db.execute("DELETE FROM sessions WHERE id = ?", (session,))
        return False
    sooner = due is not None and _leads(db, lane_of(session), due)
    db.execute("UPDATE sessions SET due = ?, token = NULL WHERE id = ?", (due, session))
    if release.queued_at is not None and release.wake_at is not None:
        queue = lane_of(session) + QUEUE
        sooner |= _leads(db, queue, release.queued_at)
        db.execute("INSERT INTO queued VALUES (?, ?, ?)", (session, queue, release.queued_at))
    return sooner
