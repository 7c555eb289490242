import asyncio
import os
import pty
import subprocess
import sys

from click.testing import CliRunner

from proteus_bot.cli import main
from proteus_bot.envfile import read_env_file
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator, calls

COMMAND = sys.executable, "-m", "proteus_bot"


async def proteus_bot(folder, *arguments, env):
    options = {"cwd": folder, "env": os.environ | env, "stdin": subprocess.DEVNULL, "text": True}
    done = await asyncio.to_thread(
        subprocess.run, [*COMMAND, *arguments], capture_output=True, **options
    )
    return done.returncode, done.stdout + done.stderr


def init(folder, *arguments, typed=None):
    return CliRunner().invoke(main, ["init", str(folder), *arguments], input=typed)


def in_a_terminal(folder, env, dialogue):
    """Types each answer once its question shows. Returns all that was on the screen."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    options = {"cwd": folder, "env": os.environ | env, "start_new_session": True}
    process = subprocess.Popen([*COMMAND, "init"], **streams, **options)
    with process, os.fdopen(ours, "r+b", 0) as tty:
        os.close(theirs)
        screen = b""
        for question, answer in dialogue:
            seen = len(screen)
            while question.encode() not in screen[seen:]:
                screen += tty.read(4096)
            tty.write(f"{answer}\n".encode())
    return screen.decode()


async def test_it_asks_checks_and_asks_again_without_showing_secrets(tmp_path):
    model = FakeModel(calls("order_status", id=42))
    async with TelegramSimulator() as telegram, ModelServer(model) as host:
        llm = host.env("anthropic")
        dialogue = [
            ("Enter skips): ", "1:a-mistyped-token"),
            ("again?", "y"),
            ("Enter skips): ", f" {telegram.token} "),
            ("Base URL (Enter skips):", llm["LLM_BASE_URL"]),
            ("[compat]:", "anthropic"),
            ("Enter skips): ", llm["LLM_API_KEY"]),
            ("Model:", llm["LLM_MODEL"]),
            ("extra)", ""),
        ]
        env = {"TELEGRAM_API_URL": telegram.url}
        screen = await asyncio.to_thread(in_a_terminal, tmp_path, env, dialogue)
    assert "Telegram rejected" in screen
    assert "@proteus_test_bot" in screen
    assert "calls tools" in screen
    assert not any(text in screen for text in ("mistyped", telegram.token, llm["LLM_API_KEY"]))
    assert read_env_file(tmp_path / ".env") == telegram.env | llm
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


async def test_in_a_script_a_failed_check_writes_nothing(tmp_path):
    async with TelegramSimulator() as telegram:
        env = {"TELEGRAM_API_URL": telegram.url}
        code, output = await proteus_bot(tmp_path, "init", "--token=1:wrong", env=env)
    assert code == 1
    assert "--no-check" in output
    assert not list(tmp_path.iterdir())


def test_the_starter_passes_its_test_with_no_pytest_settings(tmp_path):
    assert init(tmp_path, typed="\n\n").exit_code == 0
    (tmp_path / "pytest.ini").unlink()
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
    assert b"1 passed" in done.stdout


def test_nothing_is_overwritten(tmp_path):
    mine = ".env", "bot.py", ".gitignore", "pyproject.toml"
    for name in mine:
        (tmp_path / name).write_text("mine")
    assert init(tmp_path).exit_code == 0
    assert {(tmp_path / name).read_text() for name in mine} == {"mine"}
    assert {path.name for path in tmp_path.iterdir()} == {*mine, "test_bot.py"}


def test_awkward_values_are_read_back_as_given(tmp_path):
    key, model = "a#b'c\\d\"${HOME}", "my model # 2"
    init(tmp_path, "--no-check", "--api-key", key, "--model", model)
    assert read_env_file(tmp_path / ".env") == {"LLM_API_KEY": key, "LLM_MODEL": model}


def test_a_malformed_value_is_refused_even_unchecked(tmp_path):
    result = init(tmp_path, "--no-check", "--base-url", "localhost:11434")
    assert result.exit_code == 1
    assert "beginning with http://" in result.output
