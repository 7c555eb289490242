"""`python -m benchmarks.tracing MODE`: the CPU of a turn with one call, by how it is traced.

The simulator and the scripted model share the process, so only the differences are the tracer's.
"""

import asyncio
import statistics
import time

import click

from proteus_bot import Bot
from proteus_bot.llm import Request, ToolCall
from proteus_bot.testing import BotTester, FakeModel, calls

_ROUNDS, _CHATS = 40, 50


async def find(order: int) -> str:
    """Look up an order."""
    return "Shipped."


def _answer(request: Request) -> str | ToolCall:
    return "It has shipped." if request.messages[-1].results else calls("find", order=7)


def _switch_on(is_sampled: bool) -> None:
    """With no exporter, whose cost is its own."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, sampling

    sampler = sampling.DEFAULT_ON if is_sampled else sampling.DEFAULT_OFF
    trace.set_tracer_provider(TracerProvider(sampler))


async def _milliseconds(settings: dict[str, bool]) -> float:
    rounds, model = [], FakeModel(default=_answer)
    async with BotTester(Bot(tools=[find]), model=model, streaming="off", **settings) as tester:
        for number in range(_ROUNDS):
            chats = [tester.telegram.private(1 + number * _CHATS + n) for n in range(_CHATS)]
            began = time.process_time()
            await asyncio.gather(*(tester.say("Where is it?", chat=chat) for chat in chats))
            rounds.append((time.process_time() - began) / _CHATS * 1000)
    return statistics.median(rounds)


@click.command()
@click.argument("mode", type=click.Choice(["off", "unsampled", "on", "content"]))
def main(mode: str) -> None:
    if mode != "off":
        _switch_on(mode != "unsampled")
    settings = {"trace_content": True} if mode == "content" else {}
    print(f"{mode}: {asyncio.run(_milliseconds(settings)):.2f} ms a turn")


if __name__ == "__main__":
    main()
