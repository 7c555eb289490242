"""Flows: long ones, ones that wait between their steps, and a great many that wait."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from benchmarks.loads import REPEATS, chat_of, command, expect, over_http, turn
from benchmarks.script import new_ticket
from benchmarks.stage import Figures, Stage
from proteus_bot.messaging.flows import MAX_FLOWS

_RUNS = 3
_WARM_UP_STEPS = 3


async def steps(stage: Stage, count: int, name: str) -> Figures:
    return await _measure(
        stage, count, lambda n, size: command(chat_of(stage, n), f"/{name} {size}")
    )


async def questions(stage: Stage, count: int, name: str) -> Figures:
    async def go_through(number: int, size: int) -> None:
        chat = chat_of(stage, number)
        chat.send(f"/{name} {size} {(ticket := new_ticket())}")
        for asked in range(size):
            await chat.wait_for(f"Question {asked}")
            chat.press("Yes")
        await chat.wait_for(ticket)

    return await _measure(stage, count, go_through)


async def questions_over_http(stage: Stage, count: int, name: str) -> Figures:
    async def go_through(number: int, size: int) -> None:
        said = await over_http(stage, number, f"/{name} {size} {(ticket := new_ticket())}")
        for asked in range(size):
            expect(f"Question {asked}", said)
            said = await over_http(stage, number, "Yes")
        expect(ticket, said)

    return await _measure(stage, count, go_through)


async def waiting(stage: Stage, flows: int) -> Figures:
    """Ordinary turns in the process that has begun them all. Each person's last one asks."""

    async def begin(number: int) -> None:
        chat = chat_of(stage, number + REPEATS + 1)
        for _ in range(MAX_FLOWS - 1):
            chat.send("/rest")
        await command(chat, "/wonder")

    await stage.start(BENCH_FEATURE="flows")
    begun = await stage.measure(begin, max(flows // MAX_FLOWS - 1, 1), 5)
    figures = await stage.measure(lambda n: turn(chat_of(stage, n)), REPEATS)
    return replace(figures, note=f"{begun.cpu / MAX_FLOWS * 1000:.2f} ms to begin one")


async def _measure(stage: Stage, count: int, run: Callable[[int, int], Awaitable[None]]) -> Figures:
    """The CPU is for a whole flow, from its command to its last word, with no other at work."""
    await stage.start(BENCH_FEATURE="flows")
    figures = await stage.measure(lambda n: run(n, count if n else _WARM_UP_STEPS), _RUNS)
    return replace(figures, note=f"{figures.cpu / count * 1000:.2f} ms a step")
