"""The figures as a Markdown table."""

import os
import platform
import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.stage import Figures

NAMES = {"proteus": "proteus_bot", "peer": "Plain peer", "dbos": "DBOS peer"}
_COLUMNS = (
    "Workload",
    "Size",
    "Bot",
    "CPU ms",
    "Of it the database",
    "Growth",
    "Peer's CPU ratio",
    "Median ms",
    "95% ms",
    "Per second",
    "Peak MB",
    "Refusals",
    "Note",
)
_LEGEND = """\
CPU is for one operation, such as a turn or an approval's round trip. It counts the bot and its
database, and leaves out the simulator and the model host, which do share the cores.
Growth is that CPU over the CPU at the usual size: about 1 where the size counts operations, and up
to 10 where it makes each one larger.
Memory is one replica's. On Linux, both count the processes that convert files.
Refusals are the simulator's, such as 429s.
In a broadcast, CPU is for one message sent, and the times are those of live answers.
The peer is aiogram 3.31 with Pydantic AI 2.85, and dbos is the same under DBOS 3.9 on Postgres.
A peer's ratio is its CPU over this bot's."""


def heading() -> str:
    return f"{_LEGEND}\n\n{head(_COLUMNS, labels=3)}"


def head(columns: Sequence[str], labels: int) -> str:
    """The columns after the labels are numbers."""
    return f"{line(*columns)}\n{'|---' * labels}{'|--:' * (len(columns) - labels)}|"


def row(
    labels: tuple[str, str, str], figures: Figures, usual: Figures | None, ours: Figures | None
) -> str:
    """`usual` is the same bot at the usual size, and `ours` what a peer is compared with."""
    latencies = sorted(figures.latencies)
    numbers = (
        figures.cpu * 1000,
        figures.store_cpu * 1000,
        figures.cpu / usual.cpu if usual else 0,
        figures.cpu / ours.cpu if ours else 0,
        statistics.median(latencies) * 1000,
        latencies[len(latencies) * 95 // 100] * 1000,
        len(latencies) / figures.seconds,
        figures.megabytes,
    )
    return line(*labels, *map(number, numbers), str(figures.refusals), figures.note)


def failed_row(labels: tuple[str, str, str]) -> str:
    return line(*labels, "failed", *[""] * (len(_COLUMNS) - 4))


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def number(value: float) -> str:
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}" if value else ""


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text() if info.exists() else "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    redis = subprocess.check_output(["redis-server", "--version"], text=True).split("v=")[1]
    return (
        f"{named[1] if named else platform.machine()}, {cores} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"Redis {redis.split()[0]} with AOF."
    )
