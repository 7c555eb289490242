"""What tests of every kind share: paths, waits and processes."""

import asyncio
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
COMMAND = (sys.executable, "-m", "proteus_bot")
SETTING_PREFIXES = ("PROTEUS_", "LLM_", "TELEGRAM_", "WEBHOOK_", "REDIS_")
PATIENCE = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def is_listening(port):
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except ConnectionError:
        return False
    writer.close()
    return True


def write_env_file(folder, variables):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


async def eventually(read, seconds=PATIENCE):
    """The first true value of an async function, for what has no event to wait on."""
    async with asyncio.timeout(seconds):
        while not (value := await read()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return value


async def until(condition):
    """`eventually`, for a function that blocks."""
    return await eventually(lambda: asyncio.to_thread(condition))


async def ended(process, data=None):
    """Its exit code, and what it printed on each stream."""
    out, err = await process.communicate(data)
    return process.returncode, (out or b"").decode(), (err or b"").decode()


async def end(process, how=signal.SIGKILL):
    """Signals a process if it still runs, and gives its exit code."""
    with suppress(ProcessLookupError):
        process.send_signal(how)
    return await process.wait()


class Server:
    """A program that is ready once its port is open. It can be started again after it ends."""

    def __init__(self, command, port, **options):
        self.command, self.port, self.options = command, port, options
        self.process = None

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(*self.command, **self.options)
        await eventually(self._has_started)

    async def stop(self, how=signal.SIGTERM):
        return self.process and await end(self.process, how)

    async def kill(self):
        await self.stop(signal.SIGKILL)

    async def is_ready(self):
        return await is_listening(self.port)

    def failure(self):
        return f"{self.command} ended before it was ready."

    async def _has_started(self):
        assert self.process.returncode is None, self.failure()
        return await self.is_ready()
