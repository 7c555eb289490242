"""The one way to call the author's code: tools, rules, instructions, handlers, hooks and the rest.

    threads       An async function runs on the event loop, and a sync one in a thread.
    time          Past its limit, the call raises `TimeoutError`.
    errors        Whatever it raises is its own failure and ends nothing else, `sys.exit()` too.
    lost leases   An `Interruption` is not its failure. It passes through, as a crash would.

What a failure then means, a denied call or a neutral reply, is for each caller to say.
"""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from proteus_bot.errors import Interruption
from proteus_bot.redaction import redact

T = TypeVar("T")

TIME_LIMIT = 60.0
QUICK_LIMIT = 10.0
"""For what is asked before any other work, so that a `/stop` has to wait for it."""

_calling_loop: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("loop")


@dataclass(frozen=True, slots=True)
class Failed:
    """What `attempt` gives in place of a result."""

    error: Exception

    @property
    def reason(self) -> str:
        """For the operator."""
        return redact(f"{type(self.error).__name__}: {self.error}")


async def call(
    function: Callable[..., Any], /, *arguments: Any, timeout: float | None = TIME_LIMIT
) -> Any:
    """The function's result. Its failure is raised, always as an ordinary `Exception`."""
    caller, variables = asyncio.current_task(), contextvars.copy_context()
    assert caller
    cancellations = caller.cancelling()
    # In a task of its own, so that nothing it does to its task can pass for our cancellation.
    # A `TaskGroup` whose child fails does just that on Python 3.11.
    task = asyncio.create_task(_without_exit(function, arguments), context=variables)
    try:
        async with asyncio.timeout(timeout):
            return await task
    except (Exception, asyncio.CancelledError) as error:
        if caller.cancelling() > cancellations:
            raise asyncio.CancelledError from None  # whatever the function has made of it
        if isinstance(error, Exception):
            raise
        raise RuntimeError(repr(error)) from error
    finally:
        for variable, value in variables.items():  # what a hook sets, the turn's tools see
            variable.set(value)
        del task  # its exception refers to this frame, and a cycle would keep the turn in memory


async def _without_exit(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return await run(function, *arguments)
    except SystemExit as error:  # it would end the event loop
        raise RuntimeError(repr(error)) from error


async def attempt(
    function: Callable[..., Any], /, *arguments: Any, timeout: float | None = TIME_LIMIT
) -> Any | Failed:
    """`call`, for a caller who goes on after a failure."""
    try:
        return await call(function, *arguments, timeout=timeout)
    except Interruption:
        raise
    except Exception as error:
        return Failed(error)


async def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The rule for threads alone, for an adapter that is itself given to `call`."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await _in_thread(lambda: function(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    # Not a pool: a thread cannot be cancelled, so stuck tools would fill one and block the exit.
    future: Future[Any] = Future()
    awaited = asyncio.wrap_future(future)

    def body() -> None:
        _calling_loop.set(awaited.get_loop())
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except (StopIteration, SystemExit) as error:  # neither may cross into an event loop
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(body,), daemon=True).start()
    return awaited


def wait_from_thread(
    coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop | None
) -> T:
    """Runs the coroutine on `loop`, or else on the loop that started this thread."""
    loop = loop or _calling_loop.get(None)
    if loop is None or not loop.is_running() or _is_on_a_loop():
        coroutine.close()
        raise RuntimeError(
            "ctx.wait works only in sync code, while the bot runs. In async code, use await."
        )
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()


def _is_on_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
