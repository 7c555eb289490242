"""The examples of reading, telling and erasing from the author's code."""

from proteus_bot.testing import calls
from tests.docs.scenarios import scenario


@scenario("operations.md", "Reading a conversation")
async def test_a_command_lists_the_calls(example, run_bot):
    bot = example.load().bot
    bot.tool(lambda: "9 to 5", name="hours", description="The opening hours.")
    tester = await run_bot(bot, calls("hours"), "From 9.")
    assert (await tester.say("/calls")).text == "None."
    await tester.say("When are you open?")
    assert (await tester.say("/calls")).text == "hours"


@scenario("messages.md", "Telling the model something")
async def test_the_model_learns_of_a_shipment(example, run_bot):
    shop = example.load()
    tester = await run_bot(shop.bot, "On its way.")
    await shop.order_shipped(tester.chat.id, "A-1")
    await tester.say("Where is it?")
    assert "Order A-1 has shipped." in tester.model.requests[0].messages[0].text


@scenario("users.md", "Erasing from your code")
async def test_closing_an_account_erases_both_sides(example, run_bot):
    shop = example.load()
    tester = await run_bot(shop.bot, "Hello.")
    await tester.say("Hi")
    await shop.close_account(tester.chat.id)
    assert (shop.addresses, await shop.bot.history(tester.chat.id)) == ({}, [])
