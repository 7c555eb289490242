"""The tester's shorthand for a dialogue."""

import asyncio

import pytest

from proteus_bot import Bot
from proteus_bot.testing import Hold, calls


def refund(order_id: int) -> str:
    return f"Order {order_id} is refunded."


async def test_say_and_press_return_what_comes_next(run_bot):
    bot = Bot()
    bot.tool(refund, confirm=True)
    script = ["One moment.", calls("refund", order_id=7)], "Done.", calls("refund", order_id=8)
    tester = await run_bot(bot, *script, "Left alone.")
    assert (await tester.say("Refund order 7")).text == "One moment."
    assert (await tester.press("Approve")).text == "Done."
    assert "Approve refund?" in (await tester.say("And order 8")).text
    assert (await tester.press("Deny")).text == "Left alone."
    refunded, denied = tester.tool_results
    assert refunded == "Order 7 is refunded."
    assert "denied" in denied


async def test_in_a_group_say_waits_for_the_whole_answer(run_bot):
    held = Hold("The whole answer.", after=1)
    tester = await run_bot(Bot(), held)
    group = tester.telegram.group()
    saying = asyncio.create_task(tester.say(f"@{tester.telegram.username} hi", chat=group))
    await group.wait_for("The …")
    await asyncio.sleep(0)
    assert not saying.done()
    held.release()
    assert (await saying).text == "The whole answer."


async def test_a_misspelt_setting_is_named(run_bot):
    with pytest.raises(TypeError, match="'alowed_users' is no setting"):
        await run_bot(Bot(), alowed_users="1")
