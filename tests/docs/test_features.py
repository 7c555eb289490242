"""The examples of a bot that is split into features."""

from proteus_bot.testing import calls
from tests.docs.scenarios import scenario


@scenario("handlers.md", "Splitting a bot across files")
async def test_an_included_feature_brings_its_tool_and_its_command(example, run_bot):
    tester = await run_bot(example.load().bot, calls("open_return", order_id="A-1"), "Done.")
    assert (await tester.say("/policy")).text == "You can return anything within 30 days."
    await tester.say("Return A-1")
    await tester.press("Approve")
    assert tester.tool_results == ["The return of A-1 is open."]


@scenario("handlers.md", "Options for a feature")
async def test_a_feature_takes_options(example, run_bot):
    tester = await run_bot(example.load().bot)
    assert (await tester.say("/hours")).text == "We are open from 9 to 5."
