"""A claimed session in a handler's hands.

A handler changes nothing directly. It stages changes, and a commit applies all that is staged in
one atomic step. Tools that run side by side may each commit, so changes that belong together must
be staged with no `await` between them.
"""

import asyncio
import itertools
import time
from collections.abc import Iterable

from proteus_bot.runtime.backoff import backoff
from proteus_bot.store import (
    Charge,
    Commit,
    Conflict,
    Item,
    Lease,
    LeaseLost,
    OverCap,
    Release,
    SessionStore,
    StoreUnavailable,
)


class Hold:
    def __init__(
        self,
        store: SessionStore,
        lease: Lease,
        lease_seconds: float,
        claimed_at: float,
        asked_at: float,
    ) -> None:
        """`claimed_at` is the store's time at the claim, and `asked_at` ours just before it."""
        self.lease = lease
        self.session = lease.session
        self.items = lease.items
        self.staged = Commit()
        self.claimed_at = claimed_at
        self.renewed_at = asked_at
        self.is_released = False
        self._store, self._lease_seconds = store, lease_seconds
        self._skew = claimed_at - store.clock.now()
        self._numbers = itertools.count(1)
        self._in_doubt: tuple[int, Commit] | None = None
        self._lock = asyncio.Lock()

    def now(self) -> float:
        """The store's time, which all replicas share."""
        return self._store.clock.now() + self._skew

    @property
    def is_surely_held(self) -> bool:
        return time.time() - self.renewed_at < self._lease_seconds

    async def confirm(self) -> None:
        """Before an outside effect: raises `LeaseLost` if another replica took over meanwhile."""
        while not self.is_surely_held:
            asked_at = time.time()  # not the answer's time: the process may be frozen meanwhile
            if await self._store.renew([self.lease], self._lease_seconds):
                raise LeaseLost(self.session)
            self.renewed_at = asked_at

    def consume(self, items: Iterable[Item]) -> None:
        self.staged.consume += [item.id for item in items]
        self.forgive()

    def forgive(self) -> None:
        """Clears the session's strikes, if what is staged lands."""
        self.staged.strikes = 0 if self.lease.strikes else None

    def discard(self) -> None:
        """Drops what is staged, except charges: what was spent stays spent."""
        self.staged = Commit(charges=self.staged.charges)

    async def commit(self, release: Release | None = None) -> None:
        """Waits out an outage. Raises `LeaseLost`, or `Conflict` with the staged changes gone."""
        async with self._lock:
            await self._settle_doubt()
            commit, self.staged = self.staged, Commit()
            commit.release = release
            self.is_released = release is not None
            try:
                await self._send(next(self._numbers), commit)
            except Conflict:
                self.staged.charges += commit.charges  # what was spent stays spent
                raise

    async def charge(self, charges: list[Charge]) -> None:
        """Applies capped charges now, after the staged ones. Raises `OverCap`."""
        async with self._lock:
            await self._settle_doubt()
            owed, self.staged.charges = self.staged.charges, []
            try:
                await self._send(next(self._numbers), Commit(charges=owed + charges))
            except OverCap:
                self.staged.charges += owed
                raise

    async def _settle_doubt(self) -> None:
        """A commit whose caller was cancelled may not have landed. Repeating it is safe."""
        if self._in_doubt:
            try:
                await self._send(*self._in_doubt)
            except (OverCap, Conflict):
                return

    async def _send(self, number: int, commit: Commit) -> None:
        self._in_doubt = number, commit
        for failures in itertools.count(1):
            try:
                await self._store.commit(self.lease, number, commit)
                break
            except StoreUnavailable:
                await asyncio.sleep(backoff(failures, longest=1))
            except Exception:
                self._in_doubt = None
                raise
        self._in_doubt = None
        # Kept current, for whoever must clear up after a handler that fails halfway.
        if commit.state is not None:
            self.lease.state = commit.state
        if commit.strikes is not None:
            self.lease.strikes = commit.strikes
        if commit.consume and not commit.release:
            consumed = set(commit.consume)
            self.items = [item for item in self.items if item.id not in consumed]
