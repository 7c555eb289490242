"""A question that Telegram has not taken, so that nobody has seen it."""

from functools import partial

import pytest

from proteus_bot import Bot, Flow
from tests.conversation.kit import has_more_unsent, has_unsent, put_off, settled, unsent
from tests.flows.kit import TEXTS
from tests.kit import eventually

DAY = 86_400


@pytest.mark.parametrize("refusals", [1, 2])
async def test_a_question_that_telegram_has_refused_takes_no_answer_until_it_is_sent(
    run, any_store, refusals
):
    bot = Bot()

    @bot.command("go")
    async def go(flow: Flow, argument):
        return f"Got {await flow.ask('Well?', bool)}"

    tester = await run(bot, store=any_store)
    tester.telegram.fail("sendMessage", 429, retry_after=600, times=refusals)
    tester.chat.send("/go")
    for turn in range(1, refusals + 1):
        await put_off(any_store, "outbox:", 500)
        tester.chat.send("yes")
        await eventually(partial(has_unsent, any_store, turn + 1))
        await tester.advance(600)
    await tester.chat.wait_for("You said: yes")
    await settled(any_store)
    assert tester.chat.texts == ["Well?", *["You said: yes"] * refusals]
    tester.chat.send("no")
    assert await tester.chat.wait_for("Got False")


async def overtaken_in_a_group(run, earlier, later, refusals):
    """The reply to a member's `earlier` is refused, and that to another's `later` overtakes it."""
    bot = Bot()

    @bot.command("go")
    async def go(flow: Flow, argument):
        return f"Got {await flow.ask('Well?', int)}"

    tester = await run(bot)
    telegram, store, group = tester.telegram, tester.store, tester.telegram.group()
    name = f"@{telegram.bot.username}"
    telegram.fail("sendMessage", 429, retry_after=600)
    group.send(f"{name} first", user=1)
    await put_off(store, "outbox:", 500)
    group.send(earlier.format(name), user=1)
    await eventually(partial(has_unsent, store, 2))
    sending = telegram.stall("sendMessage", applied=True)
    await tester.advance(600)
    await group.wait_for("first")
    group.send(later.format(name), user=2)
    await eventually(partial(has_unsent, store, 3))
    telegram.fail("sendMessage", 429, retry_after=600, times=refusals)
    sending.release()
    await put_off(store, "outbox:", 500)
    await tester.advance(600)
    return tester, group


async def test_a_refused_question_opens_though_another_member_is_served_first(run):
    _, group = await overtaken_in_a_group(run, "/go{}", "{} second", refusals=1)
    question = await group.wait_for("Well?")
    assert "second" in group.texts[-2]
    group.send("7", user=1, reply_to=question)
    assert await group.wait_for("Got 7")


def sleeper():
    bot = Bot()

    @bot.command("go")
    async def go(flow: Flow, argument):
        await flow.sleep(await flow.ask("How many days?", int) * DAY)
        return "Woke"

    return bot


async def test_a_refused_repeat_does_not_open_its_question_after_the_answer(run):
    tester = await run(sleeper())
    await tester.say("/go")
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("some")
    await put_off(tester.store, "outbox:", 500)
    tester.chat.send("5")
    await put_off(tester.store, "flow:", 4 * DAY)
    await tester.advance(600)
    await tester.chat.wait_for("whole number")
    assert (await tester.say("/stop")).text.startswith(TEXTS.flows)


async def test_a_refused_question_takes_no_answer_after_another_members_refusal(run):
    tester, group = await overtaken_in_a_group(run, "{} second", "/go{}", refusals=2)
    store, name = tester.store, f"@{tester.telegram.bot.username}"
    await put_off(store, "outbox:", 500)
    group.send(f"{name} 7", user=2)
    await eventually(partial(has_unsent, store, 3))
    await tester.advance(600)
    await settled(store)
    assert not any("Got 7" in text for text in group.texts)
    group.send("8", user=2, reply_to=next(m for m in group.messages if "Well?" in m.text))
    assert await group.wait_for("Got 8")


@pytest.mark.parametrize("is_answered_first", [True, False])
async def test_a_question_sent_before_a_crash_takes_one_answer_though_its_resend_is_refused(
    run, is_answered_first
):
    async def answer():
        tester.chat.send("5")
        await put_off(tester.store, "flow:", 4 * DAY)

    tester = await run(sleeper())
    tester.telegram.stall("sendMessage", applied=True)
    tester.chat.send("/go")
    await tester.chat.wait_for("How many days?")
    if is_answered_first:
        await answer()
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    await tester.restart(crash=True)
    await put_off(tester.store, "outbox:", 500)
    if not is_answered_first:
        await answer()
    await tester.advance(600)
    await settled(tester.store)
    assert (await tester.say("/stop")).text.startswith(TEXTS.flows)


async def test_a_refused_question_that_has_timed_out_does_not_open(run):
    bot = Bot()

    @bot.command("go")
    async def go(flow: Flow, argument):
        try:
            await flow.ask("Well?", int, timeout=60)
        except TimeoutError:
            await flow.sleep(5 * DAY)
        return "Woke"

    tester = await run(bot)
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("/go")
    await put_off(tester.store, "outbox:", 500)
    await tester.advance(100)
    await put_off(tester.store, "flow:", 4 * DAY)
    await tester.advance(500)
    await settled(tester.store)
    assert (await tester.say("/stop")).text.startswith(TEXTS.flows)


async def behind_a_refused_question(run):
    """One flow's question is open, a later flow has had an answer, and its next is refused."""
    bot = Bot()

    @bot.command("refund")
    async def refund(flow: Flow, argument):
        return f"Refunded {await flow.ask('How much?', int)}"

    @bot.command("order")
    async def order(flow: Flow, argument):
        return f"Ordered {await flow.ask('Pears?', int)} and {await flow.ask('Plums?', int)}"

    tester = await run(bot)
    await tester.say("/refund")
    await tester.say("/order")
    listing = (await tester.say("/cancel")).text
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("7")
    await put_off(tester.store, "outbox:", 500)
    return tester, next(line for line in listing.splitlines() if "order" in line).split(":")[0]


async def test_a_refused_question_does_not_pass_a_message_to_an_earlier_flow(run):
    tester, _ = await behind_a_refused_question(run)
    waiting = await unsent(tester.store)
    tester.chat.send("7")
    await eventually(partial(has_more_unsent, tester.store, waiting))
    await tester.advance(600)
    await settled(tester.store)
    assert tester.chat.texts[-2:] == ["Plums?", "You said: 7"]


async def test_cancelling_a_flow_whose_question_is_refused_asks_the_earlier_one_again(run):
    tester, order = await behind_a_refused_question(run)
    waiting = await unsent(tester.store)
    tester.chat.send(f"/cancel {order}")
    await eventually(partial(has_more_unsent, tester.store, waiting))
    await tester.advance(600)
    await settled(tester.store)
    assert "How much?" in tester.chat.texts[-2:]
