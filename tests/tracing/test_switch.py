"""Tracing is on once the program has set a provider, and till then leaves no mark."""

import sys

from proteus_bot import Bot
from proteus_bot.testing import calls
from tests.conversation.kit import card_for, hold_sends, kept, settled
from tests.goals.kit import PLAN, failed, team_topic, watch
from tests.kit import ended
from tests.tracing.kit import forget_provider

A_TURN = """
import asyncio, sys
from proteus_bot import Bot
from proteus_bot.testing import BotTester

async def main():
    async with BotTester(Bot(), "Hello.") as tester:
        print((await tester.say("Hi")).text)

asyncio.run(main())
print([name for name in sys.modules if "opentelemetry" in name or name.endswith("tracing.spans")])
"""


async def test_off_nothing_is_imported(spawn):
    code, out, _ = await ended(await spawn(sys.executable, "-c", A_TURN))
    assert (code, out.split()) == (0, ["Hello.", "[]"])


async def test_off_nothing_is_stored(run, shop):
    tester = await run(watch(shop.bot).bot, PLAN, calls("rerun"))
    topic = team_topic(tester)
    await shop.bot.publish(failed())
    await topic.reply()
    await card_for(tester.chat, 7)
    await hold_sends(tester, tester.chat)
    stored = repr(await kept(tester.store))
    assert all(word in stored for word in ("rerun", "refund", "First"))
    assert "traceparent" not in stored


async def test_a_provider_that_is_set_in_a_lifespan(collector, run):
    bot = Bot()

    @bot.lifespan
    async def set_up():
        collector.switch_on()
        yield

    tester = await run(bot)
    await tester.say("Hi")
    assert "invoke_agent turn > send" in await collector.paths(tester.store)


async def test_switched_on_and_off_while_turns_wait(collector, run, shop, monkeypatch):
    tester = await run(shop.bot)
    await card_for(tester.chat, 7)
    await settled(tester.store)
    collector.switch_on()
    await tester.press("Approve")
    assert "invoke_agent turn > execute_tool refund" in await collector.paths(tester.store)
    await card_for(tester.chat, 8)
    before = await collector.paths(tester.store)
    forget_provider(monkeypatch)
    assert (await tester.press("Approve")).text == "Results: refunded 8"
    assert await collector.paths(tester.store) == before
