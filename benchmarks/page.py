"""The figures of a whole run, as the tables of docs/performance.md."""

import statistics
from collections.abc import Iterator, Mapping

from benchmarks.report import NAMES, head, line, number
from benchmarks.stage import PEERS, Figures
from benchmarks.workloads import Workload

Measured = dict[tuple[str, int], Figures]
"""By bot and size."""

_PEER_NAMES = [NAMES[peer] for peer in PEERS]
_CPU = ("CPU ms", _PEER_NAMES[0], "Ratio", _PEER_NAMES[1], "Ratio")
_TIME = ("Median ms", *_PEER_NAMES, "Peak MB", *_PEER_NAMES)
_GROWTH = ("CPU ms", "At 10 times", "Growth", "Median ms", "At 10 times", "Peak MB at 10 times")


def tables(workloads: Mapping[str, Workload], results: Mapping[str, Measured]) -> Iterator[str]:
    cpu, time, growth = [], [], []
    for name, measured in results.items():
        workload = workloads[name]
        if measured and workload.peers:
            for size in workload.sizes:
                labels = f"`{name}`", workload.label(size)
                figures = [measured.get((bot, size)) for bot in NAMES]
                cpu.append(line(*labels, *_cpu(*figures)))
                time.append(line(*labels, *map(_median, figures), *map(_megabytes, figures)))
        elif len(measured) == 2:
            growth.append(line(f"`{name}`", workload.label(workload.size), *_growth(measured)))
    for columns, rows in ((_CPU, cpu), (_TIME, time), (_GROWTH, growth)):
        if rows:
            yield "\n".join([head(("Workload", "Size", *columns), labels=2), *rows])


def _cpu(ours: Figures, *peers: Figures | None) -> Iterator[str]:
    yield number(ours.cpu * 1000)
    for peer in peers:
        yield from (number(peer.cpu * 1000), f"{peer.cpu / ours.cpu:.1f}") if peer else ("", "")


def _growth(measured: Measured) -> list[str]:
    usual, large = measured.values()
    cpu = number(usual.cpu * 1000), number(large.cpu * 1000), f"{large.cpu / usual.cpu:.1f}"
    return [*cpu, _median(usual), _median(large), _megabytes(large)]


def _median(figures: Figures | None) -> str:
    return number(statistics.median(figures.latencies) * 1000) if figures else ""


def _megabytes(figures: Figures | None) -> str:
    return number(figures.megabytes) if figures else ""
