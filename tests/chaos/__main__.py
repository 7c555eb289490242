"""The full runs. Each exits with 1 if a promise is broken, and then keeps its logs."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import click

from proteus_bot.bot.process import run_loop
from tests.chaos.run import Plan, run
from tests.chaos.soak import soak

PACED = {"chats": 80, "updates": 2000, "recipients": 1000}  # at 30 sends a second
SETUPS = {
    "redis-webhook": {},
    "redis-poll-paced": {"webhook": False, "is_paced": True, **PACED},
    "sqlite": {"webhook": False, "redis": False, "replicas": 1},
}
LARGEST_GROWTH = 1.1  # of the memory, from the first fifth of a soak to its end


def show(title, figures):
    click.echo(title)
    for name, value in figures.items():
        click.echo(f"  {name:<42}{value:>11,.0f}")


def conclude(folder, has_failed):
    if has_failed:
        raise click.ClickException(f"A promise is broken. The logs are in {folder}.")
    shutil.rmtree(folder)


@click.group(invoke_without_command=True)
@click.option("--seed", default=Plan.seed)
@click.option("--setup", "setups", type=click.Choice(SETUPS), multiple=True, default=list(SETUPS))
@click.pass_context
def main(ctx, seed, setups):
    """Run a crowd's updates through real processes, under faults."""
    for setup in () if ctx.invoked_subcommand else setups:
        folder = Path(tempfile.mkdtemp(prefix="chaos-"))
        # Not uvloop: it accepts one connection a pass, which starves a replica on a busy machine.
        report = asyncio.run(run(Plan(seed=seed, **SETUPS[setup]), folder))
        show(f"{setup}, seed {seed}", report.figures | report.violations)
        conclude(folder, any(report.violations.values()))


@main.command("soak")
@click.option("--redis", is_flag=True, help="Use Redis, and not SQLite.")
def soak_command(redis):
    """Run 100,000 turns over 10,000 chats through one process."""
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    report = run_loop(soak(folder, redis=redis))
    show("Memory in MB", {f"after {n:,} turns": size for n, size in report.megabytes.items()})
    show("The store", {**report.kept, "litter": len(report.litter)})
    sizes = list(report.megabytes.values())
    conclude(folder, report.litter or sizes[-1] > LARGEST_GROWTH * sizes[2])


main()
