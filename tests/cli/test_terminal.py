"""`chat` and `ask` as real processes, on pipes and on a pseudo-terminal."""

import signal
from asyncio.subprocess import DEVNULL, PIPE

import pytest

from proteus_bot.llm import AuthError
from proteus_bot.testing import FakeModel, Hold, ModelServer, calls
from tests.agent.kit import echo
from tests.kit import COMMAND, ended

APP = """
from pathlib import Path
from proteus_bot import Approvers, Bot, Flow

bot = Bot()

@bot.tool(confirm=True)
async def refund(order: int) -> str:
    await bot.running.runner.skip_time(120)  # so that the job comes due
    Path(f"refunded-{order}").touch()
    return f"Refunded {order}."

@bot.tool(approvers=Approvers(chat=-100))
def for_staff() -> None: ...

@bot.command("order")
async def order(flow: Flow, argument: str) -> str:
    fruit = await flow.ask("Which fruit?", choices=["Pears", "Plums"])
    return f"Ordered {await flow.ask('How many?', int)} {fruit}."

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
def start(model, tmp_path, spawn):
    (tmp_path / "app.py").write_text(APP)

    def start(*args, stdin=DEVNULL, out=PIPE):
        return spawn(*COMMAND, *args, env=model.env, stdin=stdin, stdout=out, stderr=out)

    return start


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


async def test_ask_says_so_when_an_app_is_taken_for_the_question(start, model):
    model.queue("Hello.")
    code, out, err = await ended(await start("ask", "app.py", "Hello"))
    assert (code, out, "--app app.py" in err) == (0, "Hello.\n", True)


async def test_ctrl_c_at_the_gate_ends_ask_cleanly(start, model, screen, tmp_path):
    model.queue(calls("refund", order=7))
    process = await start("ask", "--app", "app.py", "Refund", stdin=screen.tty, out=screen.tty)
    await screen.shows("[y/N]")
    process.send_signal(signal.SIGINT)
    assert await process.wait() == 130
    assert not list(tmp_path.glob("refunded-*"))


async def test_a_flow_asks_in_a_chat(start, screen):
    process = await start("chat", "app.py", stdin=screen.tty, out=screen.tty)
    for typed, shown in [
        ("/order", "Plums"),
        ("plums", "How many?"),
        ("some", "whole number"),
        ("1,000,000", "Ordered 1000000 Plums."),
    ]:
        await screen.shows("> ")
        screen.type(f"{typed}\n")
        await screen.shows(shown)
    await screen.shows("> ")
    screen.type("\x04")
    assert await process.wait() == 0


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
