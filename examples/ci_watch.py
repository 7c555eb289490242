"""A build fails. The bot reads its log, asks the team whether to rerun it, and reports.

    python examples/ci_watch.py             the story, offline, with a scripted model
    proteus-bot run examples/ci_watch.py    for real: set CI_CHAT, CI_TOPIC and a secret for events

The two tools stand in for your CI system's API.
"""

import asyncio
import os
from typing import Literal

from pydantic import BaseModel

from proteus_bot import Bot, Context, Event
from proteus_bot.goals import Ignore, Plan, Raise, Task, Update

TEAM = int(os.environ.get("CI_CHAT", "-1001000000001"))
TOPIC = int(os.environ.get("CI_TOPIC", "7"))

bot = Bot(instructions="You watch a team's builds. Rerun a job only if its failure looks flaky.")


class Build(BaseModel):
    job: str
    run: int
    status: Literal["passed", "failed"]


@bot.tool(effects=["reads"], idempotent=True)
async def read_log(run: int) -> str:
    """Read the end of a run's log."""
    return f"run {run}: npm install: ECONNRESET while fetching left-pad"


@bot.tool(effects=["starts_jobs"])
async def rerun(ctx: Context, run: int) -> str:
    """Run a job again."""
    print(f"CI is asked to rerun {run}, under the key {ctx.idempotency_key}", flush=True)
    return f"Run {run} was started again, and passed."


@bot.reducer("ci.build")
def note_build(event: Event) -> Update:
    build = Build.model_validate(event.data)
    return Update(f"job:{build.job}", build, chat=TEAM)


@bot.attention("ci.build")
def failed_build(event: Event) -> Raise | Ignore:
    build = Build.model_validate(event.data)
    if build.status == "passed":
        return Ignore()
    return Raise(
        "Find out why the build failed", chat=TEAM, topic=TOPIC, grants=["reads"], key=build.job
    )


async def story() -> None:
    from proteus_bot.testing import BotTester, calls

    tasks = [
        Task(instruction="Read the log.", tools=["read_log"]),
        Task(instruction="Rerun the job if the failure is flaky.", tools=["rerun"]),
    ]
    script = [
        Plan(title="The build of web failed", tasks=tasks),
        calls("read_log", run=41),
        "A download was cut off, which is flaky.",
        calls("rerun", run=41),
        "A download was cut off. I reran the job, and it passed.",
    ]
    async with BotTester(bot, *script) as tester:
        admin = tester.telegram.user(1, "Ada")
        topic = tester.telegram.group(TEAM, forum=True, admins=[admin]).topic(TOPIC)
        await bot.publish(
            Event(type="ci.build", data={"job": "web", "run": 41, "status": "failed"})
        )
        print((await topic.reply()).text)
        topic.press("Approve", user=admin)
        print((await topic.reply()).text)


if __name__ == "__main__":
    asyncio.run(story())
