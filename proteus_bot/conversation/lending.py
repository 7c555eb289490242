"""The tools that the bot adds to its agent's own: the shelf's, and that of the knowledge."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from proteus_bot.agent import Tool
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat
from proteus_bot.conversation import sources
from proteus_bot.conversation.sources import Sources
from proteus_bot.documents import shelf_tools
from proteus_bot.documents.allowance import Allowance
from proteus_bot.documents.files import Files
from proteus_bot.documents.shelf import Shelves
from proteus_bot.texts import Texts

if TYPE_CHECKING:
    from proteus_bot.documents.knowledge import Knowledge

_REFUSAL_SECONDS = 3600.0  # the refusal may have been for something else, or the model may change
_DOUBT_SECONDS = 30.0  # after a 500, which may have been the end of an outage
_CHARS_FOR_SMALL = 4_000_000


@dataclass
class Lender:
    """One bot's."""

    shelves: Shelves
    files: Files
    knowledge: "Knowledge | None"
    refused_until: float = 0.0
    """The host takes no tools, so till then an agent that has none is lent none."""
    _searching: Allowance = field(
        default_factory=lambda: Allowance(
            shelf_tools.SEARCHED_CHARS + _CHARS_FOR_SMALL, _CHARS_FOR_SMALL
        )
    )

    def loan(
        self, chat: Chat, run: RunState, texts: Texts, has_stubs: Callable[[], bool]
    ) -> "Loan":
        access = shelf_tools.ShelfAccess(self.shelves.of(chat), self.files, self._searching)
        found = Sources(self.knowledge, run, texts) if self.knowledge else None
        return Loan(access, found, has_stubs, time.monotonic() < self.refused_until)

    def note_refusal(self, *, is_sure: bool) -> None:
        self.refused_until = time.monotonic() + (_REFUSAL_SECONDS if is_sure else _DOUBT_SECONDS)


@dataclass(slots=True)
class Loan:
    """One turn's, as a `Lend`.

    An agent with tools always gets the shelf's, since a change of tools spoils the host's cache.
    One with none gets them only once its prompt has a stub, and no tools if they are withheld.
    """

    access: shelf_tools.ShelfAccess
    sources: Sources | None
    has_stubs: Callable[[], bool]
    is_withheld: bool
    stands_alone: bool = False
    """A request has had these tools and no others."""

    def __call__(self, has_own: bool) -> Sequence[Tool]:
        if self.is_withheld and not has_own:
            return ()
        tools = [sources.knowledge_tool().with_deps(self.sources)] if self.sources else []
        if has_own or tools or self.has_stubs():
            tools += [tool.with_deps(self.access) for tool in shelf_tools.shelf_tools()]
        self.stands_alone |= bool(tools) and not has_own
        return tools


def lookups_of(agent: Runnable) -> frozenset[str]:
    """The names of the lent tools that the author has not taken."""
    return (shelf_tools.NAMES | {sources.TOOL}) - {tool.name for tool in agent.tools}
