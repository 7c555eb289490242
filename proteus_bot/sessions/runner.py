"""Claims due sessions, processes each in a task of its own, and keeps their leases alive."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping

from proteus_bot.backoff import backoff
from proteus_bot.logs import get_logger
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, LaneObserver
from proteus_bot.sessions.retries import Processing
from proteus_bot.sessions.slots import Slots
from proteus_bot.sessions.suspects import Suspects
from proteus_bot.store import Lease, Post, SessionStore, StoreUnavailable, Writes
from proteus_bot.store.base import QUEUE, lane_of
from proteus_bot.tasks import cancel

log = get_logger(__name__)

_CLAIM_BATCH = 64  # so that replicas share a burst
_SWEEP_SECONDS = 30.0
_REGROUP_SECONDS = 1.5  # outlasts another replica's pause between attempts
_LAST_SENDS_SECONDS = 1.0


class Runner:
    """One process's loop over the store: it takes due sessions, as far as each lane has room."""

    def __init__(
        self,
        store: SessionStore,
        lanes: Mapping[str, Lane],
        lease_seconds: float,
        observer: LaneObserver,
    ) -> None:
        self._store, self._lanes, self._observer = store, lanes, observer
        self._lease_seconds = lease_seconds
        self._room = {name: lane.limit + lane.slots for name, lane in lanes.items()}
        self._slots = {name: Slots(lane.slots, self.wake) for name, lane in lanes.items()}
        self._suspects = Suspects()
        self._claiming = set(lanes)
        self._held: dict[HeldSession, asyncio.Task[None]] = {}
        self._wake = asyncio.Event()
        self._pass = asyncio.Lock()
        self._renew_at = self._sweep_at = self._outage_at = 0.0
        self._outage_began = self._claim_at = 0.0
        self._failures = 0
        self._loop: asyncio.Task[None] | None = None
        store.on_due(self.wake)

    @property
    def is_taking_work(self) -> bool:
        return len(self._claiming) == len(self._lanes)

    def _is_running(self) -> bool:
        return self._loop is not None and not self._loop.done()

    def start(self) -> None:
        self._loop = asyncio.create_task(self._run(), name="runner")

    def wake(self) -> None:
        self._wake.set()

    async def stop(self, grace: float, last_lane: str) -> None:
        """Lets work under way finish for `grace` seconds, and hands back the rest.

        `last_lane` is claimed until the others are done, so that their replies get out. It then
        takes nothing new, or in a busy fleet the stop would always cut some send short.
        """
        deadline = time.monotonic() + grace
        self._claiming &= {last_lane}
        async with self._pass:
            for session in self._held:
                session.is_wanted_back = True
            await cancel(*self._tasks(lambda lane: self._lanes[lane].is_endless))
        await _finish(self._tasks(lambda lane: lane != last_lane), grace)
        last_claims, self._claiming = self._claiming, set()
        seconds = max(deadline - time.monotonic(), min(grace, _LAST_SENDS_SECONDS))
        with contextlib.suppress(TimeoutError, StoreUnavailable):
            async with asyncio.timeout(seconds):
                for _ in range(2):  # a reply may have come to a session while it was held
                    async with self._pass:
                        await self._claim(last_claims)
                    if self._held:
                        await asyncio.wait(self._held.values())
        if self._loop:
            await cancel(self._loop)
        await cancel(*self._held.values())

    def _tasks(self, in_lane: Callable[[str], bool]) -> list[asyncio.Task[None]]:
        return [task for session, task in self._held.items() if in_lane(lane_of(session.id))]

    async def skip_time(self, seconds: float) -> None:
        """Moves the store's clock on, without letting the leases held here run out."""
        async with self._pass:
            with contextlib.suppress(StoreUnavailable):
                await self._sweep()  # standing sessions count their time from when they are made
            self._store.clock.offset += seconds
            self._renew_at = 0.0
        self.wake()

    async def abandon(self) -> None:
        """Drops all work and hands nothing back, as the death of the process would."""
        self._claiming = set()
        async with self._pass:
            for session in self._held:
                session.is_lost = True
            await cancel(*self._held.values())

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            try:
                # Renewal comes first, or after a sleep or an outage we would take over our own.
                async with self._pass:
                    await self._renew()
                    await self._sweep()
                    if (pause := self._claim_at - time.monotonic()) <= 0:
                        pause = await self._claim(self._claiming)
                        self._note_recovery()
                pause = min(pause, self._renew_at - time.time())
            except Exception as error:
                await self._sit_out(error)
                continue
            timer = asyncio.get_running_loop().call_later(max(pause, 0), self.wake)
            await self._wake.wait()
            timer.cancel()

    async def _sit_out(self, error: Exception) -> None:
        if not self._failures:
            expected = isinstance(error, StoreUnavailable)
            log.error("Work waits for the store: %s", error, exc_info=not expected)
            self._outage_began = time.time()
        self._failures += 1
        self._outage_at = time.time()
        self._renew_at = self._sweep_at = 0.0
        await asyncio.sleep(backoff(self._failures, longest=1))
        if time.time() - self._outage_began > self._lease_seconds / 3:
            # Living replicas' leases may have run out too. They get time to renew them.
            self._claim_at = time.monotonic() + _REGROUP_SECONDS

    def _note_recovery(self) -> None:
        if self._failures:
            log.info("The store is back")
            self._failures = 0

    async def _renew(self) -> None:
        now, period = time.time(), self._lease_seconds / 3
        if 0 < self._renew_at - now <= period:
            return
        # Also those being released: a last commit that waits out an outage keeps its lease.
        held = {session.lease.token: session for session in self._held}
        leases = [session.lease for session in held.values()]
        for lease in await self._store.renew(leases, self._lease_seconds) if leases else ():
            self._evict(held.pop(lease.token))
        for session in held.values():
            session.renewed_at = now
        self._renew_at = now + period

    def _evict(self, session: HeldSession) -> None:
        if session in self._held and not (session.is_released or session.is_lost):
            log.warning("Lost the lease on %s, so its work here is cancelled", session.id)
            session.is_lost = True
            self._held[session].cancel()
            self._sweep_at = 0.0

    async def _sweep(self) -> None:
        if time.monotonic() >= self._sweep_at:
            await self._store.sweep()  # first, as a full store takes no writes
            sessions = [one for lane in self._lanes.values() for one in lane.standing]
            if sessions:
                await self._store.write(Writes([Post(s, b"", sender="-", cap=1) for s in sessions]))
            self._sweep_at = time.monotonic() + _SWEEP_SECONDS

    async def _claim(self, lanes: set[str]) -> float:
        """Starts what is due, and says how long until more is."""
        asked_at = time.time()
        claimed = await self._store.claim(self._room_in(lanes), self._lease_seconds)
        taken_over = {lease.session for lease in claimed.leases if lease.taken_over}
        own = [one for one in self._held if one.id in taken_over] if taken_over else []
        for session in own:  # we were frozen past their leases, so nobody has died
            self._evict(session)
            taken_over.discard(session.id)
        for lease in claimed.leases:
            self._begin(lease, claimed.now, asked_at, is_orphan=lease.session in taken_over)
        if claimed.leases:
            await asyncio.sleep(0)  # they take their slots before the free ones are counted again
        return self._lease_seconds if claimed.next_due is None else claimed.next_due - claimed.now

    def _room_in(self, lanes: set[str]) -> dict[str, int]:
        """A lane's queue comes before the lane, so that those who have waited get the slots."""
        room = {}
        for lane, free in self._room.items():
            if free > 0 and lane in lanes:
                if slots := min(self._slots[lane].free, free):
                    room[lane + QUEUE] = min(slots, _CLAIM_BATCH)
                room[lane] = min(free, _CLAIM_BATCH)
        return room

    def _begin(self, lease: Lease, now: float, asked_at: float, *, is_orphan: bool) -> None:
        name = lane_of(lease.session)
        slots, seconds = self._slots[name], self._lease_seconds
        session = HeldSession(self._store, lease, seconds, now, asked_at, self._is_running, slots)

        def end(_: asyncio.Task[None]) -> None:
            del self._held[session]
            slots.give_back(session)
            self._room[name] += 1
            if self._room[name] == 1:
                self.wake()

        self._room[name] -= 1
        after_outage = time.time() - self._outage_at < 2 * self._lease_seconds
        follows_a_death = is_orphan and not after_outage
        processing = Processing(
            self._lanes[name], session, self._observer, self._suspects, follows_a_death
        )
        self._held[session] = asyncio.create_task(processing.run())
        self._held[session].add_done_callback(end)
        if session.items and session.items[0].body:
            self._observer.waited(name, session.now() - session.items[0].at)


async def _finish(tasks: list[asyncio.Task[None]], seconds: float) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=seconds)
        await cancel(*tasks)
