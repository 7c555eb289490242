"""Merges what keywords and vectors have found."""

from collections.abc import Mapping

from proteus_bot.documents.knowledge.passages import Passage

_LEAST_LIKENESS = 0.25  # some passage is always the nearest, even to "thanks"


def fuse(
    by_keywords: Mapping[Passage, float], by_meaning: Mapping[Passage, float]
) -> list[Passage]:
    """Adds the scores. Adding ranks would make a stray word count as much as an order number."""
    alike = [passage for passage, score in by_meaning.items() if score >= _LEAST_LIKENESS]
    known = [by_meaning[passage] for passage in by_keywords if passage in by_meaning]
    usual = sum(known) / max(1, len(known))  # for a passage that has no vector yet
    return sorted(
        dict.fromkeys([*by_keywords, *alike]),
        key=lambda passage: -(by_meaning.get(passage, usual) + by_keywords.get(passage, 0)),
    )
