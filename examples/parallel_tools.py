"""The calls of one response run at the same time: python examples/parallel_tools.py"""

import asyncio

from proteus_bot import Agent, provider_from_env
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model.
demo = FakeModel(
    [calls("find_flight", city="Lisbon"), calls("find_hotel", city="Lisbon", nights=2)],
    "The flight is 120 EUR, and two nights are 180 EUR.",
)


async def find_flight(city: str) -> dict[str, int]:
    """Find the cheapest flight to a city."""
    print("(searching for flights)")
    await asyncio.sleep(0.1)
    print("(found a flight)")
    return {"euros": 120}


async def find_hotel(city: str, nights: int = 1) -> dict[str, int]:
    """Find the cheapest hotel in a city."""
    print("(searching for hotels)")
    await asyncio.sleep(0.2)
    print("(found a hotel)")
    return {"euros": 90 * nights}


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        agent = Agent(model, tools=[find_flight, find_hotel], max_parallel_calls=4)
        result = await agent.run("What do a flight to Lisbon and two nights there cost?")
    print(result.text)


if __name__ == "__main__":
    asyncio.run(main())
