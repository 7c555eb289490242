"""The CI story in small, for tests to vary."""

from dataclasses import dataclass, field

from proteus_bot import Bot, Event
from proteus_bot.features.goals.goal import all_goals
from proteus_bot.goals import Plan, Raise, Task, Update
from tests.kit import eventually

TEAM, TOPIC, ADMIN, MEMBER = -1001000000001, 7, 1, 2
PLAN = Plan(title="Mend the build", tasks=[Task(instruction="Look, and rerun it.")])


@dataclass
class Watch:
    bot: Bot
    ran: list[str] = field(default_factory=list)


def watch(bot=None, **options):
    """`options` are those of the goal that a failed build raises."""
    built = Watch(bot or Bot("You watch builds."))
    bot = built.bot

    @bot.tool(effects=["reads"], idempotent=True)
    async def read_log() -> str:
        built.ran.append("read_log")
        return "ECONNRESET"

    @bot.tool(effects=["starts_jobs"])
    async def rerun() -> str:
        built.ran.append("rerun")
        return "Started."

    @bot.reducer("ci.*")
    async def note(event):
        return Update(f"job:{event.data['job']}", {"status": event.type})

    @bot.attention("ci.failed")
    async def failure(event):
        usual = {"chat": TEAM, "topic": TOPIC, "grants": ["reads"], "key": event.data["job"]}
        return Raise("Find out why the build failed", **usual | options)

    return built


def failed(job="web", **fields):
    return Event(type="ci.failed", data={"job": job}, **fields)


def team_topic(tester):
    return tester.telegram.group(TEAM, forum=True, admins=[ADMIN]).topic(TOPIC)


async def goals_in(store):
    return [goal async for goal in all_goals(store)]


async def ended(store, count=1):
    """The goals, oldest first, once that many have ended."""

    async def read():
        goals = (await goals_in(store))[::-1]
        return goals if sum(bool(goal.ending) for goal in goals) >= count else None

    return await eventually(read)


async def drained(bot):
    """Waits until every event published so far has been through attention."""
    marker = Event(type="marker")
    await bot.publish(marker)

    async def is_recorded():
        return any(await bot.running.store.get("events", marker.id))

    await eventually(is_recorded)
