"""Lays writes and commits out as the flat arguments of write.lua. An empty string is None."""

import math

from proteus_bot.store.base import Commit, Expect, Lease, Put, Writes

Argument = str | bytes | int | float


def of_writes(writes: Writes) -> list[Argument]:
    out: list[Argument] = []
    if writes.erase_scopes:
        out += ("erase", len(writes.erase_scopes), *writes.erase_scopes)
    if writes.puts:
        out += ("puts", 7 * len(writes.puts))
        for put in writes.puts:
            out += _of_put(put)
    if writes.charges:
        out += ("charges", 4 * len(writes.charges))
        for charge in writes.charges:
            out += (charge.key, charge.amount, number(charge.lifetime), number(charge.cap))
    if writes.posts:
        out += ("posts", 6 * len(writes.posts))
        for post in writes.posts:
            dedupe = "" if post.dedupe is None else f"={post.dedupe}"  # an empty key is a key
            out += (post.session, post.body, dedupe, post.sender, number(post.cap))
            out.append(int(post.is_urgent))
    if writes.conditions:
        out += ("conditions", 4 * len(writes.conditions))
        for room in writes.conditions:
            out += (room.session, room.sender, room.cap, room.size)
    if writes.signals:
        out += ("signals", 2 * len(writes.signals))
        for signal in writes.signals:
            out += (signal.topic, signal.body)
    return out


def _of_put(put: Put) -> tuple[Argument, ...]:
    change = ("delete", b"") if put.value is None else ("set", put.value)
    if put.expect is Expect.ANYTHING:
        check = ("any", b"")
    else:
        check = ("absent", b"") if put.expect is None else ("equal", put.expect)
    return (put.scope, put.key, *change, number(put.lifetime), *check)


def of_commit(lease: Lease, commit_number: int, commit: Commit) -> list[Argument]:
    out = of_writes(commit)
    out += ("lease", 3, lease.session, lease.token, commit_number)
    if commit.consume:
        out += ("consume", len(commit.consume), *commit.consume)
    history = commit.append_history
    if commit.replace_history is not None:
        out += ("clear", 0)
        history = commit.replace_history + history
    if history:
        out += ("history", len(history), *history)
    fields: list[Argument] = []
    if commit.state is not None:
        fields += ("state", commit.state)
    if commit.strikes is not None:
        fields += ("strikes", commit.strikes)
    if fields:
        out += ("fields", len(fields), *fields)
    if (end := commit.release) is not None:
        out += ("release", 3, number(end.wake_at), int(end.waiting), number(end.queued_at))
    return out


def number(value: float | None) -> Argument:
    if value is None:
        return ""
    if math.isnan(value):  # Redis would refuse it in mid-script, after other changes
        raise ValueError("A time, a lifetime or a cap is not a number.")
    return value
