"""The project as pip installs it, with a copy of the shop that cannot see the checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
import venv

import aiohttp
import pytest

from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from tests.kit import EXAMPLES, ROOT, end, ended, free_port

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

PIP = (sys.executable, "-m", "pip", "-q")
LEFT_OUT = shutil.ignore_patterns("__pycache__", ".*_cache")
GERMAN = tomllib.loads((ROOT / "proteus_bot/languages/de.toml").read_text("utf-8"))


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl")).as_uri()


def git_url(folder):
    """Of a new repository, so that what is tested is the work tree and not the last commit."""
    shutil.copytree(ROOT / "proteus_bot", folder / "proteus_bot", ignore=LEFT_OUT)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {"PATH": os.environ["PATH"]}  # no hooks or signing of the user's, and no GIT_DIR
    for words in ("init -q -b main", "add .", "commit -q -m Release"):
        subprocess.run([*git, *words.split()], cwd=folder, env=env, check=True)
    return f"git+file://localhost{folder}"  # older pips want a host in the URL


@pytest.fixture(scope="module", params=[wheel, git_url])
def programs(request, tmp_path_factory):
    """The `bin` of a new virtual environment, with only what the shop's README installs."""
    source, home = request.param(tmp_path_factory.mktemp("source")), tmp_path_factory.mktemp("venv")
    venv.create(home, symlinks=True)
    install = ["install", "--no-compile", f"proteus-bot[test] @ {source}", "fastapi", "uvicorn"]
    subprocess.run([*PIP, "--python", home / "bin" / "python", *install], check=True)
    return home / "bin"


@pytest.fixture(autouse=True)
def _copied(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    shutil.copytree(EXAMPLES / "shop", tmp_path, dirs_exist_ok=True, ignore=LEFT_OUT)


def files_in(package):
    paths = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in paths if path.is_file()}


def test_every_file_is_shipped(programs):
    [installed] = programs.parent.glob("lib/*/site-packages/proteus_bot")
    assert files_in(installed) == files_in(ROOT / "proteus_bot")


async def test_the_shops_own_tests_pass(programs, spawn):
    code, out, _ = await ended(await spawn(programs / "pytest", "-q"))
    assert code == 0, out


async def test_the_shop_runs_on_redis_and_speaks_german(programs, spawn, start_redis):
    port = free_port()
    async with TelegramSimulator(timeout=60) as telegram, ModelServer(FakeModel("Hallo!")) as model:
        own = {
            "WEBHOOK_URL": f"http://127.0.0.1:{port}/telegram",
            "REDIS_URL": start_redis().url,
            "PROTEUS_ALLOWED_USERS": "*",
        }
        command = programs / "uvicorn", "app:app", "--port", str(port)
        server = await spawn(*command, env=telegram.env | model.env() | own)
        await telegram.until(lambda: telegram.commands)
        chat = telegram.private(language_code="de")
        chat.send("Wie lange dauert die Lieferung?")
        await chat.wait_for("Hallo!")
        chat.send("/stop")
        await chat.wait_for(GERMAN["nothing_to_stop"])
        await end(server, signal.SIGTERM)


async def test_the_playground_serves_its_page(programs, spawn):
    playground = await spawn(programs / "proteus-bot", "dev", "--port=0", "--no-browser", "app.py")
    url = re.search(r"http://\S+", (await playground.stdout.readline()).decode())[0]
    async with aiohttp.ClientSession() as http, http.get(url) as response:
        assert (response.status, response.content_type) == (200, "text/html")
    await end(playground, signal.SIGTERM)
