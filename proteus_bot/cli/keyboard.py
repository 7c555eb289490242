"""Reads lines from standard input while the event loop goes on."""

import asyncio
import io
import sys

import click

from proteus_bot.agent.concurrency import call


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
            self._line = asyncio.create_task(call(unbuffered.readline))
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
