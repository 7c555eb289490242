"""From the commit of the take-over, the model says nothing more."""

import json
from contextlib import AsyncExitStack

import pytest

from proteus_bot import Approvers, Bot, Chat, Context, Event, Flow, HandOff, User
from proteus_bot.features.hand_off.case import Begin, mail_to, new_tag
from proteus_bot.goals import Raise
from proteus_bot.llm import Message, Response, ServerError, ToolCall
from proteus_bot.messaging.take_overs import TakeOvers, Withheld, divert, session_for
from proteus_bot.store import Writes
from proteus_bot.testing import Hold, TelegramSimulator, calls
from tests.conversation.kit import REFUND_IS_DONE, Fleet, Shop, ask, card_for, card_in, prompt_of
from tests.hand_off.kit import AGENT, STAFF, TEXTS, quoted


async def test_the_turn_that_calls_the_tool_ends_there(desk):
    call = ToolCall("1", "hand_off", {"summary": "Wants a *person*"})
    beside = ToolCall("2", "find", {"order": 7})
    d = await desk(Response(Message.assistant("Let me see.", call, beside), "tools"))
    d.chat.send("a person!")
    await d.group.wait_for(TEXTS.desk_calls)
    await d.rest()
    said = [quoted(message) for message in d.group.messages]
    assert said == ["Wants a *person*", "a person!", "find: found 7"]
    assert d.chat.texts == [TEXTS.handed_off]
    assert len(d.model.requests) == 1


@pytest.mark.parametrize("streaming", ["drafts", "edits"])
async def test_a_turn_under_way_is_cut_off_with_its_preview(desk, streaming, any_store):
    d = await desk(Hold("half an answer", after=1), streaming=streaming, store=any_store)
    d.chat.send("first")
    await d.telegram.until(lambda: "half" in repr([d.chat.draft, d.chat.texts]))
    d.chat.send("second")
    assert await d.hand_off.begin(1001, "From outside")
    assert not await d.hand_off.begin(1001, "Again")
    await d.rest()
    assert [quoted(m) for m in d.group.messages] == ["From outside", "first", "second"]
    assert (d.chat.texts, d.chat.draft) == ([TEXTS.handed_off], None)
    assert await d.hand_off.end(1001)
    await d.chat.wait_for(TEXTS.handed_back)
    assert not await d.hand_off.end(1001)


@pytest.mark.parametrize("when", ["while it is written", "just before its commit"])
async def test_an_answer_is_dropped_though_no_signal_comes(desk, any_store, monkeypatch, when):
    monkeypatch.setattr(TakeOvers, "_hear", lambda self, signal: None)
    d = await desk(held := Hold("The answer."), store=any_store)
    d.chat.send("question")
    await held.reached()
    commit = any_store.commit

    async def overtaken(lease, number, changes):
        if any(b"The answer." in post.body for post in changes.posts):
            await d.hand_off.begin(1001)
        await commit(lease, number, changes)

    if when == "just before its commit":
        monkeypatch.setattr(any_store, "commit", overtaken)
    else:
        await d.hand_off.begin(1001)
    held.release()
    await d.group.wait_for("\nquestion")
    await d.rest()
    assert d.chat.texts == [TEXTS.handed_off]
    assert "The answer." not in repr(await d.tester.bot.history(1001))


async def test_a_running_tool_finishes_and_staff_get_its_result(desk):
    d = await desk(shop=Shop(confirm=False))
    d.shop.working.clear()
    d.chat.send("refund 7")
    await d.telegram.until(lambda: d.shop.refunded)
    await d.hand_off.begin(1001)
    await d.opening()
    d.shop.working.set()
    assert quoted(await d.group.wait_for(TEXTS.desk_calls)) == "refund: refunded 7"
    assert len(d.model.requests) == 1


@pytest.mark.parametrize("by_staff", [False, True])
async def test_an_open_card_can_still_be_decided(desk, by_staff):
    d = await desk(shop=Shop(approvers=Approvers(chat=STAFF)) if by_staff else Shop())
    d.chat.send("refund 7")
    card = await card_in(place := d.group if by_staff else d.chat, 7)
    assert quoted(await d.open()).endswith("Waits for approval: refund")
    d.chat.send("hello?")
    await d.group.wait_for("hello?")
    place.press("Approve", message=card, user=AGENT if by_staff else None)
    assert quoted(await d.group.wait_for(TEXTS.desk_calls)) == "refund: refunded 7"
    await d.chat.wait_for(REFUND_IS_DONE)
    assert len(d.model.requests) == 1


async def test_a_card_that_outlasts_the_hand_off_is_answered_as_usual(desk):
    d = await desk()
    card = await card_for(d.chat, 7)
    await d.hand_back(await d.open())
    d.chat.press("Approve", message=card)
    await d.chat.wait_for("Results: refunded 7")


async def test_human_works_in_an_outage_and_staff_get_what_waited(desk, any_store):
    d = await desk(store=any_store)
    d.model.default = ServerError("Unavailable", status=503)
    assert await ask(d.chat, "first") == TEXTS.delayed
    d.chat.send("second")
    d.chat.send("/human it is urgent")
    await d.group.wait_for("second")
    await d.rest()
    assert [quoted(m) for m in d.group.messages] == ["Customer: it is urgent", "first", "second"]
    assert d.chat.texts == [TEXTS.delayed, TEXTS.handed_off]


async def test_human_works_with_the_cap_spent_and_no_rate_of_turns_applies(desk):
    d = await desk(user_daily_tokens=1, user_turns_per_minute=2)
    assert await ask(d.chat, "hello") == TEXTS.user_budget_spent
    await d.open()
    for number in range(5):
        d.chat.send(f"word {number}")
        await d.group.wait_for(f"word {number}")
    assert d.chat.texts == [TEXTS.user_budget_spent, TEXTS.handed_off]


async def test_a_handler_a_hook_and_a_tool_can_hand_off(run_bot):
    shop, hand_off = Shop(), HandOff(staff=STAFF)
    shop.bot.include(hand_off)

    @shop.bot.command("complain")
    async def complain(ctx, argument):
        await hand_off.begin(ctx, "By a command")

    @shop.bot.before_turn
    async def guard(ctx, text):
        return (
            "One moment." if text == "lawyer" and await hand_off.begin(ctx, "By a hook") else None
        )

    @shop.bot.tool
    def escalate(ctx: Context) -> bool:
        """Escalate."""
        return ctx.wait(hand_off.begin(ctx.chat.id, "By a tool"))

    tester = await run_bot(shop.bot, calls("escalate"), streaming="off")
    group, chats = tester.telegram.group(STAFF), [tester.telegram.private(n) for n in (1, 2, 3)]
    for chat, text in zip(chats, ("/complain", "lawyer", "help"), strict=True):
        chat.send(text)
    for words in ("By a command", "By a hook", "\nlawyer", "By a tool", "escalate: true"):
        await group.wait_for(words)
    await chats[1].wait_for("One moment.")
    assert chats[2].texts == [TEXTS.handed_off]
    assert len(tester.model.requests) == 1


async def test_a_goals_report_waits_for_the_hand_back(desk):
    shop = Shop()

    @shop.bot.attention("parcel.*")
    def notice(event):
        return Raise("Look into the parcel", chat=1001)

    plan = {"title": "Parcel", "tasks": [{"instruction": "Look."}]}
    d = await desk(json.dumps(plan), "It is in Bremen.", shop=shop)
    opening = await d.open()
    await shop.bot.publish(Event(type="parcel.late"))
    assert "It is in Bremen." in quoted(await d.group.wait_for(TEXTS.desk_withheld))
    assert d.chat.texts == [TEXTS.handed_off]
    await d.hand_back(opening)
    await d.chat.wait_for("It is in Bremen.")
    await d.tester.say("hello")
    assert "It is in Bremen." in prompt_of(d.model)


async def test_a_take_over_on_one_replica_cuts_off_a_turn_on_another(redis_url):
    async with TelegramSimulator() as telegram, AsyncExitStack() as stack:
        fleet, hand_offs = Fleet(stack, telegram, redis_url), [HandOff(STAFF), HandOff(STAFF)]
        fleet.model.queue(held := Hold("never finished"))
        group, chat = telegram.group(STAFF), telegram.private()
        for hand_off in hand_offs:
            (bot := Bot()).include(hand_off)
            await fleet.start(bot)
            if hand_off is hand_offs[0]:
                chat.send("question")
                await held.reached()
        await hand_offs[1].begin(chat.id)
        await group.wait_for("\nquestion")
        await chat.wait_for(TEXTS.handed_off)
        assert chat.texts == [TEXTS.handed_off]


@pytest.mark.parametrize("as_tool", [False, True])
async def test_a_flows_step_hands_off_and_its_question_comes_before_staff(run_bot, as_tool):
    bot, hand_off = Bot(), HandOff(staff=STAFF)
    bot.include(hand_off)

    async def claim(flow: Flow, argument: str) -> str:
        """Make a claim."""
        await flow.step(hand_off.begin, flow if as_tool else flow.chat.id, "A claim")
        return f"Order {await flow.ask('Which order?', int)}."

    (bot.tool if as_tool else bot.command("claim"))(claim)
    tester = await run_bot(bot, calls("claim", argument=""), streaming="off")
    group, chat = tester.telegram.group(STAFF), tester.chat
    chat.send("a claim" if as_tool else "/claim")
    await chat.wait_for("Which order?")
    chat.send("77")
    await (group if as_tool else chat).wait_for("Order 77.")
    chat.send("hello?")
    await group.wait_for("hello?")
    assert "77" not in map(quoted, group.messages)
    assert chat.texts.count(TEXTS.handed_off) == 1
    assert len(tester.model.requests) == as_tool


async def test_a_reason_under_a_card_goes_to_the_approval_and_is_not_relayed(desk, forum):
    d = await desk(forum=forum, shop=Shop(approvers=Approvers(chat=STAFF)))
    d.chat.send("refund 7")
    card = await card_in(d.group, 7)
    await d.open()
    d.group.press(TEXTS.reason_button, message=card, user=AGENT)
    d.group.send("It is worn", user=AGENT, reply_to=await d.group.wait_for(TEXTS.prompt_hint))
    assert "It is worn" in quoted(await d.group.wait_for(TEXTS.desk_calls))
    await d.rest()
    assert d.chat.texts == [TEXTS.sent_for_approval, TEXTS.handed_off]


async def test_a_response_that_comes_afterwards_makes_no_call(desk, any_store, monkeypatch):
    monkeypatch.setattr(TakeOvers, "_hear", lambda self, signal: None)
    held = Hold(calls("refund", order=7))
    d = await desk(held, shop=Shop(confirm=False), store=any_store)
    d.chat.send("question")
    await held.reached()
    await d.hand_off.begin(1001)
    held.release()
    assert "refund: The call was not run" in quoted(await d.group.wait_for(TEXTS.desk_calls))
    assert not d.shop.refunded


async def test_a_call_beside_the_tool_gets_no_card(desk, any_store):
    both = ToolCall("1", "hand_off", {"summary": "Help"}), ToolCall("2", "refund", {"order": 7})
    d = await desk(Response(Message.assistant("", *both), "tools"), store=any_store)
    d.chat.send("a person!")
    assert "refund: The call was not run" in quoted(await d.group.wait_for(TEXTS.desk_calls))
    await d.rest()
    assert d.chat.texts == [TEXTS.handed_off]


async def test_a_report_ahead_of_the_next_hand_off_waits_for_that_one(desk):
    d = await desk()
    await d.hand_back(await d.open())
    await d.rest()
    chat, tag, store = Chat(1001), new_tag(), d.tester.store
    await store.write(
        Writes.of(
            divert(chat, Withheld(chat, "It is in Bremen.", "A goal")),
            TakeOvers(store).change(chat, None, tag),
            mail_to(session_for(chat), Begin(tag, User(1001), chat, "Again")),
        )
    )
    notice = await d.group.wait_for(TEXTS.desk_withheld)
    await d.rest()
    assert "It is in Bremen." not in d.chat.texts
    await d.hand_back(notice)
    await d.chat.wait_for("It is in Bremen.")


async def test_a_flow_that_is_approved_meanwhile_runs(desk):
    shop = Shop()

    @shop.bot.tool(confirm=True, approvers=Approvers(chat=-500))
    async def claim(flow: Flow) -> str:
        return "Claimed"

    d = await desk(calls("claim"), shop=shop)
    cards = d.tester.telegram.group(-500)
    d.chat.send("claim it")
    await cards.wait_for(lambda message: message.buttons)
    await d.open()
    cards.press("Approve", user=AGENT)
    assert "claim: Claimed" in quoted(await d.group.wait_for(TEXTS.desk_calls))
