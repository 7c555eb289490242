"""A flow that asks while staff have the chat."""

from datetime import date
from functools import partial

import pytest

from proteus_bot import Attachment, Flow
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, has_unsent, hold_sends, put_off, say_meanwhile
from tests.hand_off.kit import TEXTS, quoted
from tests.kit import eventually

DAY = 86_400


@pytest.fixture
def asked(desk):
    """Staff have the chat, and then a flow asks. Gives the desk, the opening and the answers."""

    async def start(kind, **settings):
        shop, answers = Shop(), []

        @shop.bot.command("go")
        async def go(flow: Flow, argument):
            answers.append(await flow.ask("Well?", kind))
            return "Thanks."

        d = await desk(shop=shop, **settings)
        opening = await d.open()
        d.chat.send("/go")
        await d.chat.wait_for("Well?")
        await d.rest()
        return d, opening, answers

    return start


def relayed(d):
    return [quoted(message) for message in d.group.messages[1:]]


async def test_what_is_no_answer_goes_to_staff_in_order_and_the_question_stays_open(asked):
    d, _, answers = await asked(bool)
    for text in "Why 100?", "Hello?", "Anyone?", "yes", "Bye":
        d.chat.send(text)
    await d.chat.wait_for("Thanks.")
    await d.group.wait_for("Bye")
    await d.rest()
    assert (answers, relayed(d)) == ([True], ["Why 100?", "Hello?", "Anyone?", "Bye"])
    assert not any(TEXTS.answer_yes_or_no in text for text in d.chat.texts)


@pytest.mark.parametrize("is_reply", [True, False])
async def test_an_attempt_at_an_answer_is_told_why_and_staff_see_it(asked, is_reply):
    d, opening, answers = await asked(date)
    text = "soon" if is_reply else "03/04/2027"
    d.chat.send(text, reply_to=d.chat.messages[-1] if is_reply else None)
    await d.group.wait_for(text)
    await d.chat.wait_for("Please write")
    await d.rest()
    d.chat.send("2027-03-04")
    await d.chat.wait_for("Thanks.")
    assert answers == [date(2027, 3, 4)]
    await d.hand_back(opening)
    await d.tester.say("Hello")
    assert f'"{text}"' not in "".join(m.text for m in d.model.requests[-1].messages)


@pytest.mark.parametrize("is_reply", [True, False])
async def test_staff_see_words_that_any_message_would_pass_for(asked, is_reply):
    d, opening, answers = await asked(str)
    d.chat.send("B-XY 12", reply_to=d.chat.messages[-1] if is_reply else None)
    await d.chat.wait_for("Thanks.")
    d.chat.send("Bye")
    await d.group.wait_for("Bye")
    assert answers == ["B-XY 12"]
    assert relayed(d) == (["Bye"] if is_reply else ["B-XY 12", "Well?", "Bye"])
    await d.hand_back(opening)
    await d.tester.say("Hello")
    assert 'User: "B-XY 12"' not in "".join(m.text for m in d.model.requests[-1].messages)


async def test_a_yes_after_staff_have_written_is_for_them(asked):
    d, opening, answers = await asked(bool)
    d.answer(opening, "Is it the red car?")
    await d.chat.wait_for("red car")
    d.chat.send("yes")
    await d.group.wait_for(lambda message: message.text.endswith("yes"))
    await d.hand_back(opening)
    await d.telegram.until(lambda: d.chat.texts.count("Well?") == 2)
    await d.rest()
    d.chat.send("no")
    await d.chat.wait_for("Thanks.")
    assert answers == [False]


async def test_a_yes_for_staff_is_no_answer_while_the_asking_again_is_refused(asked):
    d, opening, answers = await asked(bool)
    d.answer(opening, "Did that help?")
    await d.chat.wait_for("Did that help?")
    await d.rest()
    notice = d.telegram.stall("sendMessage", applied=True, chat=d.chat)
    await d.hand_back(opening)
    d.telegram.fail("sendMessage", 429, retry_after=600, chat=d.chat)
    notice.release()
    await put_off(d.tester.store, "outbox:", 500)
    await say_meanwhile(d.tester, "yes")
    assert answers == []
    d.chat.send("no")
    await d.chat.wait_for("Thanks.")
    assert answers == [False]


@pytest.mark.parametrize("last", ["Is it the red car?", "Well?"])
async def test_a_yes_is_for_what_was_delivered_last_though_both_had_to_wait(desk, last):
    shop, answers = Shop(), []

    @shop.bot.command("go")
    async def go(flow: Flow, argument):
        answers.append(await flow.ask("Well?", bool))

    d = await desk(shop=shop)
    opening = await d.open()
    await d.rest()
    await hold_sends(d.tester, d.chat)
    acts = [lambda: d.chat.send("/go"), lambda: d.answer(opening, "Is it the red car?")]
    for unsent, act in enumerate(reversed(acts) if last == "Well?" else acts, 2):
        act()
        await eventually(partial(has_unsent, d.tester.store, unsent))
    await d.tester.advance(600)
    await d.chat.wait_for(last)
    await d.rest()
    assert d.chat.texts[-1] == last
    d.chat.send("yes")
    await d.telegram.until(lambda: answers or d.group.texts[-1].endswith("yes"))
    assert answers == ([True] if last == "Well?" else [])


async def test_a_callers_yes_after_staff_have_corrected_themselves_is_for_them(asked):
    d, _, answers = await asked(bool)
    web = d.tester.bot.chat

    async def has_got(text):
        return any(message["text"] == text for message in await web.messages("s"))

    d.model.queue(calls("hand_off", summary="From the web"))
    await web.send("s", "a person!")
    said = d.answer(await d.group.wait_for("From the web"), "Is it red?")
    await eventually(partial(has_got, "Is it red?"))
    assert (await web.send("s", "/go"))["status"] == "question"
    d.group.edit(said, "Is it blue?")
    await eventually(partial(has_got, "Is it blue?"))
    assert (await web.messages("s"))[-1]["status"] == "reply"
    await web.send("s", "yes")
    await d.group.wait_for(lambda message: message.text.endswith("yes"))
    assert answers == []


async def test_words_between_files_go_to_staff(asked):
    d, _, answers = await asked(list[Attachment])
    d.chat.send_document(b"one", "one.txt")
    await d.chat.wait_for("Files so far: 1")
    d.chat.send("Is that enough?")
    await d.group.wait_for("Is that enough?")
    d.chat.send("Done")
    await d.chat.wait_for("Thanks.")
    assert [file.name for file in answers[0]] == ["one.txt"]


async def test_its_time_does_not_run_out(asked):
    d, _, answers = await asked(int, timeout=10 * DAY)
    await d.tester.advance(2 * DAY)
    await put_off(d.tester.store, "flow:", 10)
    d.chat.send("7")
    await d.chat.wait_for("Thanks.")
    assert answers == [7]


async def test_an_answer_counts_though_the_bot_was_down_when_its_time_would_have_run_out(asked):
    d, _, answers = await asked(bool, timeout=10 * DAY)
    await d.tester.advance(2 * DAY)
    d.chat.press("Yes")
    await d.chat.wait_for("Thanks.")
    assert answers == [True]


async def test_a_caller_gets_an_outcome_for_an_answer_that_is_refused(asked):
    d, _, answers = await asked(date)
    web, newest = d.tester.bot.chat, d.newest()
    d.model.queue(calls("hand_off", summary="From the web"))
    await web.send("s", "a person!")
    assert (await web.send("s", "/go"))["status"] == "question"
    assert (await web.send("s", "03/04/2027"))["text"] == ""
    await d.group.wait_for(lambda message: message.id > newest and "03/04/2027" in message.text)
    await d.rest()
    assert (await web.send("s", "2027-03-04"))["text"] == "Thanks."
    assert answers == [date(2027, 3, 4)]
