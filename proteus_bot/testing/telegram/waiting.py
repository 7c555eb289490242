"""Waiting for a condition, woken by the changes that can make it true."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Signal:
    """Costs nothing while nobody waits, so that each chat can have its own."""

    __slots__ = ("_event",)

    def __init__(self) -> None:
        self._event: asyncio.Event | None = None

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    async def until(self, condition: Callable[[], T | None]) -> T:
        """Return the condition's first true value."""
        while not (value := condition()):
            self._event = self._event or asyncio.Event()
            await self._event.wait()
        return value
