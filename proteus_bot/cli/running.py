"""The commands that run a bot."""

from pathlib import Path

import click

from proteus_bot.cli import dev
from proteus_bot.cli.display import note
from proteus_bot.errors import ConfigError

app_argument = click.argument("app", required=False)


@click.command()
@app_argument
@click.option(
    "--take-over", is_flag=True, help="Delete a webhook that stands in the way of polling."
)
@click.option("--or-dev", is_flag=True, help="With no token set, open the playground instead.")
def run(app: str | None, take_over: bool, or_dev: bool) -> None:
    """Run the bot on Telegram."""
    from proteus_bot.cli.loading import load_bot
    from proteus_bot.settings import Settings

    if or_dev and not Settings.load().telegram_bot_token:
        dev.open_instead_of_telegram(app)
        return
    bot = load_bot(app)
    bot.settings.take_over |= take_over
    bot.run()


@click.command()
@app_argument
def serve(app: str | None) -> None:
    """Serve the bot over HTTP, taking nothing from Telegram."""
    from proteus_bot.cli.loading import load_bot

    bot = load_bot(app)
    if not (bot.settings.api_token or bot.settings.events_secret):
        raise ConfigError(
            "PROTEUS_API_TOKEN is not set. Add a long random one to .env, for callers to send."
        )
    bot.run(receive=False)


@click.command()
@app_argument
def chat(app: str | None) -> None:
    """Talk to the bot in the terminal."""
    from proteus_bot.cli import terminal
    from proteus_bot.cli.loading import load_bot

    terminal.chat(load_bot(app))


@click.command()
@click.argument("question", nargs=-1)
@click.option("--app", metavar="APP", help="The bot to ask.")
def ask(question: tuple[str, ...], app: str | None) -> None:
    """Answer one question. Piped input is added to it.

    Exits with 0 for an answer, 1 for a failure, 2 for wrong usage, and 3 if a tool call was denied.
    """
    from proteus_bot.cli import terminal
    from proteus_bot.cli.loading import load_bot
    from proteus_bot.cli.stdin import piped_input

    if not app and question and question[0].endswith(".py") and Path(question[0]).is_file():
        note(f"This asks the built-in assistant. To ask your bot, write: --app {question[0]}")
    text = "\n\n".join(filter(None, [" ".join(question), piped_input()]))
    if not text.strip():
        raise click.UsageError("Give a question, or pipe one in.")
    raise SystemExit(terminal.ask(load_bot(app), text))


COMMANDS = (run, serve, chat, ask)
