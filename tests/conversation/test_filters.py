"""`when=` takes chosen messages from the model."""

import asyncio

import pytest

from proteus_bot import Bot, Flow, Texts
from proteus_bot.sessions.set_aside import list_set_aside, replay
from proteus_bot.testing import Hold
from tests.conversation.kit import kept, obedient, put_off, settled
from tests.documents.samples import picture


class Desk:
    """Takes what begins with `#`. Its filter raises while `is_down`."""

    def __init__(self):
        self.bot, self.is_down, self.taken, self.errors = Bot(), False, [], []
        self.bot.on_error(lambda ctx, error: self.errors.append(error))

        async def is_ticket(message):
            if self.is_down:
                raise ConnectionError
            return message.get("text", "").startswith("#")

        @self.bot.on("message", when=is_ticket)
        async def ticket(ctx, message):
            self.taken.append(ctx.messages[0].text)
            return f"Ticket {message['text']}"


@pytest.fixture
def desk():
    return Desk()


async def test_taken_messages_keep_their_order_and_never_reach_the_model(run, desk, any_store):
    busy = Hold("First.")
    tester = await run(desk, busy, store=any_store)
    tester.chat.send("one")
    await busy.reached()
    for text in ("#1", "#2", "two", "three", "#3"):
        tester.chat.send(text)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    busy.release()
    await tester.chat.wait_for("Ticket #3")
    answers = ["First.", "Ticket #1", "Ticket #2", "You said: two three", "Ticket #3"]
    assert tester.chat.texts == answers
    assert "#" not in repr([request.messages for request in tester.model.requests])


async def test_each_part_of_an_album_is_one_call_also_in_a_group(run_bot):
    bot, taken = Bot(), []

    @bot.on("message", when=lambda message: "photo" in message)
    async def photo(ctx, message):
        taken.append(len(ctx.files))

    tester = await run_bot(bot)
    tester.telegram.group().send_album([picture()] * 3, "@proteus_test_bot these")
    await tester.telegram.until(lambda: len(taken) == 3)
    await settled(tester.store)
    assert (taken, tester.model.requests) == ([1, 1, 1], [])
    assert {record.scope for record in await kept(tester.store)} == {"taken"}


async def test_the_first_filter_wins_and_a_plain_handler_gets_what_is_left_alone(run_bot):
    bot = Bot()
    bot.on("message")(lambda ctx, message: "plain")
    for word in ("a", "b"):
        bot.on("message", when=lambda m, word=word: word in m["text"])(lambda c, m, word=word: word)
    tester = await run_bot(bot, "model")
    assert [(await tester.say(text)).text for text in ("ab", "b", "c")] == ["a", "b", "model"]
    group = tester.telegram.group()
    assert [(await tester.say(text, chat=group)).text for text in ("b", "c")] == ["b", "plain"]
    assert "Commands" in (await tester.say("/help a")).text


async def test_an_edit_of_a_taken_message_reaches_nobody(run, desk):
    tester = await run(desk)
    message = tester.chat.send("#1")
    await tester.chat.reply()
    tester.chat.edit(message, "#1 with my card number")
    assert (await tester.say("Hi")).text == "You said: Hi"
    assert desk.taken == ["#1"]


@pytest.mark.parametrize("later", ["at once", "after /forget", "while the filter is down"])
async def test_a_reply_does_not_show_the_model_what_was_taken(run_bot, any_store, later):
    bot, expecting = Bot(), [True]

    def is_secret(message):
        if "photo" in message and later == "while the filter is down":
            raise ConnectionError
        return "photo" in message and expecting and expecting.pop()

    bot.on("message", when=is_secret)(lambda ctx, message: "Taken")
    tester = await run_bot(bot, model=obedient(), store=any_store, streaming="off")
    secret = tester.chat.send_photo(picture(), "PIN is xyzzy")
    await tester.chat.reply()
    if later == "after /forget":
        await tester.say("/forget")
    asked = tester.chat.send("Did you get it?", reply_to=secret)
    await tester.chat.wait_for("You said: Did you get it?")
    [message] = tester.model.requests[-1].messages
    assert ("xyzzy" in message.text, list(message.media)) == (False, [])
    assert "[In reply to a message that you are not shown]" in message.text
    tester.chat.send("This one", reply_to=asked)
    await tester.chat.wait_for("You said: This one")
    assert '"Did you get it?"]' in tester.model.requests[-1].messages[-1].text


@pytest.mark.parametrize("taker", ["filter", "flow", "nothing"])
@pytest.mark.parametrize("author", ["user", "hidden user", "channel", "bot"])
async def test_a_quote_from_elsewhere_does_not_show_what_may_be_taken(run_bot, taker, author):
    bot = Bot()
    if taker == "filter":
        bot.on("message", when=lambda message: "PIN" in message["text"])(lambda ctx, message: "")
    elif taker == "flow":

        @bot.tool
        async def unlock(flow: Flow) -> bool:
            """Asks for the PIN."""
            return await flow.ask("Your PIN?", str) == "xyzzy"

    tester = await run_bot(bot, model=obedient(), streaming="off")
    origin = {
        "user": {"type": "user", "sender_user": tester.chat.user.to_json()},
        "hidden user": {"type": "hidden_user", "sender_user_name": "Ann"},
        "channel": {"type": "channel", "chat": {"id": -1005, "type": "channel", "title": "News"}},
        "bot": {"type": "user", "sender_user": tester.telegram.bot.to_json()},
    }[author]
    topic = tester.chat.topic(5)
    topic.send("Look", external_reply={"origin": origin}, quote={"text": "xyzzy"})
    await topic.wait_for("You said: Look")
    is_shown = taker == "nothing" or author in ("channel", "bot")
    assert ("xyzzy" in tester.model.requests[-1].messages[-1].text) == is_shown


async def test_a_message_that_was_let_through_at_the_second_try_can_be_quoted(run, desk):
    desk.is_down = True
    tester = await run(desk)
    first = tester.chat.send("one")
    await tester.chat.reply()
    desk.is_down = False
    await put_off(tester.store, "chat:", 0)
    await tester.advance(60)
    await tester.chat.wait_for("You said: one")
    tester.chat.send("two", reply_to=first)
    await tester.chat.wait_for("You said: two")
    assert '"one"]' in tester.model.requests[-1].messages[-1].text


async def test_a_stranger_reaches_no_filter(run, desk):
    desk.is_down = True
    tester = await run(desk, allowed_users="5")
    assert "private" in (await tester.say("#1")).text
    assert not desk.errors


async def test_a_failing_filter_delays_messages_and_loses_none(run, desk, any_store):
    desk.is_down = True
    tester = await run(desk, store=any_store)
    assert (await tester.say("#1")).text == Texts().delayed
    tester.chat.send("hello")
    tester.chat.send("#2")
    assert "Commands" in (await tester.say("/help")).text
    await tester.restart()
    desk.is_down = False
    await tester.advance(30)
    await tester.chat.wait_for("Ticket #2")
    assert tester.chat.texts[2:] == ["Ticket #1", "You said: hello", "Ticket #2"]
    assert isinstance(desk.errors[0], ConnectionError)


async def test_a_filter_that_keeps_failing_sets_its_message_aside_for_a_replay(run, desk):
    desk.is_down = True
    tester = await run(desk)
    await tester.say("#1")
    await tester.advance(301)
    await tester.chat.wait_for(Texts().failed)
    [(key, _)] = [one async for one in list_set_aside(tester.store)]
    desk.is_down = False
    await replay(tester.store, key)
    await tester.chat.wait_for("Ticket #1")
    assert not tester.model.requests


async def test_stop_ends_a_message_whose_filter_fails(run, desk):
    desk.is_down = True
    tester = await run(desk)
    await tester.say("#1")
    assert (await tester.say("/stop")).text == Texts().stopped
    await settled(tester.store)
    assert {record.scope for record in await kept(tester.store)} == {"taken"}


async def test_a_payment_outlasts_a_failing_filter(run_bot):
    bot, paid, failures = Bot(), [], [ConnectionError()]

    def is_payment(message):
        if failures:
            raise failures.pop()
        return "successful_payment" in message

    bot.on("message", when=is_payment)(lambda ctx, message: paid.append(ctx.user.id) or "Thanks")
    tester = await run_bot(bot)
    tester.chat.send(successful_payment={"telegram_payment_charge_id": "c"})
    await put_off(tester.store, "chat:", 0.5)
    await tester.advance(30)
    await tester.chat.wait_for("Thanks")
    assert tester.chat.texts == [Texts().payment_delayed, "Thanks"]
    assert paid == [1001]


async def test_a_handler_that_is_cut_off_does_not_leave_its_message_to_the_model(run_bot):
    bot, began, answers = Bot(), asyncio.Event(), [True]

    @bot.on("message", when=lambda message: answers and answers.pop())
    async def slow(ctx, message):
        began.set()
        await asyncio.Event().wait()

    tester = await run_bot(bot, model=obedient())
    tester.chat.send("pay")
    await began.wait()
    await tester.restart(crash=True)
    assert (await tester.chat.reply()).text == Texts().interrupted
    assert not tester.model.requests


async def test_taken_messages_are_under_the_rate_of_commands(run, desk):
    tester = await run(desk, user_turns_per_minute=1)
    for number in range(22):
        tester.chat.send(f"#{number}")
    await tester.chat.wait_for(Texts().too_fast)
    assert len(desk.taken) == 20


async def test_queries_have_filters_too(run_bot):
    bot, seen = Bot(), []
    for word in ("a", "b"):
        handle = bot.on("inline_query", when=lambda query, word=word: query["query"] == word)
        handle(lambda ctx, query, word=word: seen.append(word))
    tester = await run_bot(bot)
    for word in "cba":
        tester.telegram.push({"inline_query": {"id": word, "from": {"id": 1}, "query": word}})
    await tester.telegram.until(lambda: len(seen) == 2)
    assert seen == ["b", "a"]


async def test_a_filter_sees_what_the_handlers_before_it_have_done(run_bot):
    bot, expected, busy = Bot(), [], Hold("First.")
    bot.command("feedback")(lambda ctx, argument: expected.append(1) or "Go on")
    bot.on("message", when=lambda message: expected)(lambda ctx, m: expected.clear() or "Thanks")
    tester = await run_bot(bot, busy, model=obedient())
    tester.chat.send("Hi")
    await busy.reached()
    for text in ("/feedback", "It is fine", "And my order?"):
        tester.chat.send(text)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    busy.release()
    await tester.chat.wait_for("You said")
    assert tester.chat.texts == ["First.", "Go on", "Thanks", "You said: And my order?"]


async def test_a_groups_talk_costs_no_question_its_room_and_gets_no_apology(run, desk):
    busy = Hold("First.")
    tester = await run(desk, busy, user_mailbox=3)
    group = tester.telegram.group()
    group.send("@proteus_test_bot one")
    await busy.reached()
    for text in (*"abcde", "@proteus_test_bot two"):
        group.send(text)
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    busy.release()
    await group.wait_for("two")
    desk.is_down = True
    group.send("more talk")
    await put_off(tester.store, "chat:", 0.5)
    await tester.advance(301)
    await settled(tester.store)
    assert len(group.texts) == 2


async def test_forget_ends_a_message_whose_filter_fails(run, desk):
    desk.is_down = True
    tester = await run(desk)
    await tester.say("#1")
    tester.chat.send("/forget")
    await tester.chat.wait_for(Texts().forgotten)


async def test_a_refund_waits_for_its_payment(run_bot):
    bot, seen, failures = Bot(), [], [ConnectionError()]

    @bot.on("message", idempotent=True)
    async def money(ctx, message):
        if failures:
            raise failures.pop()
        seen.append("successful_payment" in message)

    tester = await run_bot(bot)
    tester.chat.send(successful_payment={"telegram_payment_charge_id": "c"})
    await tester.chat.wait_for(Texts().payment_delayed)
    tester.chat.send(refunded_payment={"telegram_payment_charge_id": "c"})
    await tester.say("/help")
    await tester.advance(30)
    await tester.telegram.until(lambda: len(seen) == 2)
    assert seen == [True, False]


async def test_a_message_that_waits_for_a_slot_is_not_taken_for_a_later_command(run_bot):
    bot, expected, busy = Bot(), [], Hold("First.")
    bot.command("feedback")(lambda ctx, argument: expected.append(1) or "Go on")
    bot.on("message", when=lambda message: expected)(lambda c, m: expected.clear() or m["text"])
    tester = await run_bot(bot, busy, model=obedient(), max_concurrency=1)
    tester.telegram.private(2).send("Hi")
    await busy.reached()
    tester.chat.send("My order?")
    assert [(await tester.say(text)).text for text in ("/feedback", "Fine")] == ["Go on", "Fine"]
    busy.release()
    await tester.chat.wait_for("You said: My order?")
