"""Brings an index up to date with the files of its folder."""

import asyncio
import hashlib
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from proteus_bot.documents import reading
from proteus_bot.documents.knowledge import index, vectors
from proteus_bot.documents.knowledge.database import Database
from proteus_bot.documents.knowledge.folder import Entry
from proteus_bot.documents.knowledge.index import Change, FileState
from proteus_bot.documents.knowledge.passages import passages_of
from proteus_bot.documents.knowledge.progress import Progress
from proteus_bot.documents.reading import CannotRead, Document
from proteus_bot.tasks import cancel

_MAX_FILE_BYTES = 100 << 20
_CHARS_A_WRITE = 300_000
_FILES_A_WRITE = 500


async def update(database: Database, folder: Path, entries: Mapping[str, Entry]) -> dict[str, str]:
    """Gives what is wrong with each file that could not be read whole, now or earlier."""
    known = await database.read(index.files)
    changed = sorted(s for s in entries if s not in known or known[s].stamp != entries[s].stamp)
    gone = list(known.keys() - entries.keys())
    for at in range(0, len(gone), _FILES_A_WRITE):
        batch = gone[at : at + _FILES_A_WRITE]
        await database.write(index.apply, [Change(source, None) for source in batch])
    if changed:
        progress = Progress(f"Indexing the files of {folder}", len(changed))
        files = ((source, entries[source], known.get(source)) for source in changed)
        async with reading.Reader() as reader:
            coming = asyncio.create_task(_read_batch(reader, files, progress))
            try:
                while changes := await coming:  # the next is converted while this is written
                    coming = asyncio.create_task(_read_batch(reader, files, progress))
                    await database.write(index.apply, changes)
            finally:
                await cancel(coming)
    await database.write(index.merge)  # always, as an earlier run may have been stopped here
    if gone or changed:
        await database.write(vectors.drop_unused)
    known = await database.read(index.files)
    return {source: state.problem for source, state in known.items() if state.problem}


async def _read_batch(
    reader: "reading.Reader",
    files: Iterator[tuple[str, Entry, FileState | None]],
    progress: Progress,
) -> list[Change]:
    changes, chars = [], 0
    for file in islice(files, _FILES_A_WRITE):
        change, size = await _read(reader, *file)
        changes.append(change)
        progress.advance(1)
        if (chars := chars + size) > _CHARS_A_WRITE:
            break
    return changes


async def _read(
    reader: "reading.Reader", source: str, entry: Entry, known: FileState | None
) -> tuple[Change, int]:
    """What to do to the index, and how many characters that takes."""
    try:
        data, digest = await asyncio.to_thread(_load, entry.path)
        if known and known.digest == digest:  # a checkout or a copy has only touched it
            return Change(source, known._replace(stamp=entry.stamp), None), 0
        document = await reader.read(data, source)
        if not isinstance(document, Document):
            raise CannotRead("empty", "It is a picture.")
        if not any(map(str.strip, document.pages)):
            scan = "It is a scan, with no text. Run OCR on it."
            raise CannotRead("empty", scan if document.scanned else "It has no text.")
    except CannotRead as error:
        stamp = "" if error.cause == "passing" else entry.stamp
        return Change(source, FileState(stamp, None, f"is skipped. {error}")), 0
    except OSError as error:  # no stamp, as the cause may pass with no change to the file
        return Change(source, FileState("", None, f"is skipped. {error.strerror}.")), 0
    scans = len(document.scanned)
    problem = f"has little or no text on {scans} of its pages. Run OCR on it." if scans else None
    state = FileState(entry.stamp, digest, problem)
    return Change(source, state, passages_of(document, source)), sum(map(len, document.pages))


def _load(path: str) -> tuple[bytes, bytes]:
    if Path(path).stat().st_size > _MAX_FILE_BYTES:
        raise CannotRead("too_large", f"It is over {_MAX_FILE_BYTES >> 20} MB.")
    data = Path(path).read_bytes()
    return data, hashlib.sha256(data).digest()
