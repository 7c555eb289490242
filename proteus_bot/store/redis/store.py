"""`SessionStore` on Redis: each operation is one script. lua/common.lua lists the keys."""

from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from proteus_bot.store.base import (
    Claimed,
    Clock,
    Commit,
    Conflict,
    Contents,
    Item,
    Lease,
    LeaseLost,
    OverCap,
    Posted,
    Saved,
    Signal,
    Slot,
    StoreUnavailable,
    Throttle,
    Writes,
)
from proteus_bot.store.common import Notifier, key_range, unique_tokens
from proteus_bot.store.redis import arguments, scripts, transfer
from proteus_bot.store.redis.address import Address
from proteus_bot.store.redis.arguments import Argument
from proteus_bot.store.redis.link import Link

_UNANSWERED_CLAIMS = 64  # of an outage. What older ones leased has run out by itself


class RedisStore(Notifier):
    """The `SessionStore` on Redis, which any number of replicas share.

    Bots with different namespaces can use one Redis.
    """

    def __init__(self, url: str, namespace: str, *, clock: Clock | None = None) -> None:
        super().__init__()
        self.clock = clock or Clock()
        self._tokens = unique_tokens()
        self._unanswered: deque[str] = deque(maxlen=_UNANSWERED_CLAIMS)
        self._is_alone = False
        self._link = Link(Address(url), namespace, self.clock, self._hear, self._notify)

    def __repr__(self) -> str:
        return f"<RedisStore {self._link.prefix} in {self._link.place}>"

    async def open(self) -> None:
        await self._link.open()

    async def close(self) -> None:
        await self._link.close()

    async def warnings(self) -> list[str]:
        found = await self._risky_settings()
        if older := await self.older_replicas():
            found.append(
                f"Replicas of an older proteus-bot are connected to Redis ({older}), and this "
                "version takes no work until they have stopped. Upgrade or stop them."
            )
        return found

    async def older_replicas(self) -> int:
        count: int = await self._link.run(scripts.OLDER)
        return count

    async def _risky_settings(self) -> list[str]:
        """The server's settings that could lose data, each with its remedy."""
        try:
            info = await self._link.command("INFO")  # hosts that forbid CONFIG still allow INFO
        except StoreUnavailable:
            await self.counters()  # raises again if this is an outage and not a refusal
            return ["Redis hides its settings. Check that AOF is on and eviction is noeviction."]
        settings = dict(line.split(":", 1) for line in info.decode().splitlines() if ":" in line)
        found = []
        if settings.get("aof_enabled") == "0":
            found.append(
                "Redis has AOF off, so a restart loses recent messages and approvals. "
                "Set `appendonly yes`."
            )
        if (policy := settings.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(
                f"Redis evicts keys when it is full ({policy}), which can drop conversations. "
                "Set `maxmemory-policy noeviction`."
            )
        return found

    async def write(self, writes: Writes) -> list[Posted]:
        reply = await self._write(writes, arguments.of_writes(writes))
        return [Posted(code) for code in reply[2:]]

    async def is_spent(self, dedupe: str) -> bool:
        return bool(await self._link.run(scripts.SPENT, dedupe))

    async def commit(self, lease: Lease, number: int, commit: Commit) -> None:
        reply = await self._write(commit, arguments.of_commit(lease, number, commit))
        if reply[0] == b"lost":
            raise LeaseLost(lease.session)

    async def _write(self, writes: Writes, parts: list[Argument]) -> list[Any]:
        # The claim that this causes goes out behind the write, in one round trip. Among replicas
        # the writer would then win every claim, and do all the work.
        if is_announced := self._is_alone and bool(writes.posts):
            self._notify()

        def announce(reply: list[Any]) -> None:
            if reply[0] == b"ok":
                self._is_alone = reply[1] == 1 if reply[1] else self._is_alone
                self._notify(reply[1] and not is_announced, writes.signals)

        link = self._link
        reply: list[Any] = await link.run(scripts.WRITE, link.channel, *parts, then=announce)
        if reply[0] == b"conflict":
            raise Conflict
        if reply[0] == b"over":
            raise OverCap(reply[1].decode())
        return reply

    def _hear(self, message: bytes) -> None:
        """Another process's news: empty when work is due, else `topic's size:topic` and a body."""
        if not message:
            self._notify()
            return
        size, _, rest = message.partition(b":")
        self._notify(False, [Signal(rest[: int(size)].decode(), rest[int(size) :])])

    async def claim(self, room: Mapping[str, int], lease_seconds: float) -> Claimed:
        lanes = [part for lane, limit in room.items() if limit > 0 for part in (lane, limit)]
        stem, unanswered = next(self._tokens), "".join(self._unanswered)
        try:
            now, next_due, rows = await self._link.run(
                scripts.CLAIM, stem, lease_seconds, unanswered, *lanes
            )
        except StoreUnavailable:
            self._unanswered.append(f"<{stem}>")
            raise
        self._unanswered.clear()
        return Claimed([_lease(row) for row in rows], float(now), next_due and float(next_due))

    async def renew(self, leases: Sequence[Lease], lease_seconds: float) -> list[Lease]:
        leases = list(leases)
        holders = [part for lease in leases for part in (lease.session, lease.token)]
        return [leases[i] for i in await self._link.run(scripts.RENEW, lease_seconds, *holders)]

    async def peek(self, session: str) -> Contents:
        state, history, labels, bodies = await self._link.run(scripts.PEEK, session)
        return Contents(state or b"", history, _items(labels, bodies))

    async def sessions(self, prefix: str) -> list[str]:
        low, high = key_range(prefix, None, reverse=False)
        ids = await self._link.run(scripts.SESSIONS, b"[" + low, b"(" + high)
        return [session.decode() for session in ids]

    async def get(self, scope: str, *keys: str) -> list[bytes | None]:
        values: list[bytes | None] = await self._link.run(scripts.GET, scope, *keys)
        return values

    async def scan(
        self,
        scope: str,
        *,
        prefix: str = "",
        after: str | None = None,
        limit: int = 100,
        reverse: bool = False,
    ) -> list[tuple[str, bytes]]:
        low, high = key_range(prefix, after, reverse)
        low, high = b"[" + low, b"(" + high
        span = ("ZREVRANGEBYLEX", high, low) if reverse else ("ZRANGEBYLEX", low, high)
        rows = await self._link.run(scripts.SCAN, scope, *span, limit)
        return [(key.decode(), value) for key, value in rows]

    async def counters(self, *keys: str) -> list[int]:
        values: list[int] = await self._link.run(scripts.COUNTERS, *keys)
        return values

    async def reserve(self, *throttles: Throttle) -> Slot:
        parts: list[Argument] = []
        for throttle in throttles:
            parts += (throttle.key, throttle.interval, throttle.patience)
        granted, wait = await self._link.run(scripts.RESERVE, *parts)
        return Slot(bool(granted), float(wait))

    async def sweep(self) -> None:
        while await self._link.run(scripts.SWEEP):
            pass

    def export_all(self) -> AsyncIterator[Saved]:
        return transfer.export_all(self._link)

    async def import_all(self, entries: Iterable[Saved]) -> None:
        await self.sweep()
        await transfer.import_all(self._link, entries)
        self._notify()


def _items(labels: list[bytes], bodies: list[bytes]) -> list[Item]:
    items = []
    for label, body in zip(labels, bodies, strict=True):
        item, at, sender = label.split(b" ", 2)
        items.append(Item(int(item), float(at), body, sender.decode()))
    return items


def _lease(row: list[Any]) -> Lease:
    session, token, state, strikes, old_token, history, labels, bodies = row
    items, strikes, taken_over = _items(labels, bodies), int(strikes or 0), old_token is not None
    return Lease(
        session.decode(), token.decode(), state or b"", history, items, strikes, taken_over
    )
