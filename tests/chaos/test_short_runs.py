from tests.chaos.run import Plan, run
from tests.chaos.soak import soak


async def test_replicas_keep_their_promises_under_faults(tmp_path):
    kinds = ("kill -9", "freeze", "Redis restart", "deploy")
    crowd = {"chats": 20, "updates": 160, "recipients": 100, "cap": 100_000, "pause": 0.6}
    outage = {"outages": ("503", "refused"), "outage_begins": 0.5, "outage_seconds": 2}
    plan = Plan(
        replicas=2, kinds=kinds, rounds=1, lease_seconds=0.5, patience=60, **crowd, **outage
    )
    report = await run(plan, tmp_path)
    assert report.violations == dict.fromkeys(report.violations, 0)
    assert report.figures["updates"] > 160
    for figure in (
        *("flows", "steps run"),
        *("gated calls run", "payments", "files", "files left on a shelf", "summaries asked for"),
        *("cards edited", "cards refused with a reason"),
        *("/forget", "users who met their cap", "hand-offs"),
    ):
        assert report.figures[figure], figure
    assert report.figures.keys() & set(kinds)


async def test_finished_turns_leave_only_histories_and_what_expires(tmp_path):
    report = await soak(tmp_path, redis=False, turns=200, chats=100)
    assert report.litter == []
    assert (report.kept["chat sessions"], report.kept["turns of history"]) == (100, 200)
