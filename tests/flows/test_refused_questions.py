"""A question that Telegram has not taken, so that nobody has seen it."""

import asyncio
from functools import partial

import pytest

from proteus_bot import Bot, Flow
from proteus_bot.testing import calls
from tests.conversation.kit import has_unsent, put_off, quiet, say_meanwhile, settled, unsent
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


def grocer():
    bot = Bot()

    @bot.command("refund")
    async def refund(flow: Flow, argument):
        return f"Refunded {await flow.ask('How much?', int)}"

    @bot.command("order")
    async def order(flow: Flow, argument):
        pears = await flow.ask("Pears?", int)
        return f"Ordered {pears} and {await flow.ask('Plums?', int)}" if pears else None

    @bot.command("rate")
    async def rate(flow: Flow, argument):
        return f"Rated {await flow.ask('Stars?', int, timeout=60)}"

    return bot


async def asked_by_two(run, bot=None):
    """One flow's question is open, and a later flow's stands in front of it."""
    tester = await run(bot or grocer())
    await tester.say("/refund")
    await tester.say("/order")
    return tester


async def behind_a_refused_question(run):
    """One flow's question is open, a later flow has had an answer, and its next is refused."""
    tester = await asked_by_two(run)
    listing = (await tester.say("/cancel")).text
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("7")
    await put_off(tester.store, "outbox:", 500)
    return tester, next(line for line in listing.splitlines() if "order" in line).split(":")[0]


async def test_a_refused_question_does_not_pass_a_message_to_an_earlier_flow(run):
    tester, _ = await behind_a_refused_question(run)
    await say_meanwhile(tester, "7")
    assert tester.chat.texts[-2:] == ["Plums?", "You said: 7"]


async def test_cancelling_a_flow_whose_question_is_refused_asks_the_earlier_one_again(run):
    tester, order = await behind_a_refused_question(run)
    await say_meanwhile(tester, f"/cancel {order}")
    assert "How much?" in tester.chat.texts[-2:]


@pytest.mark.parametrize("refusals", [1, 2])
async def test_the_question_in_sight_takes_the_answer_while_a_later_flows_is_refused(run, refusals):
    bot = Bot()

    @bot.tool
    async def unlock(flow: Flow) -> None:
        await flow.send(f"Tried {await flow.ask('Your PIN?')}")

    @bot.command("review")
    async def review(flow: Flow, argument):
        return f"Noted {await flow.ask('Your review?')}"

    tester = await run(bot, calls("unlock"))
    await tester.say("Unlock it")
    tester.telegram.fail("sendMessage", 429, retry_after=600, times=refusals)
    tester.chat.send("/review")
    for _ in range(1, refusals):
        await put_off(tester.store, "outbox:", 500)
        await tester.advance(600)
    await put_off(tester.store, "outbox:", 500)
    await say_meanwhile(tester, "xyzzy")
    assert "Tried xyzzy" in tester.chat.texts
    assert not any("xyzzy" in m.text for asked in tester.model.requests for m in asked.messages)
    assert (await tester.say("Good")).text == "Noted Good"


@pytest.mark.parametrize(("is_reply", "outcome"), [(False, "You said: 7"), (True, "Refunded 7")])
async def test_only_a_reply_answers_a_question_whose_asking_again_is_refused(
    run, is_reply, outcome
):
    tester = await asked_by_two(run)
    earlier = next(message for message in tester.chat.messages if message.text == "How much?")
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("0")
    await put_off(tester.store, "outbox:", 500)
    await say_meanwhile(tester, "7", reply_to=earlier if is_reply else None)
    assert tester.chat.texts[-2:] == ["How much?", outcome]
    assert (await tester.say("8")).text == ("You said: 8" if is_reply else "Refunded 8")


@pytest.mark.parametrize(
    ("code", "reason"), [(400, "Bad Request"), (403, "Forbidden: bot was blocked by the user")]
)
async def test_a_question_that_is_refused_for_good_takes_no_answer(run, code, reason):
    tester = await asked_by_two(run)
    tester.telegram.fail("sendMessage", code, reason)
    tester.chat.send("7")
    await quiet(tester)
    assert "Plums?" not in tester.chat.texts
    assert (await tester.say("7")).text == "You said: 7"


async def test_a_reply_that_waits_for_a_busy_chat_answers_though_the_question_is_resent(run):
    bot, has_begun, go_on = grocer(), asyncio.Event(), asyncio.Event()

    @bot.command("slow")
    async def slow(ctx, argument):
        has_begun.set()
        await go_on.wait()

    tester = await asked_by_two(run, bot)
    earlier = next(message for message in tester.chat.messages if message.text == "How much?")
    tester.telegram.fail("sendMessage", 429, retry_after=8)
    tester.chat.send("0")
    await put_off(tester.store, "outbox:", 0)
    tester.chat.send("/slow")
    await has_begun.wait()
    tester.chat.send("7", reply_to=earlier)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    await tester.advance(8)
    await tester.telegram.until(lambda: tester.chat.texts.count("How much?") == 2)
    go_on.set()
    assert await tester.chat.wait_for("Refunded 7")


async def outlasting_an_unseen_question(run):
    """One flow's question is open, and a later one's is refused and then runs out of time."""

    async def has_timed_out():
        return await unsent(tester.store) > 1

    tester = await run(grocer())
    await tester.say("/refund")
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    tester.chat.send("/rate")
    await put_off(tester.store, "outbox:", 500)
    await tester.advance(100)
    await eventually(has_timed_out)
    return tester


async def test_a_question_stays_open_when_a_later_one_ends_unseen(run):
    tester = await outlasting_an_unseen_question(run)
    await say_meanwhile(tester, "5")
    assert "Refunded 5" in tester.chat.texts


async def test_a_question_is_asked_again_below_one_that_was_sent_after_its_flow_ended(run):
    tester = await outlasting_an_unseen_question(run)
    await tester.advance(500)
    await settled(tester.store)
    questions = [text for text in tester.chat.texts if text.endswith("?")]
    assert questions == ["How much?", "Stars?", "How much?"]


async def test_a_question_that_met_a_block_is_asked_again_after_a_later_flow(run):
    tester = await run(grocer())
    tester.telegram.fail("sendMessage", 403, "Forbidden: bot was blocked by the user")
    tester.chat.send("/refund")
    await quiet(tester)
    await tester.say("/rate")
    tester.chat.send("5")
    assert await tester.chat.wait_for("How much?")


async def test_a_reply_that_a_filter_has_taken_stays_its_handlers_when_the_question_opens(run):
    bot, tries = grocer(), []

    @bot.on("message", when=lambda message: message.get("text") == "7", idempotent=True)
    async def seven(ctx, message):
        tries.append(message)
        if len(tries) == 1:
            raise OSError("The database is down.")
        return "Handled"

    tester = await asked_by_two(run, bot)
    earlier = next(message for message in tester.chat.messages if message.text == "How much?")
    await settled(tester.store)
    sending = tester.telegram.stall("sendMessage", applied=True)
    await tester.bot.send(tester.chat.id, "First")
    tester.chat.send("0")
    await eventually(partial(has_unsent, tester.store, 3))
    tester.chat.send("7", reply_to=earlier)
    await eventually(partial(has_unsent, tester.store, 4))
    sending.release()
    await tester.telegram.until(lambda: tester.chat.texts.count("How much?") == 2)
    await tester.advance(30)
    assert await tester.chat.wait_for("Handled")
    assert "Refunded 7" not in tester.chat.texts
