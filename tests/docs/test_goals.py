"""The examples that act on events, and on time."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from proteus_bot import Bot, Event
from proteus_bot.goals import Plan, Task, Update
from proteus_bot.testing import calls
from tests.docs.scenarios import scenario
from tests.kit import eventually

TEAM = -1001000000001


def build(job, status):
    return Event(type="ci.build", data={"job": job, "run": 41, "status": status})


@scenario("automation.md", "Events and goals")
async def test_a_failed_build_is_looked_into(example, run_bot):
    bot = example.load().bot
    plan = Plan(title="Fix web", tasks=[Task(instruction="Look.", tools=["read_log", "rerun"])])
    tester = await run_bot(bot, plan, calls("read_log", run=41), calls("rerun", run=41), "Flaky.")
    topic = tester.telegram.group(TEAM, forum=True, admins=[1]).topic(7)
    await bot.publish(build("api", "passed"))
    await bot.publish(build("web", "failed"))
    assert "Approve rerun?" in (await topic.reply()).text
    assert "Flaky." in (await tester.press("Approve", chat=topic, user=1)).text
    assert tester.tool_results == ["ECONNRESET", "Started."]
    assert "job:web" in tester.model.requests[0].messages[-1].text
    assert (await bot.world.get("job:api", TEAM))["status"] == "passed"


@scenario("automation.md", "The world model")
async def test_failing_jobs_are_read_from_the_world(example, run_bot):
    docs, bot = example.load(), Bot()

    @bot.reducer("ci.build")
    def note_build(event):
        return Update(f"job:{event.data['job']}", docs.Job(**event.data), chat=TEAM)

    await run_bot(bot)
    await bot.publish(build("api", "passed"))
    await bot.publish(build("web", "failed"))
    await eventually(lambda: bot.world.get("job:web", TEAM))
    assert await docs.failing_jobs(bot, TEAM) == ["job:web"]
    assert await docs.failing_jobs(bot, 1001) == []


@scenario("automation.md", "Reminders")
async def test_the_tea_is_timed(example, run_bot):
    tester = await run_bot(example.load().bot)
    assert (await tester.say("/tea")).text == "Four minutes."
    await tester.advance(4 * 60)
    assert (await tester.chat.reply()).text == "⏰ The tea is ready."


@scenario("automation.md", "Scheduled jobs")
async def test_the_stand_up_is_announced_on_time(example, run_bot):
    tester = await run_bot(example.load().bot)
    team = tester.telegram.group(TEAM)
    now = datetime.now(ZoneInfo("Europe/Berlin"))
    due = now.replace(hour=9, minute=0, second=1)
    while due < now or due.weekday() > 4:
        due += timedelta(days=1)
    await tester.advance(due.timestamp() - now.timestamp())
    assert (await team.reply()).text == "Stand-up in 15 minutes."  # a late one would say so
