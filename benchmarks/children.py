"""What child processes use, such as a bot's converters. Only Linux tells."""

import os
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc")


def cpu_seconds(parent: int) -> float:
    """Of those that run, and those that have ended."""
    ticks = sum(_times(parent)[2:]) + sum(sum(_times(child)) for child in _children(parent))
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_seconds_with(parent: int) -> float:
    return cpu_seconds(parent) + sum(_times(parent)[:2]) / os.sysconf("SC_CLK_TCK")


def megabytes_with(parent: int) -> float:
    """Resident now, the parent's included. Pages that they share count for each."""
    pages = sum(int(x) for pid in (parent, *_children(parent)) for x in _read(pid, "statm")[1:2])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def _children(parent: int) -> list[int]:
    """But for one that has not yet begun its own program, and so shows its parent's memory."""
    found = map(int, _read(parent, f"task/{parent}/children"))
    return [child for child in found if _read(child, "cmdline") != _read(parent, "cmdline")]


def _times(pid: int) -> list[int]:
    """User and system ticks: its own, and then those of its ended children."""
    return [int(ticks) for ticks in _read(pid, "stat")[13:17]]


def _read(pid: int, name: str) -> list[str]:
    with suppress(OSError):  # it has just ended
        return (_PROC / str(pid) / name).read_text().split()
    return []
