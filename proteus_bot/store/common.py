"""What the back ends have in common."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import TypeVar

from proteus_bot.logs import get_logger
from proteus_bot.store.base import READABLE_VERSIONS, Signal, StoreError

T = TypeVar("T")

log = get_logger(__name__)

SWEEP_STEP = 500
"""A sweep frees about this much of each kind, then lets other operations through."""
NOBODY = "-"
"""The token of a session that was imported in mid-hold. No lease has it."""


class Notifier:
    """A store's callbacks. One that raises disturbs neither the others nor the store."""

    def __init__(self) -> None:
        self._due_callbacks: list[Callable[[], None]] = []
        self._signal_callbacks: list[Callable[[Signal], None]] = []

    def on_due(self, callback: Callable[[], None]) -> None:
        self._due_callbacks.append(callback)

    def on_signal(self, callback: Callable[[Signal], None]) -> None:
        self._signal_callbacks.append(callback)

    def _notify(self, due: bool = True, signals: Iterable[Signal] = ()) -> None:
        for signal in signals:
            for on_signal in self._signal_callbacks:
                _call_safely(on_signal, signal)
        if due:
            for on_due in self._due_callbacks:
                _call_safely(on_due)


def _call_safely(callback: Callable[..., None], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:
        log.exception("A store callback failed")


def unique_tokens() -> Iterator[str]:
    """Tokens that no other process, and no earlier run, has made."""
    stem = secrets.token_hex(8)
    return (f"{stem}.{number}" for number in count())


def key_range(prefix: str, after: str | None, reverse: bool) -> tuple[bytes, bytes]:
    """The bounds of a scan: the lower one is included, the upper one is not."""
    low = prefix.encode()
    high = low + b"\xff"  # never a byte of UTF-8
    if after is None:
        return low, high
    if reverse:
        return low, min(high, after.encode())
    return max(low, after.encode() + b"\0"), high


def take(source: Iterator[T], size: int = 64) -> list[T]:
    return list(islice(source, size))


def wrong_format(place: str, version: object) -> StoreError:
    return StoreError(
        f"{place} has format version {version}, and this proteus-bot reads "
        f"{READABLE_VERSIONS[0]} to {READABLE_VERSIONS[-1]}. Upgrade proteus-bot."
    )


def not_empty(place: str) -> StoreError:
    return StoreError(f"{place} already holds this bot's data. Import into an empty store.")
