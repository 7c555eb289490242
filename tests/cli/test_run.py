import signal
import socket
from subprocess import STDOUT

import pytest

from proteus_bot.testing import FakeModel, Hold, ModelServer, TelegramSimulator, calls
from tests.agent.kit import echo
from tests.kit import COMMAND, ended, write_env_file

APP = """
import os
from proteus_bot import Bot
from words import DONE

bot = Bot("Be brief.")

@bot.tool(confirm=True)
def refund(order: int) -> str:
    '''Refund an order.'''
    return DONE + os.environ["SHOP_NAME"]
"""


class Shell:
    """Runs the command in a folder of its own, whose `.env` points at the fakes."""

    def __init__(self, spawn, folder, telegram, model):
        self._spawn, self.folder, self.telegram, self.model = spawn, folder, telegram, model

    async def start(self, *arguments, **variables):
        return await self._spawn(*COMMAND, *arguments, env=variables, stderr=STDOUT)

    async def run(self, *arguments, **variables):
        code, output, _ = await ended(await self.start(*arguments, **variables))
        return code, output


@pytest.fixture
async def shell(tmp_path, spawn):
    model = FakeModel()
    async with TelegramSimulator(timeout=40) as telegram, ModelServer(model) as server:
        variables = {"PROTEUS_ALLOWED_USERS": "*", "PROTEUS_SEND_RATE": "0", "SHOP_NAME": "Acme"}
        write_env_file(tmp_path, variables | telegram.env | server.env())
        (tmp_path / "app").mkdir()
        (tmp_path / "app/shop.py").write_text(APP)
        (tmp_path / "app/words.py").write_text("DONE = 'Refunded by '")
        yield Shell(spawn, tmp_path, telegram, model)


async def test_a_pending_approval_moves_from_sqlite_to_redis(shell, redis_url):
    shell.model.queue(calls("refund", order=7), echo)
    chat = shell.telegram.private()
    chat.send("Refund order 7")
    laptop = await shell.start("run", "app/shop.py")
    await chat.wait_for("Approve refund?")
    laptop.send_signal(signal.SIGINT)
    assert await laptop.wait() == 0

    code, output = await shell.run("move-to-redis", redis_url)
    assert (code, "Now set REDIS_URL" in output) == (0, True)
    await shell.start("run", "app/shop.py:bot", REDIS_URL=redis_url)
    chat.press("Approve")
    assert await chat.wait_for("Refunded by Acme")


async def test_an_export_restores_a_conversation(shell):
    shell.model.queue("Hello, Ann.", lambda request: request.messages[1].text + " Again.")
    chat = shell.telegram.private()
    chat.send("I am Ann")
    first = await shell.start("run")
    await chat.reply()
    first.terminate()
    await first.wait()
    assert (await shell.run("export", "backup.jsonl"))[0] == 0
    assert (await shell.run("import", "backup.jsonl", PROTEUS_DATA_DIR="restored"))[0] == 0
    await shell.start("run", PROTEUS_DATA_DIR="restored")
    chat.send("Who am I?")
    assert (await chat.reply()).text == "Hello, Ann. Again."


async def test_sigterm_lets_the_answer_under_way_finish(shell):
    held = Hold("The whole answer.", after=1)
    shell.model.queue(held)
    chat = shell.telegram.private()
    chat.send("Hello")
    process = await shell.start("run", PROTEUS_SHUTDOWN_SECONDS="60")
    await shell.telegram.until(lambda: chat.drafts)
    process.terminate()
    await process.stdout.readuntil(b"Stopping")
    held.release()
    assert await process.wait() == 0
    assert chat.texts == ["The whole answer."]


@pytest.mark.parametrize(
    ("app", "variables", "message"),
    [
        (None, {"TELEGRAM_BOT_TOKEN": "1:wrong-SECRET-token"}, "rejected TELEGRAM_BOT_TOKEN"),
        (None, {"PROTEUS_SEND_RATE": "fast"}, "PROTEUS_SEND_RATE"),
        (None, {"REDIS_URL": "redis://:SECRET@127.0.0.1:{closed}"}, "Redis"),
        (None, {"PROTEUS_PORT": "{taken}"}, "in use. Free it, or set PROTEUS_PORT"),
        (None, {"TELEGRAM_PROXY": "http://a:SECRET#@127.0.0.1:{closed}"}, "TELEGRAM_PROXY is"),
        (None, {"PROTEUS_DATA_DIR": "~no-such-user/data"}, "PROTEUS_DATA_DIR: ~no-such-user"),
        ("x = 1", {}, "app.py has no Bot"),
        ("import proteus_bot\nundefined", {}, "'undefined' is not defined (app.py, line 2)"),
        ("from proteus_bot import Bot\na, b = Bot(), Bot()", {}, "Name one, as app.py:a"),
    ],
)
async def test_a_fault_at_start_is_one_line(shell, app, variables, message):
    (shell.folder / "app.py").write_text(app or "from proteus_bot import Bot\nbot = Bot()")
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {"taken": taken.getsockname()[1], "closed": closed.getsockname()[1]}
        variables = {name: value.format(**ports) for name, value in variables.items()}
        code, output = await shell.run("run", "app.py", **variables)
    assert code == 1
    [line] = output.splitlines()
    assert message in line
    assert "SECRET" not in line


async def test_with_nothing_set_it_says_what_to_do(shell):
    (shell.folder / ".env").unlink()
    code, output = await shell.run("run")
    assert code == 1
    assert output.startswith("Error: TELEGRAM_BOT_TOKEN is not set")


async def test_an_app_that_runs_itself_reaches_no_telegram_from_ask(shell):
    (shell.folder / "app.py").write_text("from proteus_bot import Bot\nbot = Bot()\nbot.run()")
    shell.model.queue("Hello.")
    assert await shell.run("ask", "--app", "app.py", "Hi") == (0, "Hello.\n")
    assert not shell.telegram.calls_to("getMe")


async def test_the_apps_own_variables_keep_their_case(shell):
    write_env_file(shell.folder, {"shop_name": "Acme"})
    (shell.folder / "app.py").write_text("import os, sys\nsys.exit(os.environ['shop_name'])")
    assert await shell.run("run", "app.py") == (1, "Acme\n")


@pytest.mark.parametrize("app", ["shop", "shop.py", "."])
async def test_an_app_that_is_not_there_is_one_line(shell, app):
    code, output = await shell.run("run", app)
    [line] = output.splitlines()
    assert code == 1
    assert ".py" in line
    assert "Error: " not in line.removeprefix("Error: ")


async def test_a_value_that_the_environment_cannot_hold_is_one_line(shell):
    write_env_file(shell.folder, {"SHOP_NAME": "Ac\0me"})
    code, output = await shell.run("run")
    [line] = output.splitlines()
    assert (code, "SHOP_NAME" in line) == (1, True)
