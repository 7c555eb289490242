"""Writes a history for one host. What an earlier request has written is not written again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proteus_bot.llm import Message, Request
from proteus_bot.providers.beginnings import Beginnings, end_of_settled
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.history import CallIds, tidy
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.reasoning import Stamps


class _Terms(NamedTuple):
    """All but the messages themselves that bears on how they are written."""

    quirks: Quirks
    has_tools: bool
    replay: set[int]


class _Written(NamedTuple):
    data: bytes
    ids: CallIds
    terms: _Terms


@dataclass(frozen=True)
class HistoryWriter:
    """One adapter's. `on_wire` and `unbound` are its wire's."""

    on_wire: Callable[[list[Message], Quirks], list[Json]]
    unbound: Callable[[Any], Any]
    stamps: Stamps
    issuer: str
    media: frozenset[str]
    _written: Beginnings[_Written] = field(default_factory=Beginnings, init=False)

    def write(self, request: Request, quirks: Quirks, replay: set[int]) -> tuple[bytes, list[Json]]:
        """The settled exchanges as `items`, and the rest. `replay` is as `Stamps` gives it."""
        messages, has_tools = request.messages, bool(request.tools)
        start, earlier, ids = 0, b"", CallIds(quirks, self.issuer)

        def written(start: int, end: int) -> list[Json]:
            valid = self.stamps.only(replay, messages[:end], start, self.unbound)
            return self.on_wire(tidy(valid, ids, quirks, self.media, has_tools=has_tools), quirks)

        def terms(end: int) -> _Terms:
            return _Terms(quirks, has_tools, {at for at in replay if at < end})

        if (found := self._written.find(messages)) and found[1].terms == terms(found[0]):
            start, earlier, ids = found[0], found[1].data, found[1].ids.copy()
        if (end := end_of_settled(messages, start)) > start:
            earlier = joined(earlier, items(written(start, end)))
            self._written.keep(messages[:end], _Written(earlier, ids.copy(), terms(end)))
        return earlier, written(end, len(messages))


def items(values: list[Json]) -> bytes:
    """A JSON list without its brackets."""
    return dumps(values)[1:-1]


def joined(*lists: bytes) -> bytes:
    return b",".join(filter(None, lists))
