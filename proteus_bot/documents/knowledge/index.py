"""What the index holds about files, and how it is searched by keywords.

FTS5 only finds candidates: the passages that have the most telling terms. `search.py` ranks them,
as it does any texts.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from sqlite3 import Connection
from typing import NamedTuple

from proteus_bot.documents.knowledge.passages import Passage
from proteus_bot.documents.search import Query, Tally, weight_of
from proteus_bot.documents.terms import grams_of, spaced_terms, words_of

_MAX_TERMS = 400
_CANDIDATES = 20
_MAX_POSTINGS = 2000
_LEAST_WORDS = 3
_REPEATED = "__"  # before a word, it is the term for having that word more than once
_ALL_PAGES = 1 << 30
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
    removed: list[tuple[int, Passage]] = []
    added: list[tuple[int, Passage]] = []
    for source, state, passages in changes:
        stored = db.execute("SELECT digest FROM files WHERE source = ?", [source]).fetchone()
        if not (state and state.digest and stored == (state.digest,)):  # else it has them already
            if passages is None:
                continue  # another process has changed it since
            removed += _remove(db, source)
            added += [(_add(db, passage), passage) for passage in passages]
        if state:
            db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", [source, *state])
        else:
            db.execute("DELETE FROM files WHERE source = ?", [source])
    # Last and in order, since FTS5 may begin a new segment at any other statement or lower id.
    for command, rows in (("delete", sorted(removed, key=lambda row: row[0])), (None, added)):
        db.executemany(
            "INSERT INTO terms (terms, rowid, list) VALUES (?, ?, ?)",
            ((command, row_id, _term_list(passage)) for row_id, passage in rows),
        )


def merge(db: Connection) -> None:
    """Joins the segments that writing has left, as a search looks into each."""
    db.execute("INSERT INTO terms (terms, rank) VALUES ('merge', ?)", [_ALL_PAGES])


def search(db: Connection, text: str, limit: int) -> dict[Passage, float]:
    """The passages that match, best first, with their scores. It may give over `limit`."""
    query = Query(text, _MAX_TERMS)
    [total] = db.execute("SELECT count(*) FROM passages").fetchone()
    holders = _holders(db, query.terms)
    weights = {term: weight_of(term, holders.get(term, 0), total) for term in query.terms}
    candidates = _candidates(db, _telling(query, holders, weights), max(_CANDIDATES, 2 * limit))
    matches = Tally(query, map(_searchable, candidates)).ranked(weights)
    common = {term for term, count in holders.items() if count > _FEW + total * _COMMON_SHARE}
    return {
        candidates[match.position]: match.score
        for match in matches
        # Common words are enough only if they are much of what was asked.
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


def _holders(db: Connection, terms: list[str]) -> dict[str, int]:
    """How many passages have each term that any has."""
    sql = "SELECT term, doc FROM holders WHERE term IN (SELECT value FROM json_each(?))"
    return dict(db.execute(sql, [json.dumps(terms, ensure_ascii=False)]))


def _candidates(db: Connection, weights: dict[str, float], count: int) -> list[Passage]:
    rows = db.execute(
        f"""SELECT {_PASSAGE} FROM passages JOIN (
            SELECT terms.rowid AS id FROM json_each(?) AS term
            CROSS JOIN terms ON terms MATCH '"' || term.key || '"'
            GROUP BY 1 ORDER BY sum(term.value) DESC LIMIT ?
        ) USING (id) ORDER BY source, id""",
        [json.dumps(weights, ensure_ascii=False), count],
    )
    return [Passage(*row) for row in rows]


def _telling(query: Query, holders: dict[str, int], weights: dict[str, float]) -> dict[str, float]:
    """The terms to find candidates by. The common ones would take most time, and change least.

    Each word's rarest term has a budget apart, or one word's many grams would crowd out the rest.
    """
    leaders = {}
    for word in query.words:
        if known := [term for term in (f"_{word}_", *grams_of(word)) if term in holders]:
            leaders[min(known, key=holders.__getitem__)] = word
    others = [term for term in holders if term not in leaders]
    telling = {term: weights[term] for term in _rarest(others, holders, 0)}
    for term in _rarest(leaders, holders, _LEAST_WORDS):
        telling[term] = weights[term]
        telling[_REPEATED + leaders[term]] = weights[term] / 2
    return telling


def _rarest(terms: Iterable[str], holders: dict[str, int], at_least: int) -> Iterator[str]:
    postings = 0
    for count, term in enumerate(sorted(terms, key=holders.__getitem__)):
        postings += holders[term]
        if count >= at_least and postings > _MAX_POSTINGS:
            return
        yield term


def _searchable(passage: Passage) -> str:
    name = str(PurePosixPath(passage.source).with_suffix(""))
    return f"{name if any(map(str.isalpha, name)) else ''}\n{passage.heading}\n{passage.text}"


def _term_list(passage: Passage) -> str:
    words = words_of(_searchable(passage))
    repeated = [_REPEATED + word for word, count in Counter(words).items() if count > 1]
    return " ".join([spaced_terms(words), *repeated])


def _add(db: Connection, passage: Passage) -> int:
    row = digest_of(embeddable(passage)), passage.text, passage.source, passage.page
    sql = f"INSERT INTO passages (digest, {_PASSAGE}) VALUES (?, ?, ?, ?, ?)"
    return db.execute(sql, [*row, passage.heading]).lastrowid or 0


def _remove(db: Connection, source: str) -> list[tuple[int, Passage]]:
    rows = db.execute(f"SELECT id, {_PASSAGE} FROM passages WHERE source = ?", [source]).fetchall()
    db.execute("DELETE FROM passages WHERE source = ?", [source])
    return [(row_id, Passage(*row)) for row_id, *row in rows]
