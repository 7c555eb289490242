"""`python -m benchmarks`: runs the workloads, and prints each row as it is measured."""

import asyncio
import fnmatch
import shutil
import subprocess
import sys
import traceback
from dataclasses import replace

import click

from benchmarks import knowledge, report
from benchmarks.bill.table import bills
from benchmarks.bill.week import MIXES
from benchmarks.stage import PEER_VENV, PYTHONS, ROOT, Figures, staged
from benchmarks.workloads import WORKLOADS, Workload
from proteus_bot.bot.process import run_loop

_WHOLE_SECONDS = 3600
_NAMES = [*WORKLOADS, *MIXES, "knowledge"]


@click.command(epilog=f"Workloads: {', '.join(_NAMES)}")
@click.option("--only", metavar="A,B", help="Run only these workloads. * is a wildcard.")
@click.option("--quick", is_flag=True, help="Only the usual size, and no peer.")
@click.option("--size", type=click.IntRange(1), help="Use this as the usual size.")
@click.option("--whole", is_flag=True, help="Watch a broadcast to its end, not for a minute.")
@click.option("--seed", default=0, help="Draw another week for the bills.")
def main(only: str | None, quick: bool, size: int | None, whole: bool, seed: int) -> None:
    """Measure the bot on loopback, at the usual size and at ten times that, beside a peer."""
    patterns = [pattern.strip() for pattern in (only or "*").split(",")]
    names = [name for pattern in patterns for name in fnmatch.filter(_NAMES, pattern)]
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(_NAMES, pattern)]:
        raise click.UsageError(f"There is no workload {unknown[0]!r}. Use: {', '.join(_NAMES)}")
    if not shutil.which("redis-server"):
        raise click.ClickException("redis-server is not installed. `make bench` installs it.")
    chosen = {name: _adjusted(WORKLOADS[name], size, whole) for name in names if name in WORKLOADS}
    mixes = {n: replace(MIXES[n], chats=size or MIXES[n].chats) for n in names if n in MIXES}
    if not quick and (mixes or any(workload.has_peer for workload in chosen.values())):
        _install_peer()
    print(report.hardware(), flush=True)
    if chosen:
        print(f"\n{report.heading()}", flush=True)
    failed = [name for name, workload in chosen.items() if not _compare(name, workload, quick)]
    if mixes:
        print()
        for line in bills(mixes, seed, has_peer=not quick):
            print(line, flush=True)
    if "knowledge" in names:
        print()
        for line in knowledge.table(size or knowledge.PAGES):
            print(line, flush=True)
    if failed:
        raise click.ClickException(f"These workloads failed: {', '.join(failed)}")


def _adjusted(workload: Workload, size: int | None, whole: bool) -> Workload:
    setup = replace(workload.setup, window=_WHOLE_SECONDS) if whole else workload.setup
    return replace(workload, size=workload.size and (size or workload.size), setup=setup)


def _compare(name: str, workload: Workload, quick: bool) -> bool:
    bots = ["proteus", "peer"] if workload.has_peer and not quick else ["proteus"]
    measured: dict[tuple[str, int], Figures] = {}
    for size in workload.sizes[: 1 if quick else None]:
        for bot in bots:
            labels = (name, f"{size:,} {workload.unit}" if size else "", bot)
            try:
                figures = run_loop(_trial(workload, bot, size))
            except Exception:
                traceback.print_exc()
                print(report.failed_row(labels), flush=True)
                return False
            usual, ours = measured.get((bot, workload.size)), measured.get(("proteus", size))
            print(report.row(labels, figures, usual, ours), flush=True)
            measured[bot, size] = figures
    return True


async def _trial(workload: Workload, bot: str, size: int) -> Figures:
    seconds = 2 * workload.setup.patience + workload.setup.window
    async with staged(bot, workload.setup) as stage, asyncio.timeout(seconds):
        return await workload.load(stage, size)


def _install_peer() -> None:
    wanted = ROOT / "benchmarks" / "bots" / "peer-requirements.txt"
    installed = PEER_VENV / wanted.name
    if installed.exists() and installed.read_text() == wanted.read_text():
        return
    click.echo(f"Installing the peer in {PEER_VENV}", err=True)
    venv = [sys.executable, "-m", "venv", "--clear", str(PEER_VENV)]
    pip = [str(PYTHONS["peer"]), "-m", "pip", "install", "-q", "-r", str(wanted)]
    for command in (venv, pip):
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise click.ClickException("The peer could not be installed. --quick runs without it.")
    shutil.copy(wanted, installed)


if __name__ == "__main__":
    main()
