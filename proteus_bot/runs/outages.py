"""Passing failures: which they are, and when parked work may try again.

One record says that the model's host is down, for all replicas. While it stands, parked runs look
at it on timers of their own, and only one at a time is let through as a probe. The first probe to
succeed removes it, and the random timers spread the rest out.
"""

import random
from collections.abc import Hashable, Set
from dataclasses import dataclass, field, replace

from proteus_bot.llm import LLMError, StreamError
from proteus_bot.llm.errors import is_passing, may_be_refusal
from proteus_bot.runs.waiting import ForRecovery, Outage, Waiting
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import Records
from proteus_bot.store import SessionStore, Throttle

HOST_SECONDS = 3600.0
AUTHOR_SECONDS = 300.0
_DOWN = "host-down"
_PROBE = Throttle("host-probe", interval=5.0, patience=0)
_LONE_TRIES = 2  # some hosts refuse one request with a 500, every time
_BILLED_TRIES = 3  # a stream that breaks off has been paid for, and may break off every time


class AuthorsCodeFailed(Exception):
    """The author's `instructions` or profile raised, as when its database is away."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


def next_try(since: float, now: float) -> float:
    """The longer a failure has lasted, the less often it is looked at."""
    return now + min(max((now - since) / 3, 3), 30) * random.uniform(0.5, 1)


@dataclass
class Outages:
    """Decides whether a run waits for a failure to pass, and for how long."""

    store: SessionStore
    _answered_at: dict[Hashable, float] = field(default_factory=dict, init=False)

    @property
    def _records(self) -> Records:
        return Records(self.store, "health")

    def wait_after(
        self,
        session: HeldSession,
        waiting: Waiting,
        error: LLMError | AuthorsCodeFailed,
        hosts: Set[Hashable],
        tier: str,
    ) -> ForRecovery | None:
        """None if the failure is final, or has lasted too long. It is of one of `hosts`."""
        answered_at = min((self._answered_at.get(host, 0.0) for host in hosts), default=0.0)
        now, is_hosts = session.now(), isinstance(error, LLMError)
        if isinstance(error, LLMError) and not is_passing(error):
            return None
        outage = waiting.outage = _after(
            waiting.outage or Outage(now, failed_at=now), error, now, answered_at
        )
        last_try = outage.since + HOST_SECONDS
        if outage.authors_since is not None:
            last_try = outage.authors_since + AUTHOR_SECONDS
        if now >= last_try or outage.billed > _BILLED_TRIES or outage.alone > _LONE_TRIES:
            return None
        not_before = now
        if isinstance(error, LLMError):
            not_before = min(now + (error.retry_after or 0), last_try)
            session.stage(self._records.put(_DOWN + tier, repr(not_before).encode(), HOST_SECONDS))
        return ForRecovery(
            max(next_try(outage.since, now), not_before + random.random()), is_hosts, tier=tier
        )

    async def wait_again(
        self, session: HeldSession, waiting: Waiting, ended: ForRecovery
    ) -> ForRecovery | None:
        """None if the run is to try now: as the host is back, as a probe, or for the last time."""
        now = session.now()
        if not (ended.is_hosts and waiting.outage) or now >= waiting.outage.since + HOST_SECONDS:
            return None
        if (not_before := await self._records.get(_DOWN + ended.tier)) is None:
            return None
        if (
            float(not_before) <= now
            and (await self.store.reserve(replace(_PROBE, key=_PROBE.key + ended.tier))).granted
        ):
            return None
        return ForRecovery(next_try(waiting.outage.since, now), is_hosts=True, tier=ended.tier)

    def note_recovery(
        self, session: HeldSession, waiting: Waiting, hosts: Set[Hashable], tier: str
    ) -> None:
        self._answered_at |= dict.fromkeys(hosts, session.now())
        if waiting.outage:
            waiting.outage = None
            session.stage(self._records.put(_DOWN + tier, None))


def _after(outage: Outage, error: Exception, now: float, answered_at: float) -> Outage:
    may_be_own = may_be_refusal(error)
    return Outage(
        outage.since,
        billed=outage.billed + isinstance(error, StreamError),
        alone=outage.alone + (may_be_own and answered_at > outage.failed_at),
        may_be_own=may_be_own,
        failed_at=now,
        authors_since=None if isinstance(error, LLMError) else outage.authors_since or now,
    )
