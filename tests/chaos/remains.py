"""What the store holds when a run is over."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from proteus_bot.store.base import SavedRecord, SavedSession
from tests.chaos.files import marks_in_file
from tests.chaos.script import MARK


@dataclass
class Remains:
    marks: set[str] = field(default_factory=set)
    """All that its sessions and records hold, in words and in files."""
    shelved: set[str] = field(default_factory=set)
    """Those of the files on a shelf."""


def remains_in(entries):
    remains = Remains()
    for entry in entries:
        for value in map(_unpacked, _values_of(entry)):
            files = marks_in_file(value)
            words = value.decode(errors="replace").replace("\\n", "\n")  # as JSON spells it
            remains.marks.update(MARK.findall(words), files)
            if isinstance(entry, SavedRecord) and entry.key.startswith("shelf/"):
                remains.shelved.update(files)
    return remains


def _values_of(entry):
    match entry:
        case SavedSession():
            return [entry.state, *entry.history, *(item.body for item in entry.items)]
        case SavedRecord():
            return [entry.value]
    return []


def _unpacked(value):
    with suppress(zlib.error):
        return zlib.decompress(value)
    return value
