"""Merges what keywords and vectors have found, and leaves out what neither is sure of."""

from collections.abc import Mapping

from proteus_bot.documents.knowledge.passages import Passage

_LEAST_BY_MEANING = 0.2
_KEYWORD_WEIGHT = 1.0


def fuse(
    by_keywords: Mapping[Passage, float], by_meaning: Mapping[Passage, float]
) -> list[Passage]:
    """Scores are added, where ranks would make a stray word count as much as an order number."""
    found = list(by_keywords)
    found += [passage for passage, score in by_meaning.items() if score >= _LEAST_BY_MEANING]
    known = [by_meaning[passage] for passage in by_keywords if passage in by_meaning]
    usual = sum(known) / max(1, len(known))  # for a passage that has no vector yet
    return sorted(
        dict.fromkeys(found),
        key=lambda p: -(by_meaning.get(p, usual) + _KEYWORD_WEIGHT * by_keywords.get(p, 0)),
    )
