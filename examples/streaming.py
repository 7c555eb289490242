"""Text as it is written, with tool events in between: python examples/streaming.py"""

import asyncio

from proteus_bot import Agent, provider_from_env
from proteus_bot.agent import Finished, TextDelta, TextRetracted, ToolStarted
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model.
demo = FakeModel(
    ["Let me look.", calls("get_weather", city="Oslo")], "Oslo has 3 C and snow.", pace=0.03
)


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return "3 C, snow"


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        async for event in Agent(model, tools=[get_weather]).stream("What is the weather in Oslo?"):
            match event:
                case TextDelta(text):
                    print(text, end="", flush=True)
                case TextRetracted():
                    print("\n(cut off, so it begins again)")
                case ToolStarted(tool=name, arguments=arguments):
                    print(f"({name} {arguments})")
                case Finished(result):
                    print(f"\n({result.usage.total_tokens} tokens)")


if __name__ == "__main__":
    asyncio.run(main())
