"""A deploy changes the agent while a card is open. Nothing is repeated, or dropped in silence."""

import pytest

from proteus_bot import Agent, Bot, Orchestrator, Specialist, Texts, tool
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.testing import FakeModel, Hold, calls
from tests.agent.kit import echo, routing
from tests.conversation.kit import audited, settled
from tests.goals.kit import PLAN, failed, watch


class Desk:
    def __init__(self, mode):
        self.ran, self.mode = [], mode

    async def ship(self) -> str:
        self.ran.append("ship")
        return "Shipped."

    @tool(confirm=True)
    async def refund(self) -> str:
        self.ran.append("refund")
        return "Refunded."

    def agent(self, names):
        """Letters are specialists, and in brackets they are a plain agent's tools."""
        tools = {"s": [self.ship], "r": [self.refund]}
        if names.startswith("("):
            return Agent(tools=[one for name in names for one in tools.get(name, [])])
        return Orchestrator([Specialist(name, name, tools=tools.get(name, [])) for name in names])

    def play(self, request):
        if request.system.startswith("Route"):
            return routing(self.mode, "x", "s", "r")
        if request.tools and not request.messages[-1].results:
            return [calls(tool.name) for tool in request.tools]
        return "All done."


@pytest.mark.parametrize("mode", ["parallel", "chain"])
@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ("gsr", "gs", "not_run"),
        ("gsr", "s", "not_run"),
        ("gsr", "gr", "ok"),
        ("gsr", "xrsg", "ok"),
        ("gsr", "(sr)", "not_run"),
        ("(sr)", "gsr", "ok"),
        ("(sr)", "(s)", "not_run"),
    ],
)
async def test_a_card_outlives_a_change_of_agent(run_bot, mode, before, after, outcome):
    desk = Desk(mode)
    bot = Bot(agent=desk.agent(before))
    tester = await run_bot(bot, model=FakeModel(default=desk.play))
    await tester.say("Ship a new one, and refund")
    bot.agent = desk.agent(after)
    await tester.restart()
    assert (await tester.press("Approve")).text == "All done."
    assert desk.ran == ["ship", "refund"][: 1 + (outcome == "ok")]
    ends = [entry.outcome for entry in await audited(tester.store) if entry.tool == "refund"]
    assert ends == ["waiting", outcome]
    assert any("no longer exists" in told for told in tester.tool_results) == (outcome != "ok")


async def test_a_goal_is_seen_to_its_end_without_the_feature_that_raised_it(run_bot, any_store):
    ci = watch(chat=1001)
    before = await run_bot(ci.bot, PLAN, calls("rerun"), store=any_store)
    await ci.bot.publish(failed())
    await before.chat.wait_for("Approve rerun?")
    await ci.bot.stop()
    async with Bot(settings=ci.bot.settings, store=any_store, provider=FakeModel(echo)):
        assert "its tool no longer exists" in (await before.press("Approve")).text
        await settled(any_store)
        assert [entry.outcome for entry in await audited(any_store)] == ["waiting", "not_run"]


async def test_a_queued_command_whose_handler_is_gone_is_set_aside(run_bot, caplog):
    bot, held = Bot(), Hold("Never finished.")
    bot.command("tip")(lambda ctx, argument: "Thanks.")
    before = await run_bot(bot, held, streaming="off")
    before.chat.send("Hello")
    await held.reached()
    before.chat.send("/tip")
    await before.telegram.until(lambda: not before.telegram.pending_updates)
    await bot.stop()
    before.store.clock.offset += 60
    async with Bot(settings=bot.settings, store=before.store, provider=FakeModel("Hello.")):
        await before.chat.wait_for(Texts().set_aside)
        [(_, item)] = [item async for item in list_set_aside(before.store)]
    assert (item.reason, "Traceback" in caplog.text) == ("Its handler no longer exists.", False)
