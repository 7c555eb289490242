"""A broadcast: under default settings among questions, or alone and as fast as it goes."""

import asyncio
import itertools
import random
import time
from dataclasses import replace

from benchmarks.bots.common import NEWS
from benchmarks.loads import chat_of, turn
from benchmarks.stage import Figures, Stage
from proteus_bot.testing.telegram import Chat

_TELEGRAMS_RATE = 30
_QUESTIONS_A_SECOND = 4


async def broadcast(stage: Stage, chats: int, style: str) -> Figures:
    """The latencies are those of answers to members of the audience, from the first moment on."""
    author, *audience = (chat_of(stage, number) for number in range(chats + 1))
    askers = itertools.cycle(random.Random(0).sample(audience, chats))
    reached: set[int] = set()
    latencies: list[float] = []
    sends, rate = 0, 0.0

    def note(chat: Chat) -> None:
        if NEWS in chat.texts:
            reached.add(chat.id)

    async def ask(chat: Chat) -> None:
        began = time.perf_counter()
        await turn(chat)
        latencies.append(time.perf_counter() - began)

    async def run(number: int) -> None:
        nonlocal sends, rate
        if not number:
            await turn(author)
            return
        author.send(f"/broadcast {style} {audience[0].id} {chats}")
        began = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            while len(reached) < chats and time.perf_counter() - began < stage.setup.window:
                group.create_task(ask(next(askers)))
                await asyncio.sleep(1 / _QUESTIONS_A_SECOND)
            sends = len(reached) + len(latencies)
            rate = sends / (time.perf_counter() - began)

    stage.telegram.on_change = note
    await stage.start()
    figures = await stage.measure(run, 1)
    prompt = sum(seconds <= 1 for seconds in latencies) / len(latencies)
    return replace(
        figures,
        latencies=latencies,
        cpu=figures.cpu / sends,
        store_cpu=figures.store_cpu / sends,
        note=f"{prompt:.1%} within 1 s, sends at {rate / _TELEGRAMS_RATE:.1%} of the rate",
    )


async def unpaced_broadcast(stage: Stage, chats: int) -> Figures:
    """The latency is that of the whole broadcast, and the CPU is for one chat."""
    author, *audience = (chat_of(stage, number) for number in range(chats + 1))

    async def run(number: int) -> None:
        reached = audience if number else [author]
        author.send(f"/broadcast stored {reached[0].id} {len(reached)}")
        for chat in reached:
            await chat.wait_for(NEWS)

    await stage.start()
    figures = await stage.measure(run, 1)
    return replace(
        figures,
        cpu=figures.cpu / chats,
        store_cpu=figures.store_cpu / chats,
        note=f"{chats / figures.seconds:,.0f} chats a second",
    )
