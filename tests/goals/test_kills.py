"""Wherever the process dies, there is one goal, one approved execution and a report."""

import asyncio
import signal
import sys

import pytest

from proteus_bot.bot.factories import store_from
from proteus_bot.features.goals import events
from proteus_bot.goals import World
from proteus_bot.runs.audit import read_audit
from proteus_bot.settings import Settings
from proteus_bot.testing import TelegramSimulator
from tests.goals import story
from tests.goals.kit import goals_in, team_topic
from tests.kit import eventually


async def assert_told_once(store, topic, passed, *, cut_off):
    async def result():
        job = await World(store).get("job:web", story.TEAM)
        return job if job and "last_goal" in job.facts else None

    report = await topic.wait_for("✅ Mend the build")
    assert (await eventually(result))["failures"] == 1
    assert [goal.ending for goal in await goals_in(store)] == ["done"]
    assert passed().count("rerun") == 1
    decided = [(e.tool, e.decided_by, e.outcome) async for e in read_audit(store) if e.decided_by]
    assert decided == [("rerun", "1", "unknown" if cut_off else "ok")]
    assert ("outcome is unknown" if cut_off else "It passed.") in report.text


@pytest.mark.parametrize("point", [*story.POINTS, "stored", "card", "gate", "delivery"])
async def test_a_crash_at_each_stage(run_bot, any_store, point):
    passed, reached = [], asyncio.Event()

    async def passing(here):
        passed.append(here)
        if here == point and not reached.is_set():
            reached.set()
            await asyncio.Event().wait()
        if (here, point) in [("propose", "card"), ("report", "delivery")]:
            telegram.stall("sendMessage")

    bot = story.story(passing)
    tester = await run_bot(bot, model=bot.provider, store=any_store, streaming="off")
    telegram, topic = tester.telegram, team_topic(tester)

    async def crash():
        if point == "gate":
            await topic.wait_for("Approve rerun?")
        elif point in ("card", "delivery"):
            sends = 1 if point == "card" else 2
            await telegram.until(lambda: len(telegram.calls_to("sendMessage")) >= sends)
        elif point != "stored":
            await reached.wait()
        await tester.restart(crash=True)

    async def approve():
        await topic.wait_for("Approve rerun?")
        topic.press("Approve", user=story.ADMIN)

    await bot.publish(story.EVENT)
    is_after_the_gate = point in ("rerun", "report", "result", "delivery")
    for step in (approve, crash) if is_after_the_gate else (crash, approve):
        await step()
    assert not await bot.publish(story.EVENT)
    await assert_told_once(any_store, topic, lambda: passed, cut_off=point == "rerun")


@pytest.mark.e2e
@pytest.mark.timeout(300)
@pytest.mark.parametrize("back_end", ["sqlite", "redis"])
async def test_sigkill_at_every_stage_in_turn(back_end, tmp_path, request, spawn):
    async with TelegramSimulator(timeout=240) as telegram:
        topic = telegram.group(story.TEAM, forum=True, admins=[story.ADMIN]).topic(story.TOPIC)
        variables = telegram.env | {
            "PROTEUS_DATA_DIR": str(tmp_path),
            "PROTEUS_NAME": tmp_path.name,
            "PROTEUS_LEASE_SECONDS": "0.5",
            "PROTEUS_SEND_RATE": "0",
            "REDIS_URL": request.getfixturevalue("redis_url") if back_end == "redis" else "",
        }
        store = store_from(Settings.load(variables), exclusive=False)
        await store.open()
        await events.publish(store, story.EVENT, events.Cause())
        exits, processes = [], []

        async def supervise():
            while True:
                command = sys.executable, story.__file__, tmp_path
                processes.append(await spawn(*command, env=variables, stdout=None, stderr=None))
                exits.append(await processes[-1].wait())

        supervisor = asyncio.create_task(supervise())
        try:
            await topic.wait_for("Approve rerun?")
            processes[-1].kill()  # at the gate
            topic.press("Approve", user=story.ADMIN)
            await assert_told_once(store, topic, lambda: story.passed(tmp_path), cut_off=True)
        finally:
            supervisor.cancel()
            await store.close()
    assert exits == [-signal.SIGKILL] * (len(story.POINTS) + 1)
