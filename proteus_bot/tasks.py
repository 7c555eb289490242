"""Running and ending several asyncio tasks as one."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any


async def together(coroutines: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Runs them concurrently, and raises the first failure once all have ended.

    A failure cancels no sibling, whose tool would be cut off with its outcome unknown.
    """
    if len(coroutines) == 1:
        await coroutines[0]
        return
    for end in await asyncio.gather(*coroutines, return_exceptions=True):
        if end is not None:
            raise end


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancels the tasks and waits until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
