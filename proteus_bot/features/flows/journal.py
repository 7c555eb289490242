"""A flow's journal: what it has begun, and how each ended. It is its session's history."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession

MAX_ENTRIES, MAX_BYTES = 10_000, 16 << 20

Kind = Literal["step", "data", "ask", "form", "sleep", "send"]


class Unfit(Exception):
    """The function no longer does what the journal says that it did."""


@dataclass(slots=True)
class Entry:
    kind: Kind
    mark: str = ""
    """A checksum of what must be the same in each replay."""
    name: str = ""
    """For people and the model."""
    until: float = 0.0
    options: str = ""
    """A checksum of a question's choices."""
    ending: "Ending | None" = None


@dataclass(frozen=True, slots=True)
class Ending:
    """Of the entry of that number."""

    number: int
    outcome: Literal["value", "option", "error", "unknown", "again"]
    value: str = ""
    shown: str = ""
    """An answer as the person gave it."""
    last: int = 0
    """For a form: the number of its last question."""
    changes: str = ""
    """For a step: what approvers have changed in its arguments."""


_LINE: Codec[Entry | Ending] = Codec(Entry | Ending, sparse=True)


def mark_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def entries_in(history: Sequence[bytes]) -> list[Entry]:
    entries: list[Entry] = []
    for line in map(_LINE.decode, history):
        if isinstance(line, Entry):
            entries.append(line)
        else:
            entries[line.number].ending = None if line.outcome == "again" else line
    return entries


def answers_in(entries: Sequence[Entry]) -> list[tuple[str, str]]:
    """Each question that has an answer, with that as the person gave it."""
    return [(one.name, one.ending.shown) for one in entries if one.ending and one.ending.shown]


class Journal:
    """Changes are staged. `position` is how far this claim's replay has come."""

    def __init__(self, session: HeldSession) -> None:
        self._session, self.position = session, 0
        self.entries = entries_in(session.history)
        self._size = sum(map(len, session.history))

    @property
    def open(self) -> Entry | None:
        """What the flow waits for, or was cut off in."""
        last = self.entries[-1] if self.entries else None
        return last if last and last.kind != "send" and last.ending is None else None

    @property
    def is_replaying(self) -> bool:
        return self.position < len(self.entries)

    def replay(self, kind: Kind, mark: str) -> Entry | None:
        """What it did here before, or None if it has not come this far. Raises `Unfit`."""
        self._pass_sends()
        if not self.is_replaying:
            return None
        entry = self.entries[self.position]
        if (entry.kind, entry.mark) != (kind, mark):
            raise Unfit(f"Where it had the {entry.kind} {entry.name!r}, it now has another {kind}.")
        self.position = max(self.position, entry.ending.last if entry.ending else 0) + 1
        return entry

    def has_sent(self) -> bool:
        """A deploy may add or remove a message. One that belongs to the past is then left out."""
        was_here = self.is_replaying
        if was_here and self.entries[self.position].kind == "send":
            self.position += 1
        return was_here

    def check_end(self) -> None:
        self._pass_sends()
        if self.is_replaying:
            raise Unfit(f"It ends before its entry {self.position}.")

    def begin(self, entry: Entry) -> Entry:
        if len(self.entries) >= MAX_ENTRIES or self._size >= MAX_BYTES:
            raise RuntimeError(
                f"A flow's journal has up to {MAX_ENTRIES:,} entries and {MAX_BYTES >> 20} MB. "
                "Do more in each step."
            )
        self._append(entry)
        self.entries.append(entry)
        self.position += 1
        return entry

    def end(
        self,
        outcome: Literal["value", "option", "error", "unknown"],
        value: str = "",
        shown: str = "",
        changes: str = "",
    ) -> Ending:
        """The entry that the replay is at."""
        ending = self.entries[self.position - 1].ending = Ending(
            self.position - 1, outcome, value, shown, changes=changes
        )
        self._append(ending)
        return ending

    def reopen(self) -> None:
        """The last entry, to be tried again."""
        self.entries[-1].ending = None
        self._append(Ending(len(self.entries) - 1, "again"))

    def end_form(self, number: int, value: str) -> Ending:
        """Its questions are not replayed again, since their validators may go by the clock."""
        ending = self.entries[number].ending = Ending(
            number, "value", value, last=self.position - 1
        )
        self._append(ending)
        return ending

    def _pass_sends(self) -> None:
        while self.is_replaying and self.entries[self.position].kind == "send":
            self.position += 1

    def _append(self, line: Entry | Ending) -> None:
        self._session.append_history(written := _LINE.encode(line))
        self._size += len(written)
