"""A claimed session in its processor's hands."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from proteus_bot.backoff import backoff
from proteus_bot.sessions.slots import Slots
from proteus_bot.store import (
    Change,
    Charge,
    Commit,
    Conflict,
    Item,
    Lease,
    LeaseLost,
    OverCap,
    Put,
    Release,
    SessionStore,
    StoreUnavailable,
    Writes,
)


class HeldSession:
    """A session under this process's lease: what it holds, and the changes staged for it.

    A processor changes nothing directly. It stages changes, and `commit` applies them all in one
    atomic step. Whatever runs beside the processor, such as a preview or `ctx.send`, uses `write`,
    which leaves the staged changes alone.
    """

    def __init__(
        self,
        store: SessionStore,
        lease: Lease,
        lease_seconds: float,
        claimed_at: float,
        asked_at: float,
        is_running: Callable[[], bool],
        slots: Slots,
    ) -> None:
        """`claimed_at` is the store's time at the claim, and `asked_at` ours just before it."""
        self.lease = lease
        self.id = lease.session
        self.items = lease.items
        self.claimed_at = claimed_at
        self.renewed_at = asked_at
        self.is_lost = False
        """Another holder has it, so there is nothing to hand back."""
        self.is_released = False
        """This holder is done with it, or has begun the commit that lets it go."""
        self.is_wanted_back = False
        """The process is stopping, so long work should let go at its next commit."""
        self.is_postponed = False
        """Its work has not been tried, so its release says nothing of whether that would fail."""
        self._store, self._lease_seconds = store, lease_seconds
        self._is_running, self._slots = is_running, slots
        self._staged = Commit()
        self._clearing_up: list[Put] = []
        self._appended: list[bytes] = []  # joined when read, or each commit would copy the history
        self._skew = claimed_at - store.clock.now()
        self._numbers = itertools.count(1)
        self._in_doubt: tuple[int, Commit] | None = None
        self._lock = asyncio.Lock()

    @property
    def state(self) -> bytes:
        """As last committed, like `items`."""
        return self.lease.state

    @property
    def history(self) -> Sequence[bytes]:
        """As it will be once the staged changes are committed."""
        staged = self._staged
        if self._appended:
            self.lease.history, self._appended = [*self.lease.history, *self._appended], []
        kept = self.lease.history if staged.replace_history is None else staged.replace_history
        return [*kept, *staged.append_history] if staged.append_history else kept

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
                raise LeaseLost(self.id)
            self.renewed_at = asked_at

    def take_slot(self) -> bool:
        """Before slow work. If there is none, a release with `queued_at` waits for one."""
        return self._slots.take(self)

    def has_slot_at_hand(self) -> bool:
        return self._slots.free > 0

    def stage(self, *changes: Change) -> None:
        self._staged.add(*changes)

    def clear_up_later(self, put: Put) -> None:
        """It outlasts a discard, and lands alone before the next commit, unless it conflicts."""
        self._clearing_up.append(put)

    def stage_state(self, state: bytes) -> None:
        self._staged.state = state

    def stage_strikes(self, strikes: int) -> None:
        self._staged.strikes = None if strikes == self.lease.strikes else strikes

    def append_history(self, entry: bytes) -> None:
        self._staged.append_history.append(entry)

    def replace_history(self, entries: list[bytes]) -> None:
        self._staged.replace_history, self._staged.append_history = entries, []

    def consume(self, items: Iterable[Item]) -> None:
        """Stages their removal from the mailbox. That is progress, so it clears the strikes."""
        self._staged.consume += [item.id for item in items]
        self.stage_strikes(0)

    @property
    def is_consuming(self) -> bool:
        return bool(self._staged.consume)

    def remaining(self) -> set[int]:
        """The ids of the items that will be left once the staged changes are committed."""
        return {item.id for item in self.items}.difference(self._staged.consume)

    def discard(self) -> None:
        """Drops what is staged, except charges: what was spent stays spent."""
        self._staged = Commit(charges=self._staged.charges)

    async def commit(self, release: Release | None = None) -> None:
        """Waits out an outage. Raises `LeaseLost`, or `Conflict` with the staged changes gone."""
        async with self._lock:
            await self._settle_doubt()
            while self._clearing_up:
                with suppress(Conflict):
                    await self._send(next(self._numbers), Commit(puts=[self._clearing_up.pop()]))
            commit, self._staged = self._staged, Commit()
            commit.release = release
            self.is_released = release is not None
            try:
                await self._send(next(self._numbers), commit)
            except Conflict:
                self.stage(*commit.charges)
                raise

    async def write(self, *changes: Change) -> None:
        """Applies these alone, now: under the lease while it is held, and without one after."""
        async with self._lock:
            if not self.is_released:
                await self._settle_doubt()
                commit = Commit()
                commit.add(*changes)
                await self._send(next(self._numbers), commit)
                return
        await self._write_without_lease(Writes.of(*changes))

    async def _write_without_lease(self, writes: Writes) -> None:
        """Waits out an outage too, for as long as the bot runs."""
        for post in writes.posts:  # so that a repeat after a lost reply posts nothing twice
            post.dedupe = post.dedupe or secrets.token_hex(16)
        for failures in itertools.count(1):
            try:
                await self._store.write(writes)
                return
            except StoreUnavailable:
                if not self._is_running():
                    raise
                await asyncio.sleep(backoff(failures, longest=1))

    async def charge(self, charges: list[Charge]) -> None:
        """Applies capped charges now, after the staged ones. Raises `OverCap`."""
        async with self._lock:
            await self._settle_doubt()
            owed, self._staged.charges = self._staged.charges, []
            try:
                await self._send(next(self._numbers), Commit(charges=owed + charges))
            except OverCap:
                self.stage(*owed)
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
        if not commit.release:
            self._take_in(commit)

    def _take_in(self, commit: Commit) -> None:
        """Keeps our copy current, for whoever must clear up after a failure halfway."""
        lease = self.lease
        if commit.state is not None:
            lease.state = commit.state
        if commit.strikes is not None:
            lease.strikes = commit.strikes
        if commit.replace_history is not None:
            lease.history, self._appended = commit.replace_history, []
        self._appended += commit.append_history
        if consumed := set(commit.consume):
            self.items = [item for item in self.items if item.id not in consumed]
