import subprocess
import sys

import pytest

from benchmarks.stage import ROOT
from benchmarks.workloads import GROUPS


def report_of(*options):
    command = [sys.executable, "-m", "benchmarks", "--quick", *options]
    *_, columns, _, cells = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return dict(zip(*(map(str.strip, x.split("|")) for x in (columns, cells)), strict=True))


def test_a_workload_runs_and_is_reported():
    row = report_of("--only", "approvals")
    assert (row["Workload"], row["Refusals"]) == ("approvals", "0")
    assert float(row["CPU ms"]) > float(row["Of it the database"]) > 0


@pytest.mark.parametrize("name", ["broadcast", "broadcast-gather-sqlite"])
def test_a_broadcast_is_reported_with_its_answers(name):
    row = report_of("--only", name, "--size", "10", "--whole")
    assert row["Size"] == "10 chats"
    assert "within 1 s, sends at" in row["Note"]


def test_an_unpaced_broadcast_is_reported_with_its_speed():
    assert "chats a second" in report_of("--only", "broadcast-unpaced", "--size", "10")["Note"]


@pytest.mark.parametrize(
    ("name", "note"),
    [("flow-sleeps", "a step"), ("flow-questions-sqlite", "a step"), ("flow-waiting", "begin one")],
)
def test_flows_are_reported_with_the_cost_of_one(name, note):
    assert report_of("--only", name, "--size", "3")["Note"].endswith(note)


def test_large_files_are_reported_with_their_memory():
    row = report_of("--only", "files-pdf-sqlite", "--size", "1")
    assert row["Note"].startswith("1 answered by the model")
    assert float(row["Peak MB"]) > 20


@pytest.mark.parametrize("name", ["documents-pdf", "photos", "shelf"])
def test_files_are_read_and_not_refused(name):
    assert float(report_of("--only", name, "--size", "100")["CPU ms"]) > 0


def test_a_conversion_is_reported_with_the_other_chats_answers():
    row = report_of("--only", "converting-xlsx", "--size", "100")
    assert "with no file the median is" in row["Note"]


def test_a_week_is_billed_with_the_context_kept():
    row = report_of("--only", "bill-ordinary", "--size", "1")
    assert row["Context kept"] == "100.0%"
    assert "0" not in (row["Cache reads"], row["Summaries"])


def test_knowledge_is_reported_at_ten_times_the_pages():
    command = [sys.executable, "-m", "benchmarks", "--only", "knowledge", "--size", "2"]
    assert "| A file for each page | 20 |" in subprocess.check_output(command, cwd=ROOT, text=True)


@pytest.mark.e2e
@pytest.mark.timeout(600)
def test_every_feature_is_measured():
    command = [sys.executable, "-m", "benchmarks", "--quick", "--only", "features", "--size", "2"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    rows = [line.split(" | ") for line in printed.splitlines() if "| proteus |" in line]
    assert len(rows) >= len(GROUPS["features"])
    assert {row[11] for row in rows} == {"0"}  # refusals
