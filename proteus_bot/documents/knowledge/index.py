"""What the index holds about files, and how it is searched by keywords.

FTS5 only finds candidates: the passages that have the most telling terms. `search.py` ranks them,
as it does any texts.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import PurePosixPath
from sqlite3 import Connection
from typing import NamedTuple

from proteus_bot.documents.knowledge.passages import Passage
from proteus_bot.documents.search import Query, Tally, weight_of
from proteus_bot.documents.terms import terms_of, words_of

_MAX_TERMS = 400
_CANDIDATES = 20
_MAX_POSTINGS = 3000
_FEW, _COMMON_SHARE = 10, 0.1
_GOOD_SCORE = 0.15
_PASSAGE = "text, source, page, heading"


class FileState(NamedTuple):
    stamp: str
    digest: bytes | None = None
    problem: str | None = None


class Change(NamedTuple):
    source: str
    state: FileState | None
    """None for a file that is gone."""
    passages: Iterable[Passage] | None = ()
    """None keeps those that it has."""


def files(db: Connection) -> dict[str, FileState]:
    return {source: FileState(*state) for source, *state in db.execute("SELECT * FROM files")}


def apply(db: Connection, changes: list[Change]) -> None:
    for source, state, passages in changes:
        stored = db.execute("SELECT digest FROM files WHERE source = ?", [source]).fetchone()
        if passages is None and not (state and stored == (state.digest,)):
            continue  # another process has changed it since
        if passages is not None:
            _remove(db, source)
            for passage in passages:
                _add(db, passage)
        if state:
            db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", [source, *state])
        else:
            db.execute("DELETE FROM files WHERE source = ?", [source])


def search(db: Connection, text: str, limit: int) -> dict[Passage, float]:
    """The passages that match, best first, with scores from 0 to 1. It may give over `limit`."""
    query = Query(text, _MAX_TERMS)
    [total] = db.execute("SELECT count(*) FROM passages").fetchone()
    holders = dict(
        db.execute(
            "SELECT term, doc FROM holders WHERE term IN (SELECT value FROM json_each(?))",
            [json.dumps(query.terms, ensure_ascii=False)],
        )
    )
    weights = {term: weight_of(term, holders.get(term, 0), total) for term in query.terms}
    rarest = {term: weights[term] for term in _rarest(holders)}
    rows = db.execute(
        f"""SELECT {_PASSAGE} FROM passages JOIN (
            SELECT terms.rowid AS id FROM json_each(?) AS term
            CROSS JOIN terms ON terms MATCH '"' || term.key || '"'
            GROUP BY 1 ORDER BY sum(term.value) DESC LIMIT ?
        ) USING (id) ORDER BY source, id""",
        [json.dumps(rarest, ensure_ascii=False), max(_CANDIDATES, 2 * limit)],
    )
    candidates = [Passage(*row) for row in rows]
    common = {term for term, count in holders.items() if count > _FEW + total * _COMMON_SHARE}
    return {
        candidates[match.position]: match.score
        for match in Tally(query, map(_searchable, candidates)).ranked(weights)
        # Common words are enough only if they are most of what was asked.
        if match.score >= _GOOD_SCORE or query.is_in(match.terms - common)
    }


def with_digest(db: Connection, digest: bytes) -> list[Passage]:
    rows = db.execute(f"SELECT {_PASSAGE} FROM passages WHERE digest = ?", [digest])
    return [Passage(*row) for row in rows]


def embeddable(passage: Passage) -> str:
    """Without the file's name, so that renaming a file costs nothing."""
    above = passage.heading.rpartition(" > ")[0] if passage.text[0] == "#" else passage.heading
    return f"{above}\n{passage.text}".lstrip()


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _rarest(holders: dict[str, int]) -> Iterable[str]:
    """The common terms would take most of the time, and change least."""
    postings = 0
    for term in sorted(holders, key=holders.__getitem__):
        if postings and postings + holders[term] > _MAX_POSTINGS:
            return
        postings += holders[term]
        yield term


def _searchable(passage: Passage) -> str:
    name = str(PurePosixPath(passage.source).with_suffix(""))
    return f"{name if any(map(str.isalpha, name)) else ''}\n{passage.heading}\n{passage.text}"


def _term_list(passage: Passage) -> str:
    return " ".join(terms_of(words_of(_searchable(passage))))


def _add(db: Connection, passage: Passage) -> None:
    digest = digest_of(embeddable(passage))
    added = db.execute(
        f"INSERT INTO passages (digest, {_PASSAGE}) VALUES (?, ?, ?, ?, ?)",
        [digest, passage.text, passage.source, passage.page, passage.heading],
    )
    db.execute(
        "INSERT INTO terms (rowid, list) VALUES (?, ?)", [added.lastrowid, _term_list(passage)]
    )


def _remove(db: Connection, source: str) -> None:
    rows = db.execute(f"SELECT id, {_PASSAGE} FROM passages WHERE source = ?", [source])
    db.executemany(
        "INSERT INTO terms (terms, rowid, list) VALUES ('delete', ?, ?)",
        ((row_id, _term_list(Passage(*row))) for row_id, *row in rows),
    )
    db.execute("DELETE FROM passages WHERE source = ?", [source])
