"""`chat` and `ask` as real processes, on pipes and on a pseudo-terminal."""

import asyncio
import os
import pty
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE

import pytest

from proteus_bot.llm import AuthError
from proteus_bot.testing import FakeModel, Hold, ModelServer, calls
from tests.agent.kit import echo

APP = """
from pathlib import Path
from proteus_bot import Approvers, Bot

bot = Bot()

@bot.tool(confirm=True)
async def refund(order: int) -> str:
    await bot.running.runner.skip_time(120)  # so that the job comes due
    Path(f"refunded-{order}").touch()
    return f"Refunded {order}."

@bot.tool(approvers=Approvers(chat=-100))
def for_staff() -> None: ...

@bot.every("* * * * *")
async def job(ctx) -> None:
    Path("job-ran").touch()
"""


@pytest.fixture
async def model():
    async with ModelServer(FakeModel()) as server:
        server.model.env = server.env()
        yield server.model


@pytest.fixture
async def start(model, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    processes = []

    async def start(*args, stdin=DEVNULL, out=PIPE):
        command = sys.executable, "-m", "proteus_bot", *args
        env = os.environ | model.env
        process = await asyncio.create_subprocess_exec(
            *command, stdin=stdin, stdout=out, stderr=out, cwd=tmp_path, env=env
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def ended(process, data=None):
    out, err = await process.communicate(data)
    return process.returncode, out.decode(), err.decode()


class Screen:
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


async def test_ask_waits_for_a_slow_pipe_says_so_and_prints_only_the_answer(start, model):
    model.queue("It is \x1b[2Jfine.")
    process = await start("ask", "Sum", "up", stdin=PIPE)
    assert b"< /dev/null" in await process.stderr.readline()
    assert await ended(process, "Größe\r\n".encode("utf-16")) == (0, "It is \\x1b[2Jfine.\n", "")
    assert "Sum up\n\nGröße\n" in model.requests[0].messages[-1].text


@pytest.mark.parametrize("call", [calls("refund", order=7), calls("for_staff")], ids=str)
async def test_ask_denies_what_nobody_can_approve(start, model, tmp_path, call):
    model.queue(call, "I may not.")
    code, out, err = await ended(await start("ask", "--app", "app.py", stdin=PIPE), b"y\ny\n")
    assert (code, out, call.name in err) == (3, "I may not.\n", True)
    assert not [*tmp_path.glob("refunded-*"), *tmp_path.glob("data")]


async def test_ask_fails_with_nothing_on_stdout(start, model):
    model.queue(AuthError("Wrong key"))
    code, out, err = await ended(await start("ask", "Hello"))
    assert (code, out, "Wrong key" in err, "Traceback" in err) == (1, "", True, False)


async def test_ask_with_no_question_or_a_binary_pipe(start):
    assert (await ended(await start("ask")))[0] == 2
    code, _, err = await ended(await start("ask", stdin=PIPE), b"\x89PNG\xff")
    assert (code, "not UTF-8" in err) == (1, True)


async def test_ctrl_c_at_the_gate_ends_ask_cleanly(start, model, screen, tmp_path):
    model.queue(calls("refund", order=7))
    process = await start("ask", "--app", "app.py", "Refund", stdin=screen.tty, out=screen.tty)
    await screen.shows("[y/N]")
    process.send_signal(signal.SIGINT)
    assert await process.wait() == 130
    assert not list(tmp_path.glob("refunded-*"))


async def test_a_chat(start, model, screen, tmp_path):
    process = await start("chat", "app.py", stdin=screen.tty, out=screen.tty)
    await screen.shows("> ")
    process.send_signal(signal.SIGINT)
    await screen.shows("Ctrl-D leaves.")

    model.queue(Hold("One two three four", after=2))
    screen.type("Count\n")
    await screen.shows("One two")
    process.send_signal(signal.SIGINT)
    await screen.shows("Stopped.")

    model.queue(calls("refund", order=1), echo)
    screen.type("Refund 1\ny\n")  # typed before the question, so it is no answer
    await screen.shows('Run refund {"order": 1}? [y/N]')
    screen.type("n\n")
    await screen.shows("It was denied.")

    model.queue(calls("refund", order=2))
    screen.type("Refund 2\n")
    await screen.shows("[y/N]")
    process.send_signal(signal.SIGINT)
    await screen.shows("Stopped.")

    model.queue(calls("refund", order=3), echo)
    screen.type("Refund 3\n")
    await screen.shows("[y/N]")
    screen.type("y\n")
    await screen.shows('· refund {"order": 3}')
    await screen.shows("Refunded 3.")
    screen.type("\x04")

    assert await process.wait() == 0
    assert screen.text.count(b"Refunded 3.") == 1
    assert {path.name for path in tmp_path.glob("*-*")} == {"refunded-3"}  # and no job ran
