"""What one turn retrieves from the operator's knowledge, and so may cite."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from proteus_bot.agent import Context, Tool
from proteus_bot.agent.state import RunState
from proteus_bot.conversation.citations import label_of, with_numbers
from proteus_bot.documents.excerpts import excerpts, quoted
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.headers import escape_headers
from proteus_bot.texts import Texts

if TYPE_CHECKING:
    from proteus_bot.documents.knowledge import Knowledge, Passage

TOOL = "search_knowledge"
_FIRST_LABEL, _LABELS = 100_000, 900_000
_ABOUT = (
    "from the knowledge base, found by a search for this message. They may be beside the point. "
    "After a claim that rests on one, write its label in its brackets. Labels from earlier turns "
    "are void, and a list of sources is added for you"
)


@dataclass(frozen=True, slots=True)
class Sources:
    """They are in the run's notes, by label, and so outlast an approval or a restart."""

    knowledge: "Knowledge"
    run: RunState
    texts: Texts

    async def for_message(self, words: str, room: float, is_above: Callable[[str], bool]) -> str:
        """What to add to the message. A passage that the history has is only named."""
        shown = []
        for passage in await self.find(words):
            label = self._label_for(passage)
            if (size := text_tokens(text := _written(label, passage))) <= room:
                room -= size
                self._note(label, passage)
                shown.append(f"[{label}] As above." if is_above(text) else text)
        return excerpts(_ABOUT, "\n\n".join(shown)) if shown else ""

    async def for_tool(self, query: str) -> str:
        shown = []
        for passage in await self.find(query):
            self._note(label := self._label_for(passage), passage)
            shown.append(_written(label, passage))
        return "\n\n".join(shown) or "Nothing matches. Try other words."

    async def find(self, query: str) -> "list[Passage]":
        from proteus_bot.documents.knowledge import PASSAGES_A_TURN  # most bots never load it

        return await self.knowledge.search(query, PASSAGES_A_TURN) if query.strip() else []

    def numbered(self, text: str) -> str:
        return with_numbers(text, self.run.notes)[0]

    def cited(self, text: str) -> str:
        """With its list of sources."""
        numbered, sources = with_numbers(text, self.run.notes)
        if text and not numbered.strip():
            return self.texts.model_slipped
        text = numbered
        lines = [f"[{number}] {source}" for number, source in enumerate(sources, 1)]
        return "\n".join([text.rstrip(), "", self.texts.sources, *lines]) if lines else text

    def _label_for(self, passage: "Passage") -> str:
        """From its content, so that an earlier turn's label does not name another passage now."""
        number, source = zlib.crc32(repr(passage).encode(errors="replace")), self._named(passage)
        while (
            self.run.notes.get(label := label_of(_FIRST_LABEL + number % _LABELS), source) != source
        ):
            number += 1
        return label

    def _note(self, label: str, passage: "Passage") -> None:
        self.run.notes[label] = self._named(passage)

    def _named(self, passage: "Passage") -> str:
        """As code, or a name could be Markdown, and Telegram would take `faq.md` for a link."""
        name = " ".join(passage.source.split())
        fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
        file = f"`{name}`" if fence == "`" else f"{fence} {name} {fence}"
        return self.texts.source_page.format(file=file, page=passage.page) if passage.page else file


def _written(label: str, passage: "Passage") -> str:
    page = f", page {passage.page}" if passage.page else ""
    under = f", under {quoted(passage.heading)}" if passage.heading else ""
    return f"[{label}] From {quoted(passage.source)}{page}{under}:\n{escape_headers(passage.text)}"


async def search_knowledge(ctx: Context[Sources], query: str) -> str:
    """Search the knowledge base, in its own language. Cite a passage by its label in brackets."""
    return await ctx.deps.for_tool(query)


@cache
def knowledge_tool() -> Tool:
    return Tool.of(search_knowledge, effects=["reads"], idempotent=True)
