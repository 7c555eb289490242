"""Follows the tutorial as a reader does: each of its blocks once, and in order."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from collections import deque
from pathlib import Path

from tests.docs.manual import TUTORIAL, blocks_of
from tests.kit import PATIENCE, ended


class Reader:
    def __init__(self, folder, spawn):
        self.unread = deque(blocks_of(TUTORIAL))
        self.own_values = {}
        """What the reader writes in place of the page's placeholders."""
        self._folder, self._spawn = folder, spawn
        self._path = [folder / ".venv/bin", Path(sys.executable).parent, os.environ["PATH"]]

    def take(self, language):
        block = self.unread.popleft()
        assert block.language == language, f"Line {block.line} is new to test_tutorial.py."
        # In one pass, or a port could be found inside an earlier replacement.
        placeholders = "|".join(map(re.escape, self.own_values))
        return re.sub(placeholders, lambda match: self.own_values[match[0]], block.code)

    def add_to(self, name):
        """Adds the next block to the end of a file, and saves it in one step as an editor does."""
        file, draft = self._folder / name, self._folder / "draft"
        before = file.read_text() if file.exists() else ""
        draft.write_text(before + self.take("python" if name.endswith(".py") else "ini"))
        draft.replace(file)

    def commands(self):
        return self.take("sh").splitlines()

    async def run(self, *commands):
        """Gives what they print."""
        code, printed, _ = await ended(await self._shell("\n".join(commands)))
        assert code == 0, printed
        return printed

    async def start(self, command, **env):
        """For a command that keeps running. Signals reach it, and not a shell around it."""
        return await self._shell(f"exec env {command}", **env)

    async def talk(self, chat):
        """Holds the next block's chat. In what the bot says, `…` stands for anything."""
        for line in self.take("text").splitlines():
            who, text = line.split(": ", 1)
            if who == "Bot":
                pattern = ".*".join(re.escape(part.strip()) for part in text.split("…"))
                await chat.expect(re.compile(pattern, re.DOTALL))
            else:
                await {"You": chat.send, "You press": chat.press}[who](text)

    def _shell(self, script, **env):
        env["PATH"] = os.pathsep.join(map(str, self._path))
        return self._spawn("sh", "-ec", script, env=env, stdout=PIPE, stderr=STDOUT)


async def printed(process, pattern):
    """Waits for the process to print a match."""
    seen = ""
    async with asyncio.timeout(PATIENCE):
        while not (match := re.search(pattern, seen)):
            line = await process.stdout.readline()
            assert line, seen
            seen += line.decode()
    return match


async def press_ctrl_c(process):
    process.send_signal(signal.SIGINT)
    code, output, _ = await ended(process)
    assert code == 0, output


class PlaygroundChat:
    def __init__(self, page):
        self._page, self._last = page, {"id": 0}

    async def send(self, text):
        await self._page.act("send", text=text)

    async def press(self, label):
        await self._page.press(label, self._last)

    async def expect(self, pattern):
        def answer(view):
            new = [m for m in view["chats"][0]["messages"] if m["id"] > self._last["id"]]
            return next((m for m in new if m["is_bot"] and pattern.search(m["text"])), None)

        self._last = await self._page.until(answer)


class TelegramChat:
    def __init__(self, chat):
        self._chat = chat

    async def send(self, text):
        self._chat.send(text)

    async def press(self, label):
        self._chat.press(label)

    async def expect(self, pattern):
        assert pattern.search((await self._chat.reply()).text)
