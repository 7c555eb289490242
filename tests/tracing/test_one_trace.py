"""Work that waits, or is cut off, goes on in the trace that it began in."""

import pytest
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON, ParentBased

from proteus_bot import Texts
from proteus_bot.llm import ServerError
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, ask, card_for, put_off, settled
from tests.goals.kit import ADMIN, PLAN, failed, team_topic, watch

TURN, CHAT = "invoke_agent turn", "chat FakeModel"
LATER = f"{TURN} > {TURN}"
APPROVED = sorted(
    [
        *(TURN, f"{TURN} > {CHAT}", f"{TURN} > send", f"{TURN} > send"),  # the card, and its end
        *(LATER, f"{LATER} > execute_tool refund", f"{LATER} > {CHAT}", f"{LATER} > send"),
    ]
)


async def test_an_approval_and_a_restart(spans, run, shop):
    tester = await run(shop.bot)
    await card_for(tester.chat, 7)
    await settled(tester.store)
    await tester.restart()
    await tester.press("Approve")
    assert await spans.paths(tester.store) == APPROVED
    endings = [span.attributes["proteus.stop_reason"] for span in spans.named(TURN)]
    assert (spans.traces, endings) == (1, ["pending", "done"])


async def test_another_replica(spans, fleet):
    first, second = Shop(), Shop()
    await fleet.start(first.bot)
    await card_for(chat := fleet.telegram.private(), 7)
    await first.bot.stop()
    await fleet.start(second.bot)
    chat.press("Approve")
    await chat.wait_for("Results: refunded 7")
    assert await spans.paths(second.bot.running.store) == APPROVED


@pytest.mark.parametrize("ending", ["Deny", "expiry", "/stop"])
async def test_a_call_that_never_runs(spans, run, shop, ending):
    tester = await run(shop.bot)
    await card_for(tester.chat, 7)
    await settled(tester.store)
    if ending == "Deny":
        tester.chat.press(ending)
    elif ending == "expiry":
        await tester.advance(25 * 3600)
    else:
        tester.chat.send(ending)
    await tester.chat.wait_for(lambda message: "refund" in message.text and not message.buttons)
    assert {f"{TURN} > execute_tool refund", LATER} < {*await spans.paths(tester.store)}
    [call] = spans.named("execute_tool")
    assert (call.attributes["proteus.call.outcome"], call.status.is_ok) == ("denied", True)


async def test_outages_of_the_model_and_of_telegram(spans, run, shop):
    tester = await run(shop.bot, ServerError("overloaded", status=503))
    assert await ask(tester.chat, "Hi") == Texts().delayed
    await settled(tester.store)
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    await tester.advance(120)
    await put_off(tester.store, "outbox:", 400)
    await tester.restart()
    await tester.advance(600)
    await tester.chat.wait_for("You said: Hi")
    await settled(tester.store)
    assert spans.traces == 1
    assert [(span.name, span.attributes.get("error.type")) for span in spans.all] == [
        *((TURN, "ServerError"), (CHAT, "ServerError"), ("send", None)),
        *((TURN, None), (CHAT, None), ("send", "TryLater"), ("send", None)),
    ]


async def test_a_crash_in_a_tool(spans, run):
    shop = Shop(confirm=False)
    shop.working.clear()
    tester = await run(shop.bot)
    tester.chat.send("refund 7")
    await tester.telegram.until(lambda: shop.refunded)
    await tester.restart(crash=True)
    await tester.chat.wait_for("unknown")
    assert f"{LATER} > send" in await spans.paths(tester.store)
    cut_off, found = spans.named("execute_tool refund")
    assert cut_off.attributes["proteus.interrupted"]
    assert (found.attributes["error.type"], spans.traces) == ("unknown", 1)


async def test_a_goal(spans, run):
    bot = watch().bot
    tester = await run(bot, PLAN, calls("rerun"), "Flaky.")
    topic = team_topic(tester)
    await bot.publish(failed())
    await topic.reply()
    await settled(tester.store)
    await tester.restart()
    assert "Flaky." in (await tester.press("Approve", chat=topic, user=ADMIN)).text
    later = "invoke_agent goal > invoke_agent goal"
    assert {f"{later} > execute_tool rerun", f"{later} > send"} < {*await spans.paths(tester.store)}
    assert spans.traces == 1


@pytest.mark.parametrize(
    ("before", "after", "paths"), [(ALWAYS_ON, ALWAYS_OFF, APPROVED), (ALWAYS_OFF, ALWAYS_ON, [])]
)
async def test_the_first_sampler_decides(collector, run, shop, before, after, paths):
    collector.switch_on(sampler=ParentBased(before))
    tester = await run(shop.bot)
    await card_for(tester.chat, 7)
    await settled(tester.store)
    collector.switch_on(sampler=ParentBased(after))
    await tester.restart()
    await tester.press("Approve")
    assert await collector.paths(tester.store) == paths
