"""A build fails. With nobody asking, the bot reads its log, offers to rerun it, and reports.

    proteus-bot dev examples/ci_watch.py

Send /fail, and open the Staff chat, which then appears. On Telegram, set CI_CHAT to your group's
id, and have your CI system post its events to /events.
"""

import os
from typing import Literal

from pydantic import BaseModel

from proteus_bot import Bot, Context, Event
from proteus_bot.goals import Ignore, Raise, Update

TEAM = int(os.environ.get("CI_CHAT", "-1001000000001"))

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
async def rerun(run: int) -> str:
    """Run a job again."""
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
    # It may read unasked. A rerun has another effect, so that needs a card.
    objective = "Find out with read_log why the build failed, and rerun it if it is flaky"
    return Raise(objective, chat=TEAM, grants=["reads"], key=str(build.run))


@bot.command("fail")
async def fail(ctx: Context, argument: str) -> str:
    """Pretend that a build has failed"""
    if not ctx.user.is_owner:
        return "Only an owner may do that."
    run = (await ctx.data.get("run", int) or 40) + 1
    await ctx.data.set("run", run)
    await bot.publish(Event(type="ci.build", data={"job": "web", "run": run, "status": "failed"}))
    return f"Run {run} has failed. The staff's chat will hear of it."
