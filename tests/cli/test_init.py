import subprocess
import sys

from click.testing import CliRunner

from proteus_bot.cli import main
from proteus_bot.envfile import read_env_file
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator, calls
from tests.kit import COMMAND, ended


def init(folder, *arguments, typed=None):
    return CliRunner().invoke(main, ["init", str(folder), *arguments], input=typed)


async def test_it_asks_checks_and_asks_again_without_showing_secrets(tmp_path, spawn, screen):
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
        ]
        env = {"TELEGRAM_API_URL": telegram.url}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen.tty)
        await spawn(*COMMAND, "init", env=env, start_new_session=True, **streams)
        for question, answer in dialogue:
            await screen.shows(question)
            screen.type(f"{answer}\n")
        await screen.shows("Next:")
    shown = screen.text.decode()
    assert "Telegram rejected" in shown
    assert "@proteus_test_bot" in shown
    assert "calls tools" in shown
    assert not any(text in shown for text in ("mistyped", telegram.token, llm["LLM_API_KEY"]))
    assert read_env_file(tmp_path / ".env") == telegram.env | llm
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


async def test_in_a_script_a_failed_check_writes_nothing(tmp_path, spawn):
    async with TelegramSimulator() as telegram:
        env = {"TELEGRAM_API_URL": telegram.url}
        code, _, errors = await ended(await spawn(*COMMAND, "init", "--token=1:wrong", env=env))
    assert code == 1
    assert "--no-check" in errors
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
