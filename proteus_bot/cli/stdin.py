"""Standard input: a pipe to its end, or typed lines while the event loop goes on."""

import asyncio
import io
import sys
import threading

import click

from proteus_bot.agent.calling import run
from proteus_bot.cli.display import note
from proteus_bot.decoding import decode_text
from proteus_bot.errors import ConfigError

_MAX_PIPED_BYTES = 16 << 20
_QUIET_SECONDS = 2.0
_STILL_READING = "Waiting for the end of the piped input. If there is none, add: < /dev/null"


def piped_input() -> str:
    """Waits for its end, since giving up on a slow writer would answer half a question."""
    if sys.stdin.isatty():
        return ""
    notice = threading.Timer(_QUIET_SECONDS, note, [_STILL_READING])
    notice.start()
    try:
        data = sys.stdin.buffer.read(_MAX_PIPED_BYTES + 1)
    finally:
        notice.cancel()
    if len(data) > _MAX_PIPED_BYTES:
        raise ConfigError(
            f"The piped input is over {_MAX_PIPED_BYTES >> 20} MB. Send a part of it."
        )
    try:
        return decode_text(data)
    except UnicodeError:
        raise ConfigError("The piped input is not UTF-8 text. Convert it first.") from None


class Keyboard:
    """A thread that waits for a line cannot be stopped, so the next read takes over its wait."""

    def __init__(self) -> None:
        self._line: asyncio.Task[bytes] | None = None
        self._woken = asyncio.Event()

    async def read(self, prompt: str) -> str | None:
        """None if it is interrupted, and empty at the end of the input."""
        click.secho(prompt, bold=True, nl=False, err=True)
        if self._line is None:
            # Unbuffered, as a thread left waiting would hold the buffer's lock at the exit.
            unbuffered = io.FileIO(sys.stdin.fileno(), closefd=False)
            self._line = asyncio.create_task(run(unbuffered.readline))
            self._line.add_done_callback(lambda _: self._woken.set())
        if not self._line.done():
            self._woken.clear()
            await self._woken.wait()
        if not self._line.done():
            click.echo(err=True)
            return None
        line, self._line = self._line.result(), None
        if not line.endswith(b"\n"):
            click.echo(err=True)
        return line.decode(errors="replace").replace("\r\n", "\n")

    def interrupt(self) -> None:
        self._woken.set()

    def drop_typed_ahead(self) -> None:
        """What was typed or pasted before a question appeared is no answer to it."""
        if sys.platform != "win32" and sys.stdin.isatty():
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
