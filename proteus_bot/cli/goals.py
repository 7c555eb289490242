"""The command that shows what the bot has done on its own."""

from typing import TYPE_CHECKING

import click

from proteus_bot.cli.data import with_store
from proteus_bot.cli.display import when
from proteus_bot.errors import ConfigError
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.store import SessionStore


@click.command()
@click.argument("goal_id", metavar="[ID]", required=False)
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
def goals(goal_id: str | None, limit: int) -> None:
    """List goals, the newest first, or show one's path stage by stage.

    With an event's id, say what became of that event.
    """
    with_store(lambda store: _show(store, goal_id) if goal_id else _list(store, limit))


async def _list(store: "SessionStore", limit: int) -> None:
    from proteus_bot.features.goals.goal import all_goals

    async for goal in all_goals(store):
        click.echo(visible(f"{goal.id} {when(goal.path[0].at)} {goal.status:<9} {goal.title}"))
        if not (limit := limit - 1):
            return


async def _show(store: "SessionStore", name: str) -> None:
    from proteus_bot.features.goals import events
    from proteus_bot.features.goals.goal import find_goal, merged_key
    from proteus_bot.features.goals.intake import EVENT_RECORD

    if goal := await find_goal(store, name):
        [merged] = await store.counters(merged_key(goal.id))
        click.echo(visible(f"{goal.title} ({goal.status})"))
        click.echo(f"{goal.steps} model calls, {goal.tokens} tokens, {merged} events merged")
        for line in goal.path:
            click.echo(visible(f"{when(line.at)} {line.stage:<9} {line.text}"))
    elif value := (await store.get(events.SCOPE, name))[0]:
        record = EVENT_RECORD.decode(value)
        click.echo(visible(record.event.model_dump_json()))
        click.echo(visible(record.outcome))
    else:
        raise ConfigError(f"No goal or event has the id {name!r}. See `proteus-bot goals`.")
