"""The shop, copied out of the project as a newcomer would."""

import ast
import shutil
import signal
import sys

import pytest

import proteus_bot
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from tests.kit import EXAMPLES, end, ended, free_port
from tests.playground.kit import command, page_at, playground


@pytest.fixture(autouse=True)
def _copied(tmp_path):
    shutil.copytree(EXAMPLES / "shop", tmp_path, dirs_exist_ok=True)


async def test_its_own_tests_pass(spawn):
    code, out, _ = await ended(await spawn(sys.executable, "-m", "pytest", "-q"))
    assert code == 0, out


async def test_it_runs_under_uvicorn_by_webhook(spawn):
    port = free_port()
    async with TelegramSimulator(timeout=60) as telegram, ModelServer(FakeModel("Hello!")) as model:
        own = {"WEBHOOK_URL": f"http://127.0.0.1:{port}/telegram", "PROTEUS_ALLOWED_USERS": "*"}
        command = sys.executable, "-m", "uvicorn", "app:app", "--port", str(port)
        server = await spawn(*command, env=telegram.env | model.env() | own)
        await telegram.until(lambda: telegram.commands)
        chat = telegram.private()
        chat.send("/start try-me")
        await chat.wait_for("linked")
        chat.send("Hi")
        await chat.wait_for("Hello!")
        await end(server, signal.SIGTERM)
    assert not telegram.calls_to("getUpdates")


async def test_a_database_of_its_own_needs_no_data_folder(spawn, tmp_path):
    program = "import asyncio, db\nasync def main(): await anext(db.connect())\nasyncio.run(main())"
    env = {"SHOP_DB": "shop.db", "PROTEUS_DATA_DIR": "unused"}
    code, _, err = await ended(await spawn(sys.executable, "-c", program, env=env))
    assert code == 0, err
    assert not (tmp_path / "unused").exists()


async def test_dev_with_no_file_points_to_its_bot(tmp_path, capfd):
    async with playground(tmp_path) as page:
        await page.phase("running")
    assert "proteus-bot dev bot.py" in capfd.readouterr().err


async def test_make_run_opens_it_from_another_folder(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    arguments = "run", "--or-dev", "../bot.py"
    async with command(elsewhere, *arguments) as (*_, url), page_at(url) as page:
        await page.act("send", text="/start try-me")
        await page.message("Your account is linked.")
    assert not list(elsewhere.iterdir())


def test_it_uses_only_public_names(tmp_path):
    trees = [ast.parse(path.read_text()) for path in tmp_path.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and "proteus_bot" in n.module]
    assert {n.module for n in imports} == {
        "proteus_bot",
        "proteus_bot.providers",
        "proteus_bot.testing",
    }
    names = {name.name for n in imports if n.module == "proteus_bot" for name in n.names}
    assert names <= {*proteus_bot.__all__}
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert not [name for name in used if name.startswith("_") or name in ("running", "link")]
