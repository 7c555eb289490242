"""`python -m benchmarks`: runs the workloads, and prints each row as it is measured."""

import asyncio
import fnmatch
import shutil
import subprocess
import sys
import traceback
from dataclasses import replace

import click

from benchmarks import kills, knowledge, page, postgres, report
from benchmarks.bill.table import bills
from benchmarks.bill.week import MIXES
from benchmarks.stage import PEER_VENV, PEERS, PYTHONS, ROOT, Figures, Setup, staged
from benchmarks.workloads import GROUPS, WORKLOADS, Workload
from proteus_bot.bot.process import run_loop

_WHOLE_SECONDS = 3600
_NAMES = [*WORKLOADS, *MIXES, "knowledge", "killed"]


@click.command(epilog=f"Workloads: {', '.join(_NAMES)}. Groups: {', '.join(GROUPS)}.")
@click.option("--only", metavar="A,B", help="Run only these workloads or groups. * is a wildcard.")
@click.option("--quick", is_flag=True, help="Only the usual size, and no peer.")
@click.option("--size", type=click.IntRange(1), help="Use this as the usual size.")
@click.option("--whole", is_flag=True, help="Watch a broadcast to its end, not for a minute.")
@click.option("--seed", default=0, help="Draw another week for the bills.")
def main(only: str | None, quick: bool, size: int | None, whole: bool, seed: int) -> None:
    """Measure the bot on loopback, at the usual size and at ten times that, beside two peers."""
    given = [word.strip() for word in (only or "*").split(",")]
    patterns = [pattern for word in given for pattern in GROUPS.get(word, [word])]
    names = [name for pattern in patterns for name in fnmatch.filter(_NAMES, pattern)]
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(_NAMES, pattern)]:
        raise click.UsageError(f"There is no workload {unknown[0]!r}. Use: {', '.join(_NAMES)}")
    if not shutil.which("redis-server"):
        raise click.ClickException("redis-server is not installed. `make bench` installs it.")
    chosen = {name: _adjusted(WORKLOADS[name], size, whole) for name in names if name in WORKLOADS}
    mixes = {n: replace(MIXES[n], chats=size or MIXES[n].chats) for n in names if n in MIXES}
    peers = {peer for workload in chosen.values() for peer in workload.peers}
    peers.update(PEERS if "killed" in names else (), ["peer"] if mixes else ())
    if not quick and "dbos" in peers and not postgres.programs():
        raise click.ClickException("Postgres is not installed. `make bench` installs it.")
    if not quick and peers:
        _install_peer()
    print(report.hardware(), flush=True)
    if chosen:
        print(f"\n{report.heading()}", flush=True)
    results = {name: _compare(name, workload, quick) for name, workload in chosen.items()}
    for table in () if quick else page.tables(chosen, results):
        print(f"\n{table}", flush=True)
    if "killed" in names:
        print()
        bots = ["proteus", *(() if quick else PEERS)]
        for line in kills.table(bots, size or kills.CHATS, Setup()):
            print(line, flush=True)
    if mixes:
        print()
        for line in bills(mixes, seed, has_peer=not quick):
            print(line, flush=True)
    if "knowledge" in names:
        print()
        for line in knowledge.table(size or knowledge.PAGES):
            print(line, flush=True)
    if failed := [name for name, measured in results.items() if not measured]:
        raise click.ClickException(f"These workloads failed: {', '.join(failed)}")


def _adjusted(workload: Workload, size: int | None, whole: bool) -> Workload:
    setup = replace(workload.setup, window=_WHOLE_SECONDS) if whole else workload.setup
    return replace(workload, size=workload.size and (size or workload.size), setup=setup)


def _compare(name: str, workload: Workload, quick: bool) -> page.Measured:
    """Nothing, if any trial fails."""
    bots = ["proteus", *(() if quick else workload.peers)]
    measured: page.Measured = {}
    for size in workload.sizes[: 1 if quick else None]:
        for bot in bots:
            labels = (name, workload.label(size), bot)
            try:
                figures = run_loop(_trial(workload, bot, size))
            except Exception:
                traceback.print_exc()
                print(report.failed_row(labels), flush=True)
                return {}
            usual, ours = measured.get((bot, workload.size)), measured.get(("proteus", size))
            print(report.row(labels, figures, usual, ours), flush=True)
            measured[bot, size] = figures
    return measured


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
