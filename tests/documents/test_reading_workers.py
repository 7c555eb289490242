import asyncio
import os
import pickle
import signal
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pytest

from proteus_bot.documents.reading import CannotRead, Reader, wire
from proteus_bot.documents.reading.limits import MAX_MEMORY
from proteus_bot.documents.reading.pool import Pool
from tests.documents.samples import docx

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="They use signals and /proc.")

SMALL = docx(["Tea"])
LARGE = b"Tea,2\n" * 400_000


@pytest.fixture
def children(monkeypatch):
    """The processes that have been started."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return started


@pytest.fixture
async def reader():
    async with Reader() as reader:
        yield reader


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def hung(reader, children, data):
    """A conversion that never ends, as the one worker is frozen."""
    await reader.read(SMALL)
    children[0].send_signal(signal.SIGSTOP)
    conversion = asyncio.create_task(reader.read(data))
    await asyncio.sleep(0)
    return conversion


def proc(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()


def has_ended(pid):
    try:
        return "zombie" in proc(pid, "status")
    except OSError:
        return True


async def test_a_short_text_needs_no_worker(children, reader):
    assert (await reader.read("Café\r\n".encode())).pages == ("Café\n",)
    assert not children


async def test_one_worker_serves_file_after_file_good_or_bad(children, reader):
    await reader.read(SMALL)
    with pytest.raises(CannotRead):
        await reader.read(SMALL[:500])
    await reader.read(LARGE)
    assert len(children) == 1


async def test_a_crowd_shares_three_workers_which_end_with_the_reader(children):
    async with Reader() as reader:
        files = [docx([str(number)]) for number in range(20)] + [LARGE] * 3
        documents = await asyncio.gather(*map(reader.read, files))
    assert [int(document.pages[0]) for document in documents[:20]] == list(range(20))
    assert [child.returncode for child in children] == [-signal.SIGKILL] * 3


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
async def test_a_small_file_passes_one_that_hangs_which_cancelling_kills(children, reader, data):
    conversion = await hung(reader, children, data)
    assert (await reader.read(SMALL)).pages == ("Tea\n",)
    conversion.cancel()
    await until(lambda: children[0].returncode is not None)


@pytest.mark.parametrize(
    ("crash", "cause"), [(signal.SIGSEGV, "broken"), (signal.SIGABRT, "too_large")]
)
async def test_a_crash_fails_its_own_file_only(children, reader, crash, cause):
    conversion = await hung(reader, children, LARGE)
    children[0].send_signal(crash)
    children[0].send_signal(signal.SIGCONT)
    with pytest.raises(CannotRead) as raised:
        await conversion
    assert raised.value.cause == cause
    assert await reader.read(LARGE)


async def test_a_worker_that_died_while_idle_is_replaced(children, reader):
    await reader.read(SMALL)
    children[0].kill()
    children[0].wait()
    assert await reader.read(SMALL)


async def test_a_worker_that_runs_out_of_time_is_killed(children):
    with pytest.raises(CannotRead) as raised:
        await Pool(seconds=0).run(wire.Job("text"), LARGE)
    assert raised.value.cause == "too_slow"
    await until(lambda: children[0].returncode is not None)


async def test_an_idle_worker_is_let_go(children):
    await Pool(idle_seconds=0).run(wire.Job("office"), SMALL)
    await until(lambda: children[0].returncode is not None)


async def test_a_worker_that_cannot_start_is_reported(reader, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(CannotRead, match="No converter could be started"):
        await reader.read(SMALL)


async def test_a_worker_has_bounded_memory_and_no_secrets(children, reader, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "sk-made-up")
    await reader.read(SMALL)
    assert "sk-made-up" not in proc(children[0].pid, "environ")
    assert str(MAX_MEMORY) in proc(children[0].pid, "limits")


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
async def test_a_worker_does_not_rerun_the_script_and_ends_with_it(tmp_path, loop):
    (tmp_path / "tea.docx").write_bytes(SMALL)
    (tmp_path / "bot.py").write_text(f"""
import os, pathlib, sys, {loop}
from proteus_bot.documents.reading import Reader

with open("runs", "a") as runs:
    runs.write("once")

async def main():
    reader = Reader()
    await reader.read(pathlib.Path("tea.docx").read_bytes())
    assert not {{"anydoc", "chardet", "PIL", "pypdfium2", "turbohtml"}} & set(sys.modules)
    print(pathlib.Path(f"/proc/self/task/{{os.getpid()}}/children").read_text(), flush=True)
    os._exit(0)

{loop}.run(main())
""")
    worker = await asyncio.to_thread(
        subprocess.check_output,
        [sys.executable, "bot.py"],
        cwd=tmp_path,
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    await until(lambda: has_ended(int(worker)))
    assert (tmp_path / "runs").read_text() == "once"


def frame(data):
    return len(data).to_bytes(4) + data


@pytest.mark.parametrize(
    "reply",
    [
        frame(pickle.dumps({})),
        frame(b'{"cause": "other", "message": ""}'),
        frame(b'{"converted": "image/jpeg"}') + b"\xff\xff\xff\xff",
    ],
    ids=["pickle", "unknown cause", "endless"],
)
def test_a_reply_is_not_trusted(reply):
    with pytest.raises(ValueError):  # noqa: PT011
        wire.receive_reply(BytesIO(reply), b"")
