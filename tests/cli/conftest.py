import asyncio
import os
import pty

import pytest


class Screen:
    """A pseudo-terminal. Give `tty` to a process as its streams."""

    def __init__(self):
        self._ours, self.tty = pty.openpty()
        self.text, self._seen, self._changed = b"", 0, asyncio.Event()
        asyncio.get_running_loop().add_reader(self._ours, self._read)

    def _read(self):
        self.text += os.read(self._ours, 65536)
        self._changed.set()

    def type(self, text):
        os.write(self._ours, text.encode())

    async def shows(self, text):
        try:
            async with asyncio.timeout(30):
                while (at := self.text.find(text.encode(), self._seen)) < 0:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            pytest.fail(f"No {text!r} in {self.text[self._seen :]!r}")
        self._seen = at + len(text.encode())

    def close(self):
        asyncio.get_running_loop().remove_reader(self._ours)
        os.close(self._ours)
        os.close(self.tty)


@pytest.fixture
async def screen():
    screen = Screen()
    yield screen
    screen.close()
