from benchmarks import page
from benchmarks.stage import Figures
from benchmarks.workloads import WORKLOADS


def figures(milliseconds):
    return Figures([0.5], 1, milliseconds / 1000, 0, 70, 0)


def test_a_peer_is_compared_at_each_size_and_a_missing_one_is_blank():
    measured = {
        (bot, n): figures(ms) for bot, ms in [("proteus", 2), ("dbos", 50)] for n in (100, 1000)
    }
    cpu, _ = page.tables(WORKLOADS, {"flow-steps": measured})
    assert cpu.splitlines()[-1] == "| `flow-steps` | 1,000 steps | 2.00 |  |  | 50.0 | 25.0 |"


def test_growth_is_given_and_a_failed_workload_is_left_out():
    measured = {("proteus", 5): figures(4), ("proteus", 50): figures(30)}
    [table] = page.tables(WORKLOADS, {"note": measured, "poll": {}})
    assert table.splitlines()[2:] == ["| `note` | 5 notes | 4.00 | 30.0 | 7.5 | 500 | 500 | 70.0 |"]
