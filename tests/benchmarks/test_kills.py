from benchmarks import kills
from benchmarks.stage import Setup


def test_a_kill_inside_a_tool_charges_once_and_answers_everyone():
    setup = Setup(env={"PROTEUS_LEASE_SECONDS": "2"})
    *_, row = kills.table(["proteus"], 3, setup)
    assert row.startswith("| proteus_bot | 3 | 3 | 0 | 3 |")
