import subprocess
import sys

from benchmarks.stage import ROOT


def test_a_workload_runs_and_is_reported():
    command = [sys.executable, "-m", "benchmarks", "--quick", "--only", "approvals"]
    *_, columns, _, cells = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    row = dict(zip(*(map(str.strip, x.split("|")) for x in (columns, cells)), strict=True))
    assert (row["Workload"], row["Refusals"]) == ("approvals", "0")
    assert float(row["CPU ms"]) > float(row["Of it Redis"]) > 0
