"""The `proteus-bot` command. A command imports what it needs when it runs, to keep help quick."""

import gc
from typing import Any

import click

from proteus_bot.cli import data, dev, doctor, goals, history, init, running, search, usage
from proteus_bot.errors import ConfigError

_ALLOCATIONS_WHILE_IMPORTING = 500_000


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="proteus-bot")
def main() -> None:
    """Telegram bots driven by an LLM agent.

    APP is a Python file or module:attribute. Without it, the built-in assistant runs.
    Settings come from the environment and from .env in the working folder.
    """
    # Importing makes many objects and little garbage, so looking for some only slows the start.
    gc.set_threshold(_ALLOCATIONS_WHILE_IMPORTING)


for command in (
    init.init,
    dev.dev,
    doctor.doctor,
    *running.COMMANDS,
    search.search,
    goals.goals,
    history.history,
    usage.usage,
    *data.COMMANDS,
):
    main.add_command(command)
