"""One event to a completed task, with no Telegram and no model host.

python examples/hello_goal.py
"""

import asyncio

from proteus_bot import Bot, Event, Settings
from proteus_bot.goals import Plan, Raise, Task, Update
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, calls

bot = Bot(instructions="You look after an office.")


@bot.tool(effects=["waters"])
async def water(plant: str) -> str:
    """Water a plant."""
    print(f"Watering the {plant}")
    return "Watered."


@bot.reducer("soil.measured")
def note_moisture(event: Event) -> Update:
    return Update(f"plant:{event.data['plant']}", {"moisture": event.data["moisture"]})


@bot.attention("soil.measured")
def dry_soil(event: Event) -> Raise | None:
    if event.data["moisture"] < 0.2:
        return Raise("Look after the dry plant", grants=["waters"], key=event.data["plant"])
    return None


async def main() -> None:
    finished: asyncio.Queue[Event] = asyncio.Queue()
    bot.subscriber("goal.*")(finished.put)
    bot.settings, bot.store = Settings(), SQLiteStore(None)
    bot.provider = FakeModel(
        Plan(title="Water the fern", tasks=[Task(instruction="Water it.", tools=["water"])]),
        calls("water", plant="fern"),
        "The fern is watered.",
    )
    async with bot:
        await bot.publish(Event(type="soil.measured", data={"plant": "fern", "moisture": 0.1}))
        event = await finished.get()
        print(f"{event.type}: {event.data['result']}")
        if fern := await bot.world.get("plant:fern"):
            print(fern.describe())


if __name__ == "__main__":
    asyncio.run(main())
