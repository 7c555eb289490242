"""Finds the `Bot` that a command line names."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from proteus_bot.bot import Bot
from proteus_bot.envfile import read_env_file
from proteus_bot.errors import ConfigError
from proteus_bot.redaction import redact

_ASSISTANT = "proteus_bot.cli.assistant:bot"
_STARTS_ITSELF = 'The app starts its bot when imported. Put that under `if __name__ == "__main__":`'


def load_bot(app: str | None) -> Bot:
    _export_env_file()
    source, attribute = split_app(app or _ASSISTANT)
    with _no_bot_starting():
        module = _import(source)
    if attribute:
        if not isinstance(bot := getattr(module, attribute, None), Bot):
            raise ConfigError(
                f"{source} has no Bot named {attribute}. Check the name after the colon."
            )
        return bot
    bots = {
        id(value): (name, value) for name, value in vars(module).items() if isinstance(value, Bot)
    }
    if not bots:
        raise ConfigError(
            f"{source} has no Bot. Add `bot = Bot(instructions=...)` at its top level."
        )
    if len(bots) > 1:
        names = [name for name, _ in bots.values()]
        raise ConfigError(
            f"{source} has several bots: {', '.join(names)}. Name one, as {source}:{names[0]}"
        )
    return next(iter(bots.values()))[1]


def split_app(app: str) -> tuple[str, str]:
    source, _, attribute = app.rpartition(":")
    return (source, attribute) if source and attribute.isidentifier() else (app, "")


def _export_env_file() -> None:
    """So that the app's own code finds its variables too."""
    for name, value in read_env_file().items():
        try:
            os.environ[name] = os.environ.get(name) or value
        except ValueError:
            raise ConfigError(
                f".env: {name!r} has a character that this system's environment cannot hold. "
                "Remove it, or set PYTHONUTF8=1."
            ) from None


@contextmanager
def _no_bot_starting() -> Iterator[None]:
    """A bare `bot.run()` in the app would otherwise take `doctor` or `dev` to the real Telegram."""

    def refuse(*_: object, **__: object) -> None:
        raise ConfigError(_STARTS_ITSELF)

    usual = Bot.run, Bot.start
    Bot.run, Bot.start = lambda *_, **__: None, refuse  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Bot.run, Bot.start = usual  # type: ignore[method-assign]


def _import(source: str) -> ModuleType:
    path = Path(source)
    is_file = path.suffix == ".py" or len(path.parts) > 1 or source.startswith(".")
    if is_file and not path.is_file():
        raise ConfigError(f"There is no file {source}. Give the path of your bot's .py file.")
    sys.path.insert(0, str(path.resolve().parent if is_file else Path.cwd()))
    try:
        return _import_file(path) if is_file else importlib.import_module(source)
    except ConfigError:
        raise
    except Exception as error:
        if not is_file and isinstance(error, ModuleNotFoundError) and error.name == source:
            raise ConfigError(
                f"There is no module {source}. Name a Python file, such as bot.py."
            ) from None
        raise ConfigError(redact(f"Cannot load {source}: {_located(error)}")) from None


def _import_file(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_app"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ConfigError(f"{path} is no Python file. Its name must end in .py.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _located(error: Exception) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f
        for f in frames
        if Path(f.filename).resolve().parent == Path(sys.path[0]) and Path(f.filename).exists()
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())
