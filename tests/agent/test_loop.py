import asyncio
from contextlib import aclosing

import pytest

from proteus_bot import Agent, Ask, Deny, Tool, tool
from proteus_bot.agent import Finished, SavedRun, TextDelta, ToolFinished, ToolStarted
from proteus_bot.llm import Media, Message, Response, Retry, ToolCall, Usage
from proteus_bot.testing import Cut, FakeModel, calls
from tests.agent.kit import echo, shown

BROKEN = ToolCall("", "refund", {}, malformed='{"amount": ')
TRUNCATED = Response(Message.assistant("", ToolCall("a", "refund", {"amount": 1})), "truncated")


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def shop(refunds):
    def shop(*script, rules=(), confirm=False, **options):
        def refund(amount: float, currency: str = "EUR") -> str:
            refunds.append(amount)
            return f"Refunded {amount:g}."

        gated = Tool.of(refund, confirm=confirm, effects=("moves_money",))
        return Agent(FakeModel(*script), tools=[gated], rules=rules, **options)

    return shop


async def test_a_run_is_a_whole_turn_with_its_usage_summed(shop):
    call = Message.assistant("", ToolCall("a", "refund", {"amount": 5}))
    answer = Response(Message.assistant("Done."), usage=Usage(20, 2, 10))
    agent = shop(Response(call, "tools", Usage(10, 1)), answer, "Five.")
    result = await agent.run("Refund 5")
    assert (result.text, result.stop_reason, result.usage) == ("Done.", "done", Usage(30, 3, 10))
    assert [m.role for m in result.messages] == ["user", "assistant", "tool", "assistant"]

    await agent.run("How much?", result.messages)
    assert list(agent.provider.requests[-1].messages[:-1]) == result.messages


async def test_tool_events_come_between_the_text(shop):
    agent = shop(["Wait.", calls("refund", amount=5)], "Done.")
    events = [event async for event in agent.stream("Refund 5")]
    kinds = [TextDelta, TextDelta, ToolStarted, ToolFinished, TextDelta, Finished]
    assert list(map(type, events)) == kinds
    assert shown(events) == "Wait.\n\nDone."


async def test_a_cut_stream_is_taken_back():
    model = Retry(FakeModel(Cut("One two three four"), "All of it."), delay=0)
    assert shown([event async for event in Agent(model).stream("Go")]) == "All of it."


async def test_leaving_a_stream_cancels_its_tool():
    running, cancelled = asyncio.Event(), asyncio.Event()

    async def slow():
        try:
            running.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async with aclosing(Agent(FakeModel(calls("slow")), tools=[slow]).stream("Go")) as events:
        assert isinstance(await anext(events), ToolStarted)
        await running.wait()
    assert cancelled.is_set()


@pytest.mark.parametrize(("limit", "most"), [(None, 4), (2, 2)])
async def test_calls_run_together_up_to_the_limit_and_keep_their_order(limit, most):
    running, peaks, barrier = set(), [], asyncio.Barrier(most)

    async def work(n: int) -> int:
        running.add(n)
        peaks.append(len(running))
        await barrier.wait()
        running.remove(n)
        return n

    model = FakeModel([calls("work", n=n) for n in range(4)], echo)
    result = await Agent(model, tools=[work], max_parallel_calls=limit).run("Go")
    assert (result.text, max(peaks)) == ("0 | 1 | 2 | 3", most)


@pytest.mark.parametrize(
    ("script", "reason", "ending"),
    [
        ([calls("refund", amount=1)] * 3, "iteration_limit", "I stopped after 3 steps"),
        ([BROKEN, BROKEN], "failed", "did not give a usable answer"),
        ([TRUNCATED, TRUNCATED], "failed", "did not give a usable answer"),
        ([calls("refund", amount=1), "", ""], "failed", "did not give a usable answer"),
        ([Response(Message.assistant("So far"), "truncated")], "truncated", "So far\n\n(The"),
        ([Response(Message.assistant(), "refused")], "refused", "declined"),
    ],
)
async def test_a_run_that_ends_early_says_why_in_its_stream_too(shop, script, reason, ending):
    events = [event async for event in shop(*script, max_iterations=3).stream("Go")]
    result = events[-1].result
    assert result.stop_reason == reason
    assert ending in result.text
    assert shown(events) == result.text


@pytest.mark.parametrize("slip", [BROKEN, TRUNCATED, ""], ids=["broken", "truncated", "empty"])
async def test_a_slip_never_runs_and_gets_one_more_try(shop, refunds, slip):
    result = await shop(slip, calls("refund", amount=2), echo).run("Go")
    assert (result.text, refunds) == ("Refunded 2.", [2])


@pytest.mark.parametrize(("answer", "ran"), [(True, [5]), (False, []), ("no", []), (None, [])])
async def test_only_true_from_the_callback_approves(shop, refunds, answer, ran):
    async def confirm(call):
        assert call.arguments == {"amount": 5, "currency": "EUR"}
        return answer

    result = await shop(calls("refund", amount=5), echo, confirm=True).run("Go", confirm=confirm)
    assert refunds == ran
    assert ("denied" in result.text) == (not ran)


async def test_a_suspended_run_goes_on_elsewhere_one_decision_at_a_time(shop, refunds):
    def above_50(action):
        return action.arguments["amount"] > 50

    asked = ["Asking.", *(calls("refund", amount=amount) for amount in (5, 60, 70))]
    history = [Message.user("Look", Media("image/png", b"\x89\xff")), Message.assistant("Seen.")]
    first = await shop(asked, confirm=above_50).run("Go", history)
    assert (first.stop_reason, first.text, refunds) == ("pending", "Asking.", [5])

    other, (sixty, seventy) = shop(echo, confirm=above_50), first.pending
    second = await other.resume(SavedRun.from_json(first.state.to_json()), {sixty.id: True})
    assert (second.pending, second.text, refunds) == ([seventy], "", [5, 60])

    events = [event async for event in other.resume_stream(second.state, {seventy.id: False})]
    assert shown(events) == "Refunded 5. | Refunded 60. | The call was not run. It was denied."
    assert list(other.provider.requests[0].messages[:2]) == history
    with pytest.raises(ValueError, match="is pending"):
        await other.resume(second.state, {sixty.id: True})


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        (lambda action: Deny("Not today.") if "moves_money" in action.effects else None, "today"),
        (lambda action: 1 / 0, "could not be checked"),
        (lambda action: True, "could not be checked"),
    ],
)
async def test_a_denying_or_broken_rule_wins_over_a_yes(shop, refunds, rule, told):
    agent = shop(calls("refund", amount=5), echo, rules=[lambda action: Ask(), rule])
    assert told in (await agent.run("Go", confirm=lambda call: True)).text
    assert not refunds


async def test_nan_does_not_slip_under_a_threshold(shop, refunds):
    assert "finite number" in (await shop(calls("refund", amount="nan"), echo).run("Go")).text
    assert not refunds


async def test_the_repeat_of_a_cut_off_call_is_marked():
    @tool(confirm=True, timeout=0.01)
    async def pay():
        await asyncio.Event().wait()

    asked = []
    agent = Agent(FakeModel(calls("pay"), calls("pay"), echo), tools=[pay])
    await agent.run("Go", confirm=lambda call: asked.append(call.is_repeat) or not call.is_repeat)
    assert asked == [False, True]
