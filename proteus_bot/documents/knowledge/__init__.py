"""Search over the operator's own folder of documents."""

from proteus_bot.documents.knowledge.knowledge import Knowledge
from proteus_bot.documents.knowledge.passages import Passage

PASSAGES_A_TURN = 4

__all__ = ["PASSAGES_A_TURN", "Knowledge", "Passage"]
