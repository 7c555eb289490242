"""A bot as a whole process: the event loop, logs and signals."""

import asyncio
import contextlib
import gc
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from proteus_bot.logs import get_logger

log = get_logger(__name__)

T = TypeVar("T")

_ALLOCATIONS_PER_COLLECTION = 20_000


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import resource

    import uvloop

    # Each turn under way holds a socket, and laptops allow as few as 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        most = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
    return uvloop.run(main)


async def until_signalled(
    start: Callable[[], Awaitable[None]], stop: Callable[[], Awaitable[None]]
) -> None:
    """The first SIGTERM or Ctrl-C stops cleanly. A second ends the process, which loses nothing."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def on_signal(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(task.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    try:
        await start()
        # What start-up built lives for good, and a turn's garbage is freed by its counts.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        task.uncancel()
        log.info("Stopping")
    finally:
        await stop()
