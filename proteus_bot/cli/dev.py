"""`proteus-bot dev`: the playground."""

import os
import sys
from pathlib import Path

import click

_HOW_TO_CONNECT = (
    "To connect real Telegram, put a token from @BotFather and your model's host in .env, "
    "as .env.example shows. Then start again."
)


@click.command()
@click.argument("app", required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8765, or any if taken]")
@click.option("--scripted", is_flag=True, help="Use the scripted stand-in even if a model is set.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def dev(app: str | None, port: int | None, scripted: bool, no_browser: bool) -> None:
    """Try the bot on a chat page, with no token. It reloads as you edit."""
    if app is None and Path("bot.py").is_file():
        click.echo("This is the built-in assistant. For yours: proteus-bot dev bot.py", err=True)
    open_playground(app, port=port, is_scripted=scripted, may_browse=not no_browser)


def open_instead_of_telegram(app: str | None) -> None:
    click.echo(f"No token is set, so this is the playground. {_HOW_TO_CONNECT}")
    open_playground(app)


def open_playground(
    app: str | None, *, port: int | None = None, is_scripted: bool = False, may_browse: bool = True
) -> None:
    import asyncio
    import tempfile
    import threading
    import webbrowser
    from contextlib import AsyncExitStack

    from proteus_bot import logs
    from proteus_bot.bot.process import until_signalled
    from proteus_bot.cli.loading import split_app
    from proteus_bot.testing.playground.scene import Scene
    from proteus_bot.testing.playground.server import serving
    from proteus_bot.testing.playground.supervisor import Supervisor

    source = Path(split_app(app)[0]) if app else None
    command = [sys.executable, "-P", "-m", "proteus_bot.cli.dev_bot", app or ""]
    command += ["--scripted"] if is_scripted else []
    stack = AsyncExitStack()

    async def start() -> None:
        scene = Scene(source.name if source else "Assistant")
        data_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="proteus-playground-"))
        await stack.enter_async_context(scene.telegram)
        url = await stack.enter_async_context(serving(scene, port))
        click.echo(f"The playground is at {click.style(url, bold=True)} (Ctrl-C stops it)")
        if may_browse and has_screen():  # in a thread, as some browsers return only when closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await Supervisor(scene, command, source.parent if source else None, data_dir).run()

    logs.configure("WARNING")
    asyncio.run(until_signalled(start, stack.aclose))


def has_screen() -> bool:
    """Without a display, `webbrowser` would take over the terminal with a text browser."""
    if not sys.stdout.isatty():
        return False
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
