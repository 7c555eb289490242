"""A long flow keeps its place through short sleeps, and is not replayed after each."""

import asyncio

import pytest

from proteus_bot import Bot, Flow
from tests.conversation.kit import put_off
from tests.flows.kit import TEXTS, nothing_is_left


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


class Napper:
    """`/go` has a long journal, and then sleeps for a minute without letting go."""

    def __init__(self):
        self.bot, self.done, self.is_napping = Bot(), [], asyncio.Event()

        async def pack(number):
            self.done.append(number)

        @self.bot.command("go")
        async def go(flow: Flow, argument: str) -> str:
            for number in range(50):
                await flow.step(pack, number)
            await flow.sleep(0.2)  # the claim that has read its mail lets go
            self.is_napping.set()
            await flow.sleep(60)
            await flow.step(pack, "last")
            await flow.sleep(0)
            return "Packed."


@pytest.fixture
async def napping(run, monkeypatch):
    """The bounds are raised, so that a test fails if it must wait for the sleep's end."""
    monkeypatch.setattr("proteus_bot.features.flows.held._LONGEST_NAP", 100)
    monkeypatch.setattr("proteus_bot.features.flows.progress._NAPPING_SECONDS", 100)
    monkeypatch.setattr("proteus_bot.features.flows.progress._LAST_STEP_SECONDS", 100)
    tester = await run((napper := Napper()).bot, shutdown_seconds=5)
    tester.chat.send("/go")
    await napper.is_napping.wait()
    await asyncio.sleep(0.05)
    return tester, napper


async def test_advance_ends_a_sleep_in_memory(napping):
    tester, _ = napping
    await tester.advance(60)
    await tester.chat.wait_for("Packed.")


@pytest.mark.parametrize("command", ["/cancel", "/stop", "/forget"])
async def test_an_end_from_outside_does_not_wait_for_the_sleep(napping, command):
    tester, napper = napping
    await tester.say(command)
    assert await nothing_is_left(tester)
    assert "last" not in napper.done


async def test_no_step_runs_if_the_deadline_has_passed_meanwhile(napping):
    tester, napper = napping
    await tester.advance(400 * 86400)
    await tester.chat.wait_for(TEXTS.flow_expired.format(title="go"))
    assert "last" not in napper.done


async def test_a_shutdown_stores_the_sleep(napping):
    tester, _ = napping
    await tester.restart()
    await tester.advance(60)
    await tester.chat.wait_for("Packed.")
