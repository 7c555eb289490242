"""Bounds the bytes of files that one process works on at once."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

_M_MMAP_THRESHOLD = -3


class Allowance:
    """Whatever fits goes first. Amounts over `spare` leave that much to the small ones, so a
    photo does not queue behind large documents."""

    def __init__(self, size: int, spare: int) -> None:
        self._size, self._free, self._spare = size, size, spare
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, amount: int) -> AsyncIterator[None]:
        leaves = self._spare if amount > self._spare else 0
        if leaves:
            _give_back_blocks_over(self._spare)
        amount = min(amount, self._size - leaves)
        while amount + leaves > self._free:
            await self._freed.wait()
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
            self._freed.set()
            self._freed = asyncio.Event()


@cache
def _give_back_blocks_over(size: int) -> None:
    """Left to itself, glibc learns to keep freed blocks of up to 32 MB, and the gaps between them
    then take as much again as the files do."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_MMAP_THRESHOLD, size)
