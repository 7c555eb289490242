"""A long flow keeps its place through short sleeps, and is not replayed after each."""

import asyncio

import pytest

from proteus_bot import Bot, Flow
from tests.conversation.kit import put_off
from tests.flows.kit import TEXTS


class Drip:
    """`/go COUNT` takes that many steps, with a short sleep after each."""

    def __init__(self, steps_take_place=True, last_sleep=0):
        self.bot, self.runs, self.done, self.is_far = Bot(), 0, [], asyncio.Event()

        async def pack(number):
            self.done.append(number)

        @self.bot.command("go")
        async def go(flow: Flow, count: str) -> str:
            self.runs += 1
            for number in range(int(count)):
                if steps_take_place:
                    await flow.step(pack, number)
                await flow.sleep(0.005)
                if number == 80:
                    self.is_far.set()
            await flow.sleep(last_sleep)
            return "Packed."


async def test_a_long_flow_is_not_replayed_at_each_short_sleep(run):
    tester = await run((drip := Drip()).bot)
    tester.chat.send("/go 150")
    await tester.chat.wait_for("Packed.", timeout=60)
    assert drip.done == list(range(150))
    assert drip.runs < 40


@pytest.mark.parametrize("bound", ["_MOST_NAPPING", "progress._NAPPING_SECONDS"])
async def test_past_a_bound_it_lets_go_at_each(run, monkeypatch, bound):
    monkeypatch.setattr(f"proteus_bot.features.flows.{bound}", 0)
    tester = await run((drip := Drip()).bot)
    tester.chat.send("/go 60")
    await tester.chat.wait_for("Packed.", timeout=60)
    assert drip.done == list(range(60))
    assert drip.runs > 40


async def test_it_lets_go_for_a_longer_sleep(run):
    tester = await run((drip := Drip(last_sleep=3600)).bot)
    tester.chat.send("/go 60")
    await put_off(tester.store, "flow:", 60)
    runs = drip.runs
    await tester.advance(3600)
    await tester.chat.wait_for("Packed.")
    assert drip.runs == runs + 1


async def test_one_that_only_sleeps_can_be_stopped(run):
    tester = await run((drip := Drip(steps_take_place=False)).bot)
    tester.chat.send("/go 9000")
    await drip.is_far.wait()
    tester.chat.send("/stop")
    await tester.chat.wait_for(TEXTS.flow_cancelled.format(title="go"))


async def test_a_restart_repeats_and_skips_no_step(run):
    tester = await run((drip := Drip()).bot)
    tester.chat.send("/go 150")
    await drip.is_far.wait()
    await tester.restart()
    await tester.chat.wait_for("Packed.", timeout=60)
    assert drip.done == list(range(150))
