"""A few child processes that convert files, so that a parser can hang or crash and harm nothing.

Each is driven by a thread with blocking pipes. That works on every event loop and system, and
sends a file without the copies that asyncio's buffers make.
"""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from proteus_bot.documents.reading import wire
from proteus_bot.documents.reading.content import CannotRead, Document, Picture
from proteus_bot.documents.reading.limits import MAX_SECONDS

_SMALL_BYTES = 1 << 20
_SMALL_AT_ONCE = 2
_LARGE_AT_ONCE = 1
_IDLE_SECONDS = 60
_OUT_OF_MEMORY = (-6, -9)  # SIGABRT from Rust or C++ when refused it, SIGKILL from the kernel

# Not multiprocessing, which would import the author's `__main__` and unpickle replies.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:];"
    "from proteus_bot.documents.reading.worker import serve; serve()"
)
_INHERITED = ("DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "SYSTEMROOT")


class Pool:
    """Small files and large ones queue apart, and share the workers that are idle."""

    def __init__(self, seconds: float = MAX_SECONDS, idle_seconds: float = _IDLE_SECONDS) -> None:
        self._seconds, self._idle_seconds = seconds, idle_seconds
        self._small = asyncio.Semaphore(_SMALL_AT_ONCE)
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._workers: set[_Worker] = set()
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    async def run(self, job: wire.Job, data: bytes) -> Document | Picture:
        async with self._small if len(data) <= _SMALL_BYTES else self._large:
            worker = self._take()
            try:
                async with asyncio.timeout(self._seconds):
                    reply = await worker.ask(job, data)
            except TimeoutError:
                self._stop(worker)
                raise CannotRead("too_slow", f"It took over {self._seconds:g} s.") from None
            except BaseException:
                self._stop(worker)
                raise
            self._rest(worker)
        if isinstance(reply, CannotRead):
            raise CannotRead(reply.cause, str(reply))
        return reply

    async def aclose(self) -> None:
        await asyncio.gather(*[self._stop(worker) for worker in list(self._workers)])

    def _take(self) -> "_Worker":
        for worker in reversed(list(self._idle)):  # the latest, so that the others time out
            if worker.is_alive:
                self._idle.pop(worker).cancel()
                return worker
            self._stop(worker)
        try:
            worker = _Worker()
        except OSError as error:
            raise CannotRead("passing", f"No converter could be started: {error}") from None
        self._workers.add(worker)
        return worker

    def _rest(self, worker: "_Worker") -> None:
        loop = asyncio.get_running_loop()
        self._idle[worker] = loop.call_later(self._idle_seconds, self._stop, worker)

    def _stop(self, worker: "_Worker") -> asyncio.Future[None]:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        stopped = worker.stop()
        stopped.add_done_callback(lambda _: self._workers.discard(worker))
        return stopped


class _Worker:
    """The parent's end of one child process."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            start_new_session=True,  # Ctrl-C is for the bot, which lets its turns finish
        )
        self._thread = ThreadPoolExecutor(1, "proteus-reader")
        self._stopped: asyncio.Future[None] | None = None

    @property
    def is_alive(self) -> bool:
        return self._stopped is None and self._process.poll() is None

    async def ask(self, job: wire.Job, data: bytes) -> wire.Reply:
        return await asyncio.wrap_future(self._thread.submit(self._exchange, job, data))

    def stop(self) -> asyncio.Future[None]:
        """Kills it at once. The future ends when nothing is left of it."""
        if self._stopped is None:
            self._process.kill()
            self._stopped = asyncio.wrap_future(self._thread.submit(self._reap))
            self._thread.shutdown(wait=False)
        return self._stopped

    def _exchange(self, job: wire.Job, data: bytes) -> wire.Reply:
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            wire.send_request(process.stdin, job, data)
            return wire.receive_reply(process.stdout, data)
        except (EOFError, OSError):
            raise _crashed(process.wait()) from None
        except Exception as error:
            raise CannotRead("broken", f"The converter made no sense: {error!r}") from None

    def _reap(self) -> None:
        with suppress(OSError), self._process:  # closing flushes into a broken pipe
            pass
        self._process.wait()


def _crashed(status: int) -> CannotRead:
    if status in _OUT_OF_MEMORY:
        return CannotRead("too_large", "It takes too much memory.")
    return CannotRead("broken", f"The converter ended with status {status}.")
