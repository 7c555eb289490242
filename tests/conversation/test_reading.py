"""`bot.history`."""

import pytest

from proteus_bot import Chat, Context, Texts
from proteus_bot.chat import NOWHERE
from proteus_bot.llm import ServerError
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, ask, card_for, settled
from tests.formats.test_version_1 import CUT_OFF, SUMMARY, conversation, exchange, run_on


def told(messages):
    """Each message's last line, its calls or its results."""
    return [
        [call.name for call in m.tool_calls]
        or [result.text for result in m.results]
        or m.text.rpartition("\n")[2]
        for m in messages
    ]


async def test_it_has_the_calls_and_the_results_of_one_conversation(run, shop, any_store):
    tester = await run(shop, store=any_store)
    bot, forum = shop.bot, tester.telegram.group(forum=True)
    await ask(tester.chat, "find 7")
    await ask(forum.topic(5), "@proteus_test_bot hello")
    await bot.chat.send("a:1", "by HTTP")
    assert told(await bot.history(tester.chat.id)) == [
        "find 7",
        ["find"],
        ["found 7"],
        "Results: found 7",
    ]
    assert "hello" in (await bot.history(Chat(forum.id, 5)))[-1].text
    assert told(await bot.history(Chat("a:1", channel="http"))) == ["by HTTP", "You said: by HTTP"]
    assert await bot.history(forum.id) == await bot.history(404) == []


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_tool_reads_its_own_turn(run, shop, any_store, idempotent):
    @shop.bot.tool(idempotent=idempotent)
    async def look(ctx: Context) -> str:
        """Look back."""
        return repr(told(await shop.bot.history(ctx.chat)))

    tester = await run(shop, "Hi.", calls("look"), store=any_store)
    await ask(tester.chat, "one")
    await ask(tester.chat, "two")
    assert tester.tool_results == [repr(["one", "Hi.", "two", ["look"]])]


async def test_a_turn_that_waits_for_approval_is_there_once(run, shop, any_store):
    tester = await run(shop, store=any_store)
    await card_for(tester.chat, 7)
    assert told(await shop.bot.history(tester.chat.id))[1:] == [["refund"]]
    shop.working.clear()
    tester.chat.press("Approve")
    await tester.telegram.until(lambda: shop.refunded)
    assert told(await shop.bot.history(tester.chat.id))[1:] == [["refund"]]
    shop.working.set()
    await tester.chat.wait_for("Results")
    assert told(await shop.bot.history(tester.chat.id))[1:3] == [["refund"], ["refunded 7"]]


async def test_a_result_shows_while_another_call_waits(run, shop):
    tester = await run(shop)
    tester.chat.send("find 1 and refund 2")
    await tester.chat.wait_for(lambda message: message.buttons)
    assert told(await shop.bot.history(tester.chat.id))[1:] == [["find", "refund"], ["found 1"]]


async def test_a_turn_that_waits_for_its_host_is_there(run, shop):
    tester = await run(shop)
    tester.model.default = ServerError("Down", status=503)
    assert await ask(tester.chat, "anyone?") == Texts().delayed
    assert told(await shop.bot.history(tester.chat.id)) == ["anyone?"]


async def test_either_id_of_an_upgraded_group_will_do(run, shop):
    tester = await run(shop)
    old = tester.telegram.group(supergroup=False)
    await ask(old, "@proteus_test_bot one")
    await ask(new := old.upgrade(), "@proteus_test_bot two")
    await settled(tester.store)
    assert len(history := await shop.bot.history(new.id)) == 4
    assert await shop.bot.history(old.id) == history


async def test_format_version_1(run_bot, any_store):
    old = conversation(1001, [exchange(SUMMARY), CUT_OFF])
    old.due = None
    tester = await run_on(run_bot, any_store, old)
    summary, asked, called, result, _ = await tester.bot.history(1001)
    assert (summary.tag, told([asked, called])) == ("summary", ["secret", ["refund"]])
    assert result.results[0].is_unknown


async def test_what_is_no_chat_is_refused(run, shop):
    with pytest.raises(RuntimeError, match="not running"):
        await Shop().bot.history(1)
    await run(shop)
    for wrong in ("1001", None, True):
        with pytest.raises(TypeError, match="Telegram id or a Chat"):
            await shop.bot.history(wrong)
    with pytest.raises(ValueError, match="no chat"):
        await shop.bot.forget(NOWHERE)
