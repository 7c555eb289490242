import subprocess
import sys

from proteus_bot import Bot
from proteus_bot.testing import BotTester, FakeModel, Hold, calls

UNUSED_FEATURES = "proteus_bot.features.goals.events", "proteus_bot.features.reminders"


def shop():
    bot = Bot("You are a shop's support agent.")

    @bot.tool(confirm=True)
    async def refund(order_id: int) -> str:
        """Refund an order."""
        return f"Order {order_id} is refunded."

    return bot


async def test_a_dialogue_in_five_lines(run_bot):
    tester = await run_bot(shop(), calls("refund", order_id=7), "Refunded.")
    tester.chat.send("Refund order 7")
    await tester.chat.wait_for("Approve refund?")
    tester.chat.press("Approve")
    assert (await tester.chat.reply()).text == "Refunded."


async def test_a_crash_in_mid_answer_is_recovered(run_bot, any_store):
    held = Hold("never finished", after=1)
    tester = await run_bot(shop(), held, "Here it is.", store=any_store)
    tester.chat.send("Hello")
    await held.reached()
    await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == "Here it is."


async def test_moving_the_clock_expires_a_card(run_bot, any_store):
    tester = await run_bot(shop(), calls("refund", order_id=7), "It expired.", store=any_store)
    tester.chat.send("Refund order 7")
    card = await tester.chat.reply()
    await tester.advance(25 * 3600)
    await tester.chat.wait_for("It expired.")
    assert card.text.endswith("Expired")


async def test_an_injected_429_holds_the_answer_until_its_time(run_bot):
    tester = await run_bot(shop(), "Late, but here.")
    tester.telegram.fail("sendMessage", 429, retry_after=300)
    tester.chat.send("Hello")
    await tester.telegram.until(lambda: tester.telegram.refusals)
    await tester.restart()
    assert not tester.chat.messages
    await tester.advance(301)
    assert (await tester.chat.reply()).text == "Late, but here."


async def test_no_real_model_is_called_and_the_bot_is_given_back():
    own = FakeModel()
    bot = Bot(provider=own)
    async with BotTester(bot, "Scripted.") as tester:
        tester.chat.send("Hello")
        assert (await tester.chat.reply()).text == "Scripted."
    assert not own.requests
    assert (bot.provider, bot.store) == (own, None)


def test_making_a_bot_imports_nothing_heavy_that_it_may_not_need():
    code = "import sys, proteus_bot; proteus_bot.Bot(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "proteus_bot.bot" in loaded.split()
    assert not {"aiohttp.web", "redis", "mcp", "prometheus_client", *UNUSED_FEATURES} & {
        *loaded.split()
    }
