"""The agent in a program of your own, with no bot and no store: python examples/agent_alone.py"""

import asyncio

from proteus_bot import Agent, provider_from_env, tool
from proteus_bot.agent import Finished, PendingCall, TextDelta, TextRetracted, ToolStarted
from proteus_bot.testing import FakeModel, calls

# Answers this program's one question until .env names a real model.
demo = FakeModel(
    [calls("find_flight", city="Lisbon"), calls("book_hotel", city="Lisbon", nights=2)],
    lambda request: " ".join(result.text for result in request.messages[-1].results),
)


async def find_flight(city: str) -> str:
    """Find the cheapest flight to a city."""
    return f"A flight to {city} costs 120 EUR."


@tool(confirm=True)
async def book_hotel(city: str, nights: int = 1) -> str:
    """Book the cheapest hotel in a city."""
    return f"{nights} nights in {city} are booked."


def ask(call: PendingCall) -> bool:
    return input(f"Run {call.tool} {call.arguments}? [y/N] ").strip().lower() == "y"


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        agent = Agent(model, tools=[find_flight, book_hotel])
        async for event in agent.stream("Find a flight to Lisbon and book 2 nights.", confirm=ask):
            match event:
                case TextDelta(text):
                    print(text, end="", flush=True)
                case TextRetracted():
                    print("\n(cut off, so it begins again)")
                case ToolStarted(tool=name):
                    print(f"(running {name})")
                case Finished(result):
                    print(f"\n({result.usage.total_tokens} tokens)")


if __name__ == "__main__":
    asyncio.run(main())
