"""Who answers a flow's question, and with what."""

import asyncio
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, FutureDatetime, NaiveDatetime

from proteus_bot import Attachment, Bot, Contact, Flow, HandOff
from proteus_bot.testing import calls
from tests.conversation.kit import put_off, settled
from tests.documents.samples import picture
from tests.flows.kit import TEXTS, nothing_is_left, prompt_of, up_to_the_amount

DAY = 86_400


async def test_a_command_asks_acts_and_tells_the_model(run, desk, any_store):
    tester = await run(desk.bot, store=any_store)
    await up_to_the_amount(tester)
    assert "Commands" in (await tester.say("/help")).text
    await settled(any_store)
    await tester.restart(crash=True)
    again = await tester.say("1,234")
    assert again.text.endswith("How much?")
    assert again.text != "How much?"
    assert (await tester.say("12,50 €")).text == "Return 1: Kettle, 12.50"
    assert desk.opened == [("Kettle", Decimal("12.50"))]
    assert tester.chat.texts[:2] == ["Let us see.", "Which order?\n\n→ Kettle"]
    assert tester.chat.texts.count("Let us see.") == 1
    assert not tester.model.requests
    await tester.say("Thanks")
    assert all(words in prompt_of(tester) for words in ("/return", "12,50", "Return 1"))
    assert await nothing_is_left(tester)


async def test_a_tools_result_reaches_the_model_days_later_and_holds_up_nothing(
    run, desk, any_store
):
    tester = await run(desk.bot, calls("a_return", argument="wait"), store=any_store)
    await up_to_the_amount(tester, "I want to return it")
    tester.chat.send("5")
    await put_off(any_store, "flow:", 86_400)
    assert (await tester.say("Hello")).text == "You said: Hello"
    assert "still under way" in prompt_of(tester)
    assert (await tester.say("/stop")).text.startswith(TEXTS.flows)
    await tester.advance(3 * 86_400)
    assert (await tester.press("Yes")).text == "Results: Return 1: Kettle, 5"


async def test_only_the_asked_member_answers_and_only_once(run, desk):
    tester = await run(desk.bot)
    group = tester.telegram.group()
    group.send("/return@proteus_test_bot", user=1)
    question = await group.wait_for("Which order?")
    assert await group.press("Pan", user=2).answer() == TEXTS.not_your_decision
    assert await group.press("Cancel", user=2).answer() == TEXTS.not_your_decision
    kettle, pan = (button.data for button in question.buttons[:2])
    presses = [group.press_data(data, message=question, user=1) for data in (kettle, pan)]
    assert [await press.answer() for press in presses] == ["", TEXTS.approval_closed]
    amount = await group.wait_for("How much?")
    group.send("99", user=2, reply_to=amount)
    await group.wait_for("You said: 99")
    group.send("@proteus_test_bot 7", user=1)
    await group.wait_for("Return 1: Kettle, 7")


async def test_what_was_written_before_a_question_was_sent_does_not_answer_it(run, desk):
    tester = await run(desk.bot)
    tester.chat.send("/return")
    await tester.chat.wait_for("Which order?")
    await settled(tester.store)
    tester.chat.send("kettle"), tester.chat.send("2")
    await tester.chat.wait_for("You said: 2")
    await tester.chat.wait_for("How much?")
    assert not desk.opened


async def test_a_reply_to_an_earlier_message_is_no_answer(run, desk):
    tester = await run(desk.bot)
    await up_to_the_amount(tester)
    await settled(tester.store)
    tester.chat.send("2", reply_to=tester.chat.messages[1])
    await tester.chat.wait_for("You said: 2")
    tester.chat.send("3", reply_to=tester.chat.messages[2])
    await tester.chat.wait_for("Kettle, 3")


async def test_a_question_that_another_has_covered_is_asked_again(run, desk):
    @desk.bot.command("name")
    async def name(flow: Flow, argument: str):
        return f"{await flow.ask('First name?')} {await flow.ask('Last name?')}"

    tester = await run(desk.bot)
    await up_to_the_amount(tester)
    assert [(await tester.say(text)).text for text in ("/name", "1", "2")] == [
        "First name?",
        "Last name?",
        "1 2",
    ]
    await tester.telegram.until(lambda: tester.chat.texts.count("How much?") == 2)
    assert (await tester.say("3")).text == "Return 1: Kettle, 3"


@pytest.mark.parametrize("command", ["/return", "Return it"])
@pytest.mark.parametrize("way", ["button", "/cancel", "/stop", "/new"])
async def test_there_is_always_a_way_to_cancel(run, desk, way, command):
    tester = await run(desk.bot, *([] if command == "/return" else [calls("a_return")]))
    await up_to_the_amount(tester, command)
    tester.chat.press("Cancel") if way == "button" else tester.chat.send(way)
    await tester.chat.wait_for("Cancelled: ")
    assert await nothing_is_left(tester)
    assert (await tester.say("5")).text == "You said: 5"
    assert not desk.opened


async def test_people_list_and_cancel_their_own(run, desk, monkeypatch):
    monkeypatch.setattr("proteus_bot.messaging.flows.MAX_FLOWS", 2)
    tester = await run(desk.bot)
    for _ in range(2):
        await up_to_the_amount(tester)
        await settled(tester.store)
    assert (await tester.say("/return")).text == TEXTS.too_many_flows
    _, first, _ = (await tester.say("/flows")).text.splitlines()
    name, title = first.split(": ")
    assert title == "Return an order"
    other = tester.telegram.private(2)
    assert (await tester.say(f"/cancel {name}", chat=other)).text == TEXTS.nothing_to_stop
    assert (await tester.say(f"/cancel {name}")).text == "Cancelled: Return an order"
    assert name not in (await tester.say("/flows")).text


async def test_an_unanswered_question_runs_out(run, desk):
    tester = await run(desk.bot)
    await up_to_the_amount(tester)
    await settled(tester.store)
    await tester.advance(86_401)
    await tester.chat.wait_for("Time has run out")
    assert (await tester.say("5")).text == "You said: 5"


async def test_a_form_an_album_and_a_contact_come_ahead_of_filters(run):
    class Visit(BaseModel):
        day: date = Field(description="Which day?")
        people: Annotated[int, AfterValidator(lambda n: n + 1)] = Field(
            gt=0, description="How many?"
        )

    bot = Bot()
    bot.on("message", when=lambda message: True)(lambda ctx, message: "Filtered")

    @bot.command("book")
    async def book(flow: Flow, argument: str):
        visit = await flow.ask("Your visit.", Visit)
        photos = await flow.ask("Photos?", list[Attachment])
        contact = await flow.ask("Your number?", Contact)
        size = len(await flow.step(photos[1].read, idempotent=True))
        return f"{visit.day} {visit.people} {len(photos)} {size} {contact['phone_number']}"

    tester = await run(bot)
    assert "Which day?" in (await tester.say("/book")).text
    assert (await tester.say("4 March 2031")).text == "How many?"
    assert (await tester.say("two")).text.endswith("\n\nHow many?")
    await tester.say("2")
    tester.chat.send_album([picture()] * 2)
    await tester.press("Done")
    answer = await tester.press("Share my number")
    assert answer.text == f"2031-03-04 3 2 {len(picture())} +15550001001"


async def test_the_model_is_told_which_files_were_the_answer(run):
    bot = Bot()

    @bot.command("claim")
    async def claim(flow: Flow, argument: str):
        await flow.ask("Receipt?", Attachment)
        return "Thanks."

    tester = await run(bot)
    await tester.say("/claim")
    tester.chat.send_document(b"4 EUR", "receipt.txt")
    await tester.chat.wait_for("Thanks.")
    await tester.say("Did you get it?")
    assert 'they answered "receipt.txt (text/plain)"' in prompt_of(tester)


@pytest.mark.parametrize("start", ["/return", "Return it"])
async def test_it_works_over_http(run, desk, start):
    await run(desk.bot, *([] if start == "/return" else [calls("a_return")]))
    chat = desk.bot.chat
    question = {"status": "question", "text": "Which order?", "choices": ["Kettle", "Pan"]}
    assert await chat.send("s", start) == question
    assert (await chat.send("other", "Pan"))["text"] == "You said: Pan"
    assert (await chat.send("s", "pan"))["text"] == "How much?"
    assert (await chat.send("s", "5"))["text"].endswith("Return 1: Pan, 5")


async def test_a_flow_follows_its_group_to_a_new_id(run, desk):
    tester = await run(desk.bot)
    group = tester.telegram.group(supergroup=False)
    await up_to_the_amount(tester, "/return@proteus_test_bot", chat=group)
    moved = group.upgrade()
    moved.send("5", reply_to=await moved.wait_for("How much?"))
    await moved.wait_for("Return 1: Kettle, 5")


def bot_that_asks():
    bot = Bot()

    async def ask(flow: Flow, word: str):
        """Ask."""
        return f"{word}={await flow.ask(f'{word}?', int, timeout=300)}"

    bot.command("ask")(ask)
    bot.tool(ask)
    return bot


async def test_a_reply_answers_the_question_that_it_replies_to(run):
    tester = await run(bot_that_asks())
    amount, order = await tester.say("/ask amount"), await tester.say("/ask order")
    tester.chat.send("many", reply_to=amount)
    await tester.chat.wait_for("\n\namount?")
    tester.chat.send("4711", reply_to=order)
    await tester.chat.wait_for("order=4711")
    tester.chat.send("4712", reply_to=order)
    await tester.chat.wait_for("You said: 4712")


async def test_a_callers_two_flows_ask_one_after_the_other(run):
    bot = bot_that_asks()
    await run(bot, [calls("ask", word="amount"), calls("ask", word="order")])
    outcomes = [(await bot.chat.send("s", text))["text"] for text in ("Go", "1", "2")]
    assert outcomes == ["amount?", "order?", "Results: amount=1 | order=2"]
    await bot.chat.send("s", "/ask again")
    assert (await bot.chat.send("s", "/cancel"))["text"] == "Cancelled: Ask."


async def test_an_answer_that_was_sent_in_time_counts_after_downtime(run):
    tester = await run(bot_that_asks())
    await tester.say("/ask code")
    await settled(tester.store)
    await tester.bot.stop()
    tester.chat.send("1234")
    tester.store.clock.offset += 400
    await tester.bot.start()
    await tester.chat.wait_for("code=1234")


async def test_a_tool_flow_says_that_it_ends_when_its_group_gets_a_new_id(run, desk):
    tester = await run(desk.bot, calls("a_return"))
    group = tester.telegram.group(supergroup=False)
    await up_to_the_amount(tester, "@proteus_test_bot return it", chat=group)
    await group.upgrade().wait_for("Cancelled: A return")


async def test_an_old_cancel_button_does_nothing_and_the_model_hears_before_a_long_wait(run, desk):
    tester = await run(desk.bot)
    await up_to_the_amount(tester, "/return wait")
    question = tester.chat.messages[-1]
    [cancel] = question.buttons
    tester.chat.send("5")
    await put_off(tester.store, "flow:", 86_400)
    assert (
        await tester.chat.press_data(cancel.data, message=question).answer()
        == TEXTS.approval_closed
    )
    await tester.say("Was it opened?")
    assert all(
        words in prompt_of(tester)
        for words in ("Let us see.", '"5"', "open_return", "still under way")
    )


async def test_a_questions_keys_are_taken_away(run):
    async def go(flow: Flow, argument):
        return (await flow.ask("Your number?", Contact))["phone_number"]

    bot = Bot()
    bot.command("go")(go)
    tester = await run(bot)
    await tester.say("/go")
    await tester.press("Share my number")
    assert tester.chat.keyboard == []


async def test_a_hand_off_pauses_an_open_question(run, desk):
    desk.bot.include(hand_off := HandOff(staff=-100))
    tester = await run(desk.bot)
    staff = tester.telegram.group(-100)
    await up_to_the_amount(tester)
    await tester.say("/human")
    tester.chat.send("0171 555")
    await staff.wait_for("0171 555")
    await hand_off.end(1001)
    await tester.telegram.until(lambda: tester.chat.texts.count("How much?") == 2)
    tester.chat.send("5")
    await tester.chat.wait_for("Return 1: Kettle, 5")


@pytest.mark.parametrize("has_run_out", [True, False])
async def test_a_hand_off_gives_an_open_question_its_time_again(run, desk, has_run_out):
    desk.bot.include(hand_off := HandOff(staff=-100, timeout=10 * DAY))
    tester = await run(desk.bot)
    tester.telegram.group(-100)
    await up_to_the_amount(tester)
    await tester.say("/human")
    await settled(tester.store)
    await tester.advance(2 * DAY if has_run_out else DAY - 60)
    await put_off(tester.store, "flow:", 10)
    await hand_off.end(1001)
    await tester.telegram.until(lambda: tester.chat.texts.count("How much?") == 2)
    await put_off(tester.store, "flow:", DAY - 60)
    await tester.advance(DAY + 1)
    await tester.chat.wait_for("Time has run out")


@pytest.mark.parametrize("is_nudged", [True, False])
async def test_a_question_in_another_topic_comes_back_after_a_hand_off(
    run, desk, monkeypatch, is_nudged
):
    async def none(store, chat):
        return []

    if not is_nudged:
        monkeypatch.setattr("proteus_bot.features.hand_off.relay.topics_in_use", none)
    desk.bot.include(hand_off := HandOff(staff=-100, timeout=10 * DAY))
    tester = await run(desk.bot)
    tester.telegram.group(-100)
    await up_to_the_amount(tester, chat=(topic := tester.chat.topic(5)))
    await tester.say("/human")
    await settled(tester.store)
    await tester.advance(2 * DAY)
    await put_off(tester.store, "flow:", 10)
    await hand_off.end(1001)
    await tester.chat.wait_for(TEXTS.handed_back)
    await tester.advance(0 if is_nudged else 3600)
    await tester.telegram.until(lambda: topic.texts.count("How much?") == 2)
    topic.send("5")
    await topic.wait_for("Return 1: Kettle, 5")


@pytest.mark.parametrize("ending", ["5", "/cancel", None])
async def test_a_question_that_is_over_has_no_buttons(run, desk, ending):
    tester = await run(desk.bot)
    await up_to_the_amount(tester)
    await tester.say("a lot")
    await settled(tester.store)
    assert sum(bool(message.buttons) for message in tester.chat.messages) == 2
    await (tester.say(ending) if ending else tester.advance(DAY + 1))
    await tester.telegram.until(lambda: not any(m.buttons for m in tester.chat.messages))
    assert sum(text.endswith("How much?") for text in tester.chat.texts) == 2


async def test_a_deleted_question_is_not_sent_again_to_lose_its_button(run, desk):
    tester = await run(desk.bot)
    await up_to_the_amount(tester)
    await settled(tester.store)
    await desk.bot.call("deleteMessage", chat_id=1001, message_id=tester.chat.messages[-1].id)
    await tester.say("5")
    await settled(tester.store)
    assert tester.chat.texts[-1] == "Return 1: Kettle, 5"
    assert not await tester.store.scan("set-aside")


@pytest.fixture
def collector(run):
    async def start(kind=list[Attachment], **settings):
        async def go(flow: Flow, argument):
            files = await flow.ask("Photos?", kind)
            return f"Got {files and len(files)}"

        bot = Bot()
        bot.command("go")(go)
        tester = await run(bot, **settings)
        await tester.say("/go")
        return tester

    return start


@pytest.mark.parametrize("ending", ["press", "type", "silence"])
async def test_a_list_of_files_takes_all_that_come_until_done(collector, any_store, ending):
    tester = await collector(store=any_store)
    tester.chat.send_album([picture()] * 10)
    await tester.chat.wait_for(TEXTS.flow_more_files.format(count=10))
    await tester.restart()
    for _ in range(3):
        tester.chat.send_photo(picture())
    await tester.chat.wait_for(TEXTS.flow_more_files.format(count=13))
    await settled(tester.store)
    assert (await tester.say("and that")).text == TEXTS.flow_more_files.format(count=13)
    await settled(tester.store)
    if ending == "silence":
        await tester.advance(DAY + 1)
    else:
        await (tester.press("Done") if ending == "press" else tester.say("done"))
    await tester.chat.wait_for("Got 13")
    await tester.telegram.until(lambda: not any(m.buttons for m in tester.chat.messages))
    assert not tester.model.requests


async def test_files_that_fail_their_check_are_asked_for_afresh(collector):
    tester = await collector(Annotated[list[Attachment], Field(min_length=2)] | None)
    tester.chat.send_photo(picture())
    assert (await tester.press("Done")).text.endswith("Photos?")
    assert (await tester.press("Skip")).text == "Got None"


async def test_a_list_of_files_ends_at_its_bound(collector, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.flows.questions.MAX_FILES", 2)
    tester = await collector()
    tester.chat.send_album([picture()] * 3)
    await tester.chat.wait_for("Got 3")


@pytest.mark.parametrize("kind", [datetime, FutureDatetime | None, NaiveDatetime, date])
@pytest.mark.parametrize("is_zone_known", [False, True])
async def test_a_person_is_told_when_their_time_is_read_in_utc(run, kind, is_zone_known):
    async def go(flow: Flow, argument):
        await flow.ask("When?", kind)

    bot = Bot(reminders=True)
    bot.command("go")(go)
    tester = await run(bot)
    if is_zone_known:
        tester.model.queue(calls("set_time_zone", zone="Europe/Berlin"), "Noted.")
        await tester.say("I live in Berlin")
    today = datetime.fromtimestamp(tester.store.clock.now(), UTC)
    note = TEXTS.today_in_utc.format(today=f"{today:%B} {today.day}, {today.year}")
    note = note if kind in (NaiveDatetime, date) else TEXTS.time_in_utc
    assert (await tester.say("/go")).text == ("When?" if is_zone_known else f"When?\n\n{note}")


async def test_a_time_that_was_asked_for_in_utc_is_read_so_though_a_zone_has_come(run):
    async def go(flow: Flow, argument):
        return (await flow.ask("When?", datetime)).isoformat()

    bot = Bot(reminders=True)
    bot.command("go")(go)
    tester = await run(bot, calls("set_time_zone", zone="Europe/Berlin"), "Noted.")
    await tester.say("/go")
    await tester.say("I live in Berlin", chat=tester.chat.topic(5))
    assert (await tester.say("5 March 2031 15:30")).text == "2031-03-05T15:30:00+00:00"


async def test_a_reply_does_not_show_the_model_a_tools_answer(run, desk):
    tester = await run(desk.bot, calls("a_return"), "It is open.")
    await up_to_the_amount(tester, "Return it")
    answer = tester.chat.send("12,3400")
    await tester.chat.wait_for("It is open.")
    tester.chat.send("Was that right?", reply_to=answer)
    await tester.chat.wait_for("You said: Was that right?")
    assert "12,3400" not in prompt_of(tester)


async def test_done_does_not_overtake_the_files_that_were_sent_before_it(collector, any_store):
    tester = await collector(store=any_store)
    tester.chat.send_photo(picture())
    await tester.chat.wait_for(TEXTS.flow_more_files.format(count=1))
    await settled(any_store)
    tester.chat.send_album([picture()] * 3)
    tester.chat.press("Done")
    assert (await tester.chat.wait_for("Got")).text == "Got 4"
    assert not tester.model.requests


class Claim(BaseModel):
    euros: Decimal


@pytest.mark.parametrize(("text", "kind"), [("How many euros?", Decimal), ("A claim", Claim)])
async def test_dollars_do_not_answer_a_question_for_euros(run, text, kind):
    async def go(flow: Flow, argument):
        return f"Got {await flow.ask(text, kind)}"

    bot = Bot()
    bot.command("go")(go)
    tester = await run(bot)
    await tester.say("/go")
    assert (await tester.say("$12")).text.startswith(TEXTS.answer_currency)
    assert "11" in (await tester.say("11 €")).text


async def test_a_list_of_files_that_is_skipped_in_writing_takes_no_more_messages(run):
    has_begun, go_on = asyncio.Event(), asyncio.Event()

    async def work():
        has_begun.set()
        await go_on.wait()

    async def go(flow: Flow, argument):
        await flow.ask("Photos?", list[Attachment] | None)
        await flow.step(work)

    bot = Bot()
    bot.command("go")(go)
    tester = await run(bot)
    await tester.say("/go")
    await settled(tester.store)
    tester.chat.send("skip")
    await has_begun.wait()
    tester.chat.send("Hello")
    await tester.chat.wait_for("You said: Hello")
    go_on.set()
