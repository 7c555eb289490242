"""The CI story, with a point at each stage where a test can have the process die.

Run as a file, it is a bot that sends itself SIGKILL there. Its argument is a folder, in which it
notes each point that it passes.
"""

import os
import signal
import sys
from pathlib import Path

from proteus_bot import Bot, Event
from proteus_bot.goals import Plan, Raise, Task, Update
from proteus_bot.testing import FakeModel, calls

TEAM, TOPIC, ADMIN = -1001000000001, 7, 1
EVENT = Event(type="ci.failed", id="run-41")
POINTS = ["reduce", "attend", "plan", "task", "read", "propose", "rerun", "report", "result"]


def story(passing):
    """`passing` is awaited with the name of each point. The model needs no script, so it can be
    asked the same again by the next process."""

    async def answer(request):
        last = request.messages[-1]
        if request.schema:
            await passing("plan")
            tasks = [Task(instruction="Read the log."), Task(instruction="Rerun it.")]
            return Plan(title="Mend the build", tasks=tasks)
        if not last.results:
            is_first = "task, 1 of" in last.text
            await passing("task" if is_first else "propose")
            return calls("read_log" if is_first else "rerun")
        if last.results[0].name == "rerun":
            await passing("report")
        return last.results[0].text

    bot = Bot(provider=FakeModel(default=answer))

    @bot.reducer("ci.failed")
    async def count(event):
        await passing("reduce")
        job = await bot.world.get("job:web")
        return Update("job:web", {"failures": job["failures"] + 1 if job else 1})

    @bot.attention("ci.failed")
    async def failure(event):
        await passing("attend")
        return Raise("Mend the build", chat=TEAM, topic=TOPIC, grants=["reads"], cooldown=0)

    @bot.reducer("goal.done")
    async def result(event):
        await passing("result")

    @bot.tool(effects=["reads"], idempotent=True)
    async def read_log() -> str:
        await passing("read")
        return "ECONNRESET"

    @bot.tool(effects=["starts_jobs"])
    async def rerun() -> str:
        await passing("rerun")
        return "It passed."

    return bot


def passed(folder):
    log = Path(folder) / "passed"
    return log.read_text().split() if log.exists() else []


def die_once_at_each_point(folder):
    async def passing(point):
        before = passed(folder)
        with (Path(folder) / "passed").open("a") as log:
            print(point, file=log)
        if point not in before:
            os.kill(os.getpid(), signal.SIGKILL)

    return passing


if __name__ == "__main__":
    story(die_once_at_each_point(sys.argv[1])).run()
