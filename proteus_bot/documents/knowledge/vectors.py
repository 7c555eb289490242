"""The vectors in an index, and the passages that are nearest to one.

Python is too slow to multiply every vector by the query's. So the signs of each are kept as the
bits of one integer, whose distance takes one XOR, and only the nearest by that are multiplied.
"""

import heapq
import math
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from sqlite3 import Connection

from proteus_bot.documents.knowledge import index
from proteus_bot.documents.knowledge.passages import Passage

Vector = Sequence[float]

# Models differ in how alike they find any two texts. A passage's likeness to this shows how much.
SMALL_TALK = "Hello! How are you? Fine, thanks."
_SMALL_TALK_DIGEST = index.digest_of(SMALL_TALK)
_SHORTLIST = 48
_SPARE_SECONDS = 3600  # a deploy or an editor may take a file away before it puts it back
# By a float's first byte. Zero is not positive, or vectors with no negatives would all look alike.
_SIGN_OF_BYTE = b"0" + b"1" * 127 + b"0" * 128


def unit(vector: Vector) -> Vector:
    length = math.hypot(*vector) or 1
    return tuple(number / length for number in vector)


def store(db: Connection, model: str, vectors: Mapping[str, Vector]) -> None:
    for text, vector in vectors.items():
        packed = _pack(unit(vector))
        row = index.digest_of(text), model, _signs(packed).to_bytes(len(vector) // 8 + 1), packed
        db.execute("REPLACE INTO vectors VALUES (?, ?, NULL, ?, ?)", row)


def drop_unused(db: Connection) -> None:
    """Notes which vectors no passage has, and drops those that none has had for a while."""
    now, is_used = time.time(), "digest IN (SELECT digest FROM passages)"
    db.execute(f"UPDATE vectors SET unused_since = NULL WHERE unused_since AND {is_used}")
    db.execute(
        "UPDATE vectors SET unused_since = ? "
        f"WHERE unused_since IS NULL AND digest != ? AND NOT {is_used}",
        [now, _SMALL_TALK_DIGEST],
    )
    db.execute("DELETE FROM vectors WHERE unused_since < ?", [now - _SPARE_SECONDS])


def drop_other_sizes(db: Connection, model: str, dimensions: int) -> None:
    db.execute(
        "DELETE FROM vectors WHERE model = ? AND length(vector) != 4 * ?", [model, dimensions]
    )


def signs(db: Connection, model: str) -> dict[bytes, int | None]:
    """For each passage's digest. None if it has no vector yet."""
    rows = db.execute(
        "SELECT passages.digest, signs FROM passages "
        "LEFT JOIN vectors ON vectors.digest = passages.digest AND model = ?",
        [model],
    )
    return {digest: bits and int.from_bytes(bits) for digest, bits in rows}


def unembedded(db: Connection, model: str, digests: Iterable[bytes]) -> list[str]:
    """The texts of those that still have no vector."""
    missing = [digest for digest in digests if not _load(db, model, digest)]
    return [index.embeddable(p) for d in missing for p in index.with_digest(db, d)[:1]]


def small_talk(db: Connection, model: str) -> Vector | None:
    return _load(db, model, _SMALL_TALK_DIGEST)


def likeness(
    db: Connection,
    model: str,
    signs: Mapping[bytes, int],
    query: Vector,
    others: Iterable[Passage],
    limit: int,
) -> dict[Passage, float]:
    """Of the nearest passages, and of `others`: 1 is the same, and 0 no nearer than small talk."""
    query = unit(query)
    if (idle := small_talk(db, model)) is None or len(idle) != len(query):
        return {}
    own = _signs(_pack(query))
    distances = [(own ^ bits).bit_count() for bits in signs.values()]
    shortlist = heapq.nsmallest(max(_SHORTLIST, 2 * limit), zip(distances, signs, strict=True))
    digests = {digest for _, digest in shortlist}
    digests |= {index.digest_of(index.embeddable(passage)) for passage in others}
    found = {d: vector for d in sorted(digests) if (vector := _load(db, model, d))}
    sample = list(found.values())[:8]
    floor = min(sum(_dot(idle, vector) for vector in sample) / max(1, len(sample)), 0.99)
    scores = {digest: (_dot(query, v) - floor) / (1 - floor) for digest, v in found.items()}
    return {p: score for digest, score in scores.items() for p in index.with_digest(db, digest)}


def _load(db: Connection, model: str, digest: bytes) -> Vector | None:
    found = db.execute("SELECT vector FROM vectors WHERE digest = ? AND model = ?", [digest, model])
    row = found.fetchone()
    return struct.unpack(f">{len(row[0]) // 4}f", row[0]) if row else None


def _pack(vector: Vector) -> bytes:
    return struct.pack(f">{len(vector)}f", *vector)


def _signs(packed: bytes) -> int:
    return int(packed[::4].translate(_SIGN_OF_BYTE), 2)


def _dot(first: Vector, second: Vector) -> float:
    return 1 - math.dist(first, second) ** 2 / 2  # so for unit vectors, and five times as fast
