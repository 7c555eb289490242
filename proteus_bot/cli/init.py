"""`proteus-bot init`: a new bot's folder, with settings that are known to work."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from proteus_bot.cli.doctor import show
from proteus_bot.cli.init_starter import PYTEST_INI, STARTER_FILES
from proteus_bot.errors import ConfigError

Variables = dict[str, str]

_PROVIDERS = click.Choice(["compat", "anthropic", "responses", "ollama"], case_sensitive=False)
_FROM_ENVIRONMENT = ("TELEGRAM_API_URL", "TELEGRAM_PROXY")
_NEXT_STEPS = """\
  proteus-bot dev bot.py    try it on a chat page, with no token
  proteus-bot doctor        check .env, once you have filled in what it lacks
  proteus-bot run bot.py    run it on Telegram
  pytest                    test it (needs the `test` extra)
Keep .env and data/ out of version control."""


@dataclass(frozen=True)
class _Part:
    """Settings that are asked for, and checked, together."""

    key: str
    """Without this one, the part is left for later."""
    prefix: str
    ask: Callable[[Variables], Variables]


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--token", envvar="TELEGRAM_BOT_TOKEN", show_envvar=True, help="From @BotFather.")
@click.option("--provider", envvar="LLM_PROVIDER", show_envvar=True, type=_PROVIDERS)
@click.option("--base-url", envvar="LLM_BASE_URL", show_envvar=True, help="The model's host.")
@click.option("--api-key", envvar="LLM_API_KEY", show_envvar=True, help="The host's key.")
@click.option("--model", envvar="LLM_MODEL", show_envvar=True, help="The model's id.")
@click.option("--no-input", is_flag=True, help="Ask nothing, and leave out what is not given.")
@click.option("--no-check", is_flag=True, help="Call neither Telegram nor the model.")
def init(
    folder: Path, token: str | None, no_input: bool, no_check: bool, **llm: str | None
) -> None:
    """Start a bot in FOLDER: .env, bot.py and a test. It overwrites nothing.

    In scripts, pass secrets by their variables: other users of a machine can see flags.
    """
    given = {"TELEGRAM_BOT_TOKEN": token} | {f"LLM_{k.upper()}": v for k, v in llm.items()}
    is_scripted = no_input or (any(given.values()) and not sys.stdin.isatty())
    given |= {name: os.environ.get(name) for name in _FROM_ENVIRONMENT}
    values = {name: value.strip() for name, value in given.items() if value}
    if os.path.lexists(folder / ".env"):
        click.echo("There is a .env already, so no setting is asked for or saved. Edit it instead.")
    else:
        try:
            for part in _PARTS:
                values = _settled(part, values, may_ask=not is_scripted, may_call=not no_check)
        except click.Abort:
            raise ConfigError("Nothing was written. In a script, pass --no-input.") from None
    _write_files(folder, values)
    click.echo(f"\nNext{'' if folder == Path() else f', in {folder}'}:\n{_NEXT_STEPS}")


def _write_files(folder: Path, values: Variables) -> None:
    _create(folder / ".env", _env_file(values), mode=0o600)
    for name, text in STARTER_FILES.items():
        _create(folder / name, text)
    if not any((folder / name).exists() for name in ("pyproject.toml", "setup.cfg", "tox.ini")):
        _create(folder / "pytest.ini", PYTEST_INI)  # it would hide the settings in any of those


def _settled(part: _Part, values: Variables, *, may_ask: bool, may_call: bool) -> Variables:
    """Asks until the part works, is skipped, or is kept as it is."""
    answers = values
    if may_ask and not values.get(part.key):
        answers = values | part.ask(values)
    while not _works(part, answers, may_call):
        if not may_ask:
            raise ConfigError("Nothing was written. Mend that, or pass --no-check.")
        if not click.confirm("Enter it again?", default=True):
            break
        answers = answers | part.ask(answers)
    return answers


def _works(part: _Part, values: Variables, may_call: bool) -> bool:
    from proteus_bot.bot.process import run_loop
    from proteus_bot.cli.doctor_checks import Finding, check_models, check_telegram
    from proteus_bot.settings import Settings

    try:
        settings = Settings.load({k: v for k, v in values.items() if k.startswith(part.prefix)})
    except ConfigError as error:
        show(Finding("FAIL", "Settings", str(error)))
        return False

    async def check() -> bool:
        findings = check_models(settings) if part.prefix == "LLM_" else check_telegram(settings)
        # The first is about the token or the model itself. The rest is advice.
        first, *_ = [show(finding) async for finding in findings]
        return first.level == "ok"

    return not (may_call and values.get(part.key)) or run_loop(check())


def _ask_for_token(known: Variables) -> Variables:
    click.echo("Send /newbot to @BotFather in Telegram. It answers with a token.")
    return {"TELEGRAM_BOT_TOKEN": _secret("Token (hidden; Enter skips)")}


def _ask_for_model(known: Variables) -> Variables:
    click.echo("\nThe model's host is an address such as https://HOST/v1.")
    if not (url := _text("Base URL (Enter skips)")):
        return {"LLM_BASE_URL": ""}
    provider = known.get("LLM_PROVIDER", "compat")
    return {
        "LLM_BASE_URL": url,
        "LLM_PROVIDER": click.prompt("Its API; compat is OpenAI's", provider, type=_PROVIDERS),
        "LLM_API_KEY": _secret("API key (hidden; Enter skips)") or known.get("LLM_API_KEY", ""),
        "LLM_MODEL": click.prompt("Model", known.get("LLM_MODEL")).strip(),
    }


_PARTS = (
    _Part("TELEGRAM_BOT_TOKEN", "TELEGRAM_", _ask_for_token),
    _Part("LLM_BASE_URL", "LLM_", _ask_for_model),
)


def _text(question: str, hide_input: bool = False) -> str:
    return str(click.prompt(question, "", hide_input, show_default=False)).strip()


def _secret(question: str) -> str:
    return _text(question, hide_input=sys.stdin.isatty())  # a pipe has no echo to turn off


def _env_file(values: Variables) -> str:
    usual = ("TELEGRAM_BOT_TOKEN", "LLM_PROVIDER", "LLM_BASE_URL", "LLM_API_KEY", "LLM_MODEL")
    lines = [f"{k}={_quoted(v)}" for k, v in (dict.fromkeys(usual, "") | values).items()]
    return "\n".join(["# This file holds secrets. `proteus-bot doctor` checks it.", *lines, ""])


def _quoted(value: str) -> str:
    """Only where needed, as `docker run --env-file` would keep the quotes."""
    if re.fullmatch(r"[^\s#'\"\\]*", value):
        return value
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"


def _create(path: Path, text: str, mode: int = 0o666) -> None:
    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, mode)

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "x", encoding="utf-8", opener=opener) as file:
            file.write(text)
    except FileExistsError:
        click.echo(f"Kept {path}, which is already there")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another folder.") from None
    else:
        click.echo(f"Wrote {path}")
