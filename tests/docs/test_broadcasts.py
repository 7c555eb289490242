"""The example of a shop that writes to its customers."""

from tests.docs.scenarios import scenario


@scenario("messages.md", "Broadcasts")
async def test_an_owner_sends_a_sale_follows_it_and_cancels_it(example, run_bot):
    tester = await run_bot(bot := example.load().bot, owners={1001})
    reader, blocker, slow = map(tester.telegram.private, (11, 12, 13))
    blocker.block()
    tester.telegram.fail("sendMessage", 429, retry_after=600, chat=slow)
    assert (await tester.say("/sale", chat=reader)).text == "Only owners can do that."
    assert (await tester.say("/sale")).text == "It is on its way."
    await reader.wait_for("20% off until Sunday.")
    await (await bot.find_broadcast("spring-sale-en")).wait()
    assert (await tester.say("/progress spring-sale-en")).text == "1 of 2 sent, 1 blocked."
    assert (await tester.say("/halt spring-sale-de")).text == "Stopped, with 1 left out."
    assert (await tester.say("/halt")).text == "There is no such broadcast."
