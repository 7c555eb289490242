"""`proteus-bot search`: shows what the bot's knowledge gives the model for a question."""

from typing import TYPE_CHECKING

import click

from proteus_bot.errors import ConfigError
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.documents.knowledge import Passage


@click.command()
@click.argument("question")
@click.argument("app", required=False)
@click.option("--folder", metavar="FOLDER", help="Search this, instead of the bot's knowledge.")
def search(question: str, app: str | None, folder: str | None) -> None:
    """Show the passages that the model would get for a question. Safe beside a running bot."""
    from proteus_bot import logs
    from proteus_bot.bot.factories import knowledge_from
    from proteus_bot.bot.process import run_loop
    from proteus_bot.cli.loading import load_bot
    from proteus_bot.documents.knowledge import PASSAGES_A_TURN

    bot = load_bot(app)
    if (source := folder or bot.knowledge) is None:
        raise ConfigError(
            'There is no knowledge to search. Name an app with Bot(knowledge="faq/"), as in '
            "`proteus-bot search QUESTION bot.py`, or add --folder."
        )
    logs.configure(bot.settings.log_level.upper())

    async def find() -> "list[Passage]":
        async with knowledge_from(source, bot.settings) as knowledge:
            await knowledge.refresh()
            return await knowledge.search(question, PASSAGES_A_TURN)

    passages = run_loop(find())
    for number, passage in enumerate(passages, 1):
        _show(number, passage)
    if not passages:
        click.echo("No passage matches.")


def _show(number: int, passage: "Passage") -> None:
    page = f", page {passage.page}" if passage.page else ""
    heading = f": {passage.heading}" if passage.heading else ""
    click.secho(visible(f"[{number}] {passage.source}{page}{heading}"), bold=True)
    for line in passage.text.expandtabs().splitlines():
        click.echo(f"    {visible(line)}".rstrip())
    click.echo()
