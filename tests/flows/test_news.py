"""What the model knows of a flow that is still under way."""

from contextlib import suppress

import pytest

from proteus_bot import Approvers, Bot, Denied, Flow, tool
from proteus_bot.testing import calls
from tests.conversation.kit import put_off, settled
from tests.flows.kit import prompt_of

DAY = 86_400


@pytest.mark.parametrize(
    ("button", "news"),
    [("Approve", "Done so far: Refund"), ("Deny", "Refund failed or was refused")],
)
async def test_it_knows_how_a_step_ended_before_the_next_wait(run, button, news):
    @tool(title="Refund", approvers=Approvers(chat=-500), confirm=True)
    async def refund(order: int) -> str:
        return "Paid"

    async def claim(flow: Flow, argument):
        with suppress(Denied):
            await flow.step(refund, 7)
        await flow.sleep(20 * DAY)

    bot = Bot()
    bot.command("claim")(claim)
    tester = await run(bot)
    staff = tester.telegram.group(-500)
    tester.chat.send("/claim")
    await staff.wait_for(lambda message: message.buttons)
    staff.press(button, user=2)
    await staff.wait_for("by User 2")
    await settled(tester.store)
    await tester.say("Was I refunded?")
    assert news in prompt_of(tester)


async def test_a_loop_does_not_fill_the_prompt(run):
    async def watch(flow: Flow, argument):
        for number in range(9):
            await flow.step(str, number)
            await flow.send(f"Round {number}")
            await flow.sleep(DAY)

    bot = Bot()
    bot.command("watch")(watch)
    tester = await run(bot)
    tester.chat.send("/watch")
    for number in range(8):
        await tester.chat.wait_for(f"Round {number}")
        await put_off(tester.store, "flow:", DAY / 2)
        await tester.advance(DAY)
    await tester.chat.wait_for("Round 8")
    await tester.say("Hello")
    assert prompt_of(tester).count("still under way") == 5


async def test_a_tools_send_gives_no_answer_away(run):
    async def verify(flow: Flow) -> str:
        await flow.send(f"We will pay to {await flow.ask('IBAN?')}")
        await flow.sleep(20 * DAY)
        return "Paid"

    bot = Bot()
    bot.tool(verify)
    tester = await run(bot, calls("verify"))
    await tester.say("Pay me")
    tester.chat.send("DE02")
    await tester.chat.wait_for("We will pay to DE02")
    await put_off(tester.store, "flow:", 19 * DAY)
    await settled(tester.store)
    await tester.say("Hello")
    assert "still under way" in prompt_of(tester)
    assert "DE02" not in prompt_of(tester)
