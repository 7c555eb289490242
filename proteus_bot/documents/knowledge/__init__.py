"""Search over the operator's own folder of documents."""

from typing import TYPE_CHECKING

from proteus_bot.exports import on_first_use

if TYPE_CHECKING:
    from proteus_bot.documents.knowledge.knowledge import Knowledge
    from proteus_bot.documents.knowledge.passages import Passage
else:
    __getattr__ = on_first_use(__name__, Knowledge="knowledge", Passage="passages")

PASSAGES_A_TURN = 4

__all__ = ["PASSAGES_A_TURN", "Knowledge", "Passage"]
