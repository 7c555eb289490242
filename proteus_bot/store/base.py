"""The store's contract. It knows sessions, records and counters, and nothing of chats or models.

A session is a durable mailbox with a state and a history. All scheduling is one number per
session, the time at which it may next be claimed:

    an item arrives   -> now, unless the session is held
    it is claimed     -> when the lease runs out
    it is released    -> now, at the time its holder asks for, or never

So the ready queue, the timers and the takeover of a dead holder's work are one sorted index.
A released session can also stand in its lane's queue, from which it may be claimed before its time.
Times are seconds since the epoch on the store's clock. Every operation is atomic.
"""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, Protocol

from proteus_bot.errors import ConfigError, Interruption

FORMAT_VERSION = 2
"""The version of all that this release stores, the values of higher layers included."""
READABLE_VERSIONS = range(1, FORMAT_VERSION + 1)
"""Older data is not rewritten: the layer that owns a value reads its older forms."""
DEDUPE_SECONDS = 25 * 3600  # Telegram redelivers for a day
CLAIM_ITEMS = 3000
"""A claim returns at most this many items, the oldest first."""
CAPPED_ITEMS = 2900
"""Capped posts stop here, so that uncapped ones (a verdict, say) are always within a claim."""
CROWDED_ITEMS, CROWDED_SHARE = 1000, 10
"""From here each cap is a tenth, rounded up, so that a flood leaves room for other senders."""
URGENT_SECONDS = 365 * 24 * 3600
QUEUE = "+"
"""After a lane's name in a claim, it stands for that lane's queue."""


class StoreError(ConfigError):
    """The store cannot be used as it is set up. The message names the cause and the remedy."""


class StoreUnavailable(StoreError, Interruption):
    """An outage. The operation may or may not have been applied."""


class LeaseLost(Interruption):
    """Another holder has the session. Nothing was applied."""


class Conflict(Exception):
    """A record was not what a `Put` expected. Nothing was applied."""


class OverCap(Exception):
    """A `Charge` would have passed its cap, or a `RoomIn` found none. Nothing was applied."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key


class Clock:
    """The wall clock, which tests can move. A store adds `offset` to its own time."""

    offset = 0.0

    def now(self) -> float:
        return time.time() + self.offset


@dataclass(slots=True)
class Post:
    """An item for a session. A session's id is `lane:rest`, and claims are limited by lane."""

    session: str
    body: bytes
    dedupe: str | None = None
    """A later post with the same key, to any session, is dropped for `DEDUPE_SECONDS`."""
    sender: str = ""
    cap: int | None = None
    """Refuse the post when the mailbox already holds this many items from `sender`."""
    is_urgent: bool = False
    """Unless it is held, its session has been due for `URGENT_SECONDS`, so it passes a backlog."""


@dataclass(slots=True)
class RoomIn:
    """A condition of a write: that mailbox would take a post with this `sender` and `cap`, and its
    bodies come to fewer bytes than `size`."""

    session: str
    sender: str
    cap: int
    size: int


class Posted(Enum):
    """What became of a post."""

    STORED = 0
    DUPLICATE = 1
    FULL = 2
    """Refused by its cap. Its dedupe key is still spent, so a redelivery is a duplicate."""


class Expect(Enum):
    """The expectation of a `Put` that checks nothing. None is taken: it means no record."""

    ANYTHING = 0


@dataclass(slots=True)
class Put:
    """A change to one record: its new value, or its deletion when `value` is None."""

    scope: str
    key: str
    value: bytes | None
    lifetime: float | None = None
    expect: bytes | Expect | None = Expect.ANYTHING
    """Compare-and-set: the value that the record must have now, or None for no record."""


@dataclass(slots=True)
class Charge:
    """An addition to a counter, which starts at 0 and lives `lifetime` from its first charge."""

    key: str
    amount: int
    lifetime: float
    cap: int | None = None


@dataclass(slots=True)
class Signal:
    """A lossy message to every process that listens now, the sender's included."""

    topic: str
    body: bytes


@dataclass(slots=True)
class Writes:
    """Applied together or not at all: erasures first, and each list in its order."""

    posts: list[Post] = field(default_factory=list)
    puts: list[Put] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    signals: list[Signal] = field(default_factory=list)
    erase_scopes: list[str] = field(default_factory=list)
    conditions: list[RoomIn] = field(default_factory=list)

    @staticmethod
    def of(*changes: "Change") -> "Writes":
        writes = Writes()
        writes.add(*changes)
        return writes

    def add(self, *changes: "Change") -> None:
        for change in changes:
            match change:
                case Post():
                    self.posts.append(change)
                case Put():
                    self.puts.append(change)
                case Charge():
                    self.charges.append(change)
                case Signal():
                    self.signals.append(change)
                case RoomIn():
                    self.conditions.append(change)
                case Writes():
                    self.add(*change.posts, *change.puts, *change.charges, *change.signals)
                    self.erase_scopes += change.erase_scopes
                    self.conditions += change.conditions


Change = Post | Put | Charge | Signal | RoomIn | Writes


@dataclass(slots=True)
class Release:
    """The end of a lease, and when the session is next due.

    It is due at once if an item came during the hold, or if items remain and it is not `waiting`;
    else at `wake_at`. With nothing left to keep, it is deleted.
    """

    wake_at: float | None = None
    waiting: bool = False
    queued_at: float | None = None
    """Its place in the queue, until it is next claimed. That can be lost, so give `wake_at` too."""


@dataclass(slots=True)
class Commit(Writes):
    """`Writes`, with changes to the held session. None leaves a part as it is."""

    consume: list[int] = field(default_factory=list)
    state: bytes | None = None
    replace_history: list[bytes] | None = None
    append_history: list[bytes] = field(default_factory=list)
    strikes: int | None = None
    release: Release | None = None


@dataclass(slots=True)
class Item:
    """A post as it lies in a mailbox, until a commit consumes it. Ids rise with arrival."""

    id: int
    at: float
    body: bytes
    sender: str = ""


@dataclass(slots=True)
class Lease:
    """The right to change one session for a while, with what the session held when it was claimed.

    Expiry only permits a takeover. Until one happens, the token still commits and renews.
    """

    session: str
    token: str
    state: bytes
    history: list[bytes]
    items: list[Item]
    strikes: int
    taken_over: bool
    """The holder before this one never released the session."""


@dataclass(slots=True)
class Contents:
    """What a session holds, as last committed. All is empty if there is no such session."""

    state: bytes
    history: list[bytes]
    items: list[Item]


@dataclass(slots=True)
class Claimed:
    """The answer to a claim: the leases, the store's time, and when to claim again."""

    leases: list[Lease]
    now: float
    next_due: float | None
    """The earliest time, past or future, at which a lane that was asked for has more.

    A lane with no room counts as not asked for.
    """


@dataclass(frozen=True, slots=True)
class Throttle:
    """A rate limit that all replicas share: one caller passes every `interval`.

    The caller waits for it at most `patience`.
    """

    key: str
    interval: float
    patience: float


@dataclass(frozen=True, slots=True)
class Slot:
    """The answer to `reserve`: whether a moment was booked, and the seconds until it."""

    granted: bool
    wait: float


@dataclass(slots=True)
class SavedSession:
    id: str
    due: float | None
    held: bool
    """It was saved in mid-hold, so it is due and its next claim is a takeover."""
    strikes: int
    state: bytes
    history: list[bytes]
    items: list[Item]
    kind: Literal["session"] = "session"


@dataclass(slots=True)
class SavedRecord:
    scope: str
    key: str
    value: bytes
    lifetime: float | None
    kind: Literal["record"] = "record"


@dataclass(slots=True)
class SavedCounter:
    key: str
    value: int
    lifetime: float
    kind: Literal["counter"] = "counter"


@dataclass(slots=True)
class SavedDedupe:
    key: str
    lifetime: float
    kind: Literal["dedupe"] = "dedupe"


@dataclass(slots=True)
class SavedSequence:
    """Item ids rise across the whole store and are never used twice, even after a move."""

    last_item_id: int
    kind: Literal["sequence"] = "sequence"


Saved = SavedSession | SavedRecord | SavedCounter | SavedDedupe | SavedSequence
"""A durable piece of a store, in a form that every back end shares. Lifetimes are what remains."""


def lane_of(session: str) -> str:
    return session.partition(":")[0]


class SessionStore(Protocol):
    """A bot's durable storage: sessions, records, counters and throttles.

    Every back end keeps this contract, and each operation is atomic.
    """

    clock: Clock

    async def open(self) -> None:
        """Connects, and checks the format version. Raises `StoreError`."""

    async def close(self) -> None: ...

    async def warnings(self) -> list[str]:
        """What in the back end's own set-up could lose data or holds work back, with remedies."""

    async def older_replicas(self) -> int:
        """How many processes of an older format are connected, and so do all the work."""

    async def write(self, writes: Writes) -> list[Posted]:
        """Applies `writes` with no lease, and says what became of each post."""

    async def is_spent(self, dedupe: str) -> bool:
        """Whether a post with this key would be a duplicate."""

    async def claim(self, room: Mapping[str, int], lease_seconds: float) -> Claimed:
        """Leases due sessions, the longest due first, up to `room[lane]` in each lane or queue.

        While a replica of an older format version is connected it leases nothing, and `next_due`
        says when to ask again. `write` is not held back, so that replica may meet what it wrote.
        """

    async def renew(self, leases: Sequence[Lease], lease_seconds: float) -> list[Lease]:
        """Extends the leases, and returns those that are no longer held."""

    async def commit(self, lease: Lease, number: int, commit: Commit) -> None:
        """Raises `LeaseLost`, `Conflict` or `OverCap`.

        `number` rises with each commit of a lease. A repeat after a lost reply is never applied
        twice: it succeeds, or raises `LeaseLost` if the first one released the session.
        """

    async def peek(self, session: str) -> Contents:
        """What a claim would bring. It changes nothing, and the session may be held."""

    async def sessions(self, prefix: str) -> list[str]:
        """The ids that begin so, in the order of their bytes. All come at once."""

    async def get(self, scope: str, *keys: str) -> list[bytes | None]: ...

    async def scan(
        self,
        scope: str,
        *,
        prefix: str = "",
        after: str | None = None,
        limit: int = 100,
        reverse: bool = False,
    ) -> list[tuple[str, bytes]]:
        """Live records in the order of their keys' bytes, from just past `after`."""

    async def counters(self, *keys: str) -> list[int]: ...

    async def reserve(self, *throttles: Throttle) -> Slot:
        """Books the first moment at which all the throttles are open, and says how far off it is.

        If a throttle would keep the caller past its patience, nothing is booked, and `wait` is the
        longest wait among such throttles.
        """

    async def sweep(self) -> None:
        """Frees what has outlived its lifetime. Reads never show it, swept or not."""

    def export_all(self) -> AsyncIterator[Saved]:
        """Streams everything durable. Leases, queues and throttles are left out."""

    async def import_all(self, entries: Iterable[Saved]) -> None:
        """Fills an empty store, and leaves it at `FORMAT_VERSION`.

        Raises `StoreError` if it holds data, or if an older replica is connected.
        `entries` is read off the event loop, so it may block.
        """

    def on_due(self, callback: Callable[[], None]) -> None:
        """Calls back, on a best effort, when a write from any process brings a session's time
        forward, a release included. For a write of its own with posts it may call back sooner, and
        in vain, if a claim made at once will see that write."""

    def on_signal(self, callback: Callable[[Signal], None]) -> None: ...
