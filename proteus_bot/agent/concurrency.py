"""Running users' functions, sync or async, and several coroutines as one."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_caller: contextvars.ContextVar[asyncio.Future[Any] | None] = contextvars.ContextVar("caller")


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Awaits an async function, and runs a sync one in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await _in_thread(lambda: function(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    # Not a pool: a thread cannot be cancelled, so stuck tools would fill one and block the exit.
    future: Future[Any] = Future()
    awaited = asyncio.wrap_future(future)

    def run() -> None:
        _caller.set(awaited)
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except (StopIteration, SystemExit) as error:  # neither may cross into an event loop
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return awaited


def wait_from_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """In a sync function that `call` runs: runs the coroutine on the caller's event loop."""
    caller = _caller.get(None)
    if caller is None or caller.done():
        coroutine.close()
        raise RuntimeError("ctx.wait works only in a sync tool or handler that is still under way.")
    outside = contextvars.copy_context()
    outside.run(_caller.set, None)  # on the loop itself, waiting like this would never end
    return outside.run(asyncio.run_coroutine_threadsafe, coroutine, caller.get_loop()).result()


async def together(coroutines: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Runs them concurrently. The first failure cancels the rest and is raised as it is."""
    if len(coroutines) == 1:
        return await coroutines[0]
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancels the tasks and waits until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
