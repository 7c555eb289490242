"""The command that shows the whole bot's tokens and cost by day."""

import json
import time
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import click

from proteus_bot.cli.data import with_store

if TYPE_CHECKING:
    from proteus_bot.store import SessionStore

_KEPT_DAYS = 90  # as in runs/budgets.py, which is too slow to import for the help


@dataclass(frozen=True, slots=True)
class _Day:
    day: str
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float


@click.command()
@click.option("--days", default=_KEPT_DAYS, show_default=True, type=click.IntRange(1, _KEPT_DAYS))
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def usage(days: int, as_json: bool) -> None:
    """Show the tokens and the cost of each day (UTC) on which the model was used."""
    used = with_store(lambda store: _read(store, days))
    if as_json:
        for day in used:
            click.echo(json.dumps(asdict(day)))
    elif used:
        click.echo(_table(used))
    else:
        click.echo(f"No tokens were used {'today' if days == 1 else f'in the last {days} days'}.")


async def _read(store: "SessionStore", days: int) -> list[_Day]:
    """The oldest day first."""
    from proteus_bot.runs.budgets import spent_on
    from proteus_bot.sessions.records import DAY

    today, used = int(store.clock.now() // DAY), []
    for day in range(today - days + 1, today + 1):
        spent, cost = await spent_on(store, day)
        if spent.total_tokens or cost:
            date = time.strftime("%Y-%m-%d", time.gmtime(day * DAY))
            used.append(
                _Day(date, spent.input_tokens, spent.cache_read_tokens, spent.output_tokens, cost)
            )
    return used


def _table(used: list[_Day]) -> str:
    total = _Day(
        "Total",
        sum(day.input_tokens for day in used),
        sum(day.cached_tokens for day in used),
        sum(day.output_tokens for day in used),
        sum(day.cost for day in used),
    )
    rows = [["Day", "In", "Cached", "Out", "Cost"]]
    for day in [*used, total]:
        tokens = day.input_tokens, day.cached_tokens, day.output_tokens
        rows.append([day.day, *(f"{count:,}" for count in tokens), f"{day.cost:,.6f}"])
    rows = rows if total.cost else [row[:-1] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
