"""Ranks texts by a query, with BM25 over the terms of `terms.py`."""

import math
from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, islice
from typing import NamedTuple

from proteus_bot.documents.terms import fold, grams_of, terms_of, words_of

_QUERY_ENDS = 500  # characters: someone who pastes a long text asks before it or after it
_TERMS_A_SCAN = 64  # each is one more pass over the texts
_SATURATION, _LENGTH_PENALTY = 1.2, 0.75  # BM25's k1 and b
_EXACT_NUMBER = 3  # order 123456 is no more like 123457 than like any other


class Query:
    """What someone looks for, as at most `max_terms` terms."""

    def __init__(self, text: str, max_terms: int) -> None:
        if len(text) > 2 * _QUERY_ENDS:
            text = f"{text[-_QUERY_ENDS:]} {text[:_QUERY_ENDS]}"
        self.words = words_of(text)
        self.terms = terms_of(self.words)[:max_terms]

    def is_in(self, found: set[str]) -> bool:
        """Whether these terms make up much of one of its words, and are not just stray letters."""
        for word in self.words:
            grams = grams_of(word)
            if f"_{word}_" in found or len(found.intersection(grams)) >= min(len(grams) / 2, 4):
                return True
        return False


def weight_of(term: str, holders: int, total: int) -> float:
    """How much a term tells, if `holders` of `total` texts have it."""
    rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
    is_number = term[0] == term[-1] == "_" and any(map(str.isdigit, term))
    return rarity * _EXACT_NUMBER if is_number else rarity


class Match(NamedTuple):
    position: int
    score: float
    """From 0 to 1. About a half for a text that has each term once."""
    terms: set[str]


class Tally:
    """How often each of some texts has each term of a query. It does not keep the texts."""

    def __init__(self, query: Query, texts: Iterable[str]) -> None:
        self._query, self._counts, self._lengths = query, array("I"), array("I")
        for folded in map(fold, texts):
            self._counts.extend(map(folded.count, query.terms))
            self._lengths.append(len(folded))

    def weights(self) -> dict[str, float]:
        """Of each term, going by these texts alone."""
        total = len(self._lengths)
        return {
            term: weight_of(term, total - counts.count(0), total)
            for term, counts in self._columns()
        }

    def ranked(self, weights: Mapping[str, float]) -> Iterator[Match]:
        """The texts that match, best first."""
        positions = range(len(self._lengths))
        usual = sum(self._lengths) / max(1, len(positions))
        damping = [
            _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length / usual)
            for length in self._lengths
        ]
        scores, full_marks = [0.0] * len(positions), sum(weights.values())
        for term, counts in self._columns():
            weight = weights[term] / full_marks
            for at in compress(positions, counts):
                scores[at] += weight * counts[at] / (counts[at] + damping[at])
        best = sorted(compress(positions, scores), key=scores.__getitem__, reverse=True)
        matches = (Match(at, scores[at], self._terms_in(at)) for at in best)
        return (match for match in matches if self._query.is_in(match.terms))

    def _terms_in(self, position: int) -> set[str]:
        terms = self._query.terms
        first = position * len(terms)
        return set(compress(terms, self._counts[first : first + len(terms)]))

    def _columns(self) -> Iterator[tuple[str, "array[int]"]]:
        terms = self._query.terms
        return ((term, self._counts[at :: len(terms)]) for at, term in enumerate(terms))


def best_matches(query: str, texts: Iterable[str], limit: int) -> list[int]:
    """The positions of the texts that match, best first. It reads them once, with no index."""
    tally = Tally(Query(query, _TERMS_A_SCAN), texts)
    return [match.position for match in islice(tally.ranked(tally.weights()), limit)]
