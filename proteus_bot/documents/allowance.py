"""Bounds the bytes of files that one process works on at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Allowance:
    """Whatever fits goes first, so a photo does not queue behind large documents."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, amount: int) -> AsyncIterator[None]:
        amount = min(amount, self._size)
        while amount > self._free:
            await self._freed.wait()
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
            self._freed.set()
            self._freed = asyncio.Event()
