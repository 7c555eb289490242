"""An agent with one tool, and no Telegram: python examples/one_tool.py"""

import asyncio

from proteus_bot import Agent, provider_from_env
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model.
demo = FakeModel(calls("get_weather", city="Paris"), "It is 21 C and sunny in Paris.")


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    print(f"(looking up {city})")
    return "21 C, sunny"


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        result = await Agent(model, tools=[get_weather]).run("What is the weather in Paris?")
    print(result.text)


if __name__ == "__main__":
    asyncio.run(main())
