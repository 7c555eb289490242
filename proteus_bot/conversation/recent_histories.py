"""The histories that this process has decoded lately, so that a turn decodes only what is new."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from proteus_bot.agent.history import Turn

_MOST_BYTES = 4 << 20
"""As stored. In memory, with what a provider keeps for them, they take 6 to 8 times that."""
_LEAST_TURNS = 3
_SECONDS = 600


class _Decoded(NamedTuple):
    stored: list[bytes]
    turns: list[Turn]
    size: int


class RecentHistories:
    """The store stays the only truth: a turn is reused only where its bytes are there still."""

    def __init__(self) -> None:
        self._known: TTLCache[str, _Decoded] = TTLCache(
            _MOST_BYTES, _SECONDS, getsizeof=lambda decoded: decoded.size
        )

    def decoded(
        self, session: str, history: Sequence[bytes], decode: Callable[[bytes], Turn]
    ) -> list[Turn]:
        stored, known = list(history), self._take(session)
        turns = known.turns if known and stored[: len(known.stored)] == known.stored else []
        turns = [*turns, *map(decode, stored[len(turns) :])]
        if len(stored) >= _LEAST_TURNS and (size := sum(map(len, stored))) <= _MOST_BYTES:
            self._known[session] = _Decoded(stored, turns, size)
        return list(turns)

    def drop(self, session: str) -> None:
        self._take(session)

    def _take(self, session: str) -> _Decoded | None:
        self._known.expire()  # `pop` leaves in place what is past its time
        return self._known.pop(session, None)
