from itertools import pairwise

import pytest

from proteus_bot import Bot
from proteus_bot.agent.history import request_tokens
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    Message,
    Response,
    Usage,
)
from proteus_bot.testing import FakeModel, Hold, calls

FILLER = " ".join(["lorem ipsum"] * 12)
BUDGET = 2000


def is_summary(request):
    return not request.allow_calls


def scripted(summary="They spoke Latin.", answer=FILLER):
    return FakeModel(default=lambda request: summary if is_summary(request) else answer)


async def talk(tester, turns, text=FILLER):
    for number in range(turns):
        tester.chat.send(f"{number}: {text}")
        reply = await tester.chat.reply()
    return reply.text


async def test_the_prompt_grows_at_its_end_and_is_compacted_rarely(run_bot, any_store):
    def look() -> str:
        return "Seen."

    model = scripted(answer=lambda r: FILLER if r.messages[-1].results else calls("look"))
    bot = Bot("Be brief.", tools=[look])
    tester = await run_bot(bot, model=model, store=any_store, context_tokens=BUDGET)
    assert await talk(tester, 30) == FILLER  # the model refuses a call parted from its result

    asked = [request for request in model.requests if not is_summary(request)]
    breaks = [b for a, b in pairwise(asked) if b.messages[: len(a.messages)] != a.messages]
    assert 1 <= len(breaks) <= 3
    for request in breaks:
        assert "They spoke Latin." in request.messages[0].text
        assert len(request.messages) > 3  # the newest turns are still there word for word
    assert {r.system for r in model.requests} == {"Be brief."}


async def test_the_reply_does_not_wait_for_the_summary_and_a_crash_loses_nothing(run_bot):
    summary = Hold("Never finished.")
    tester = await run_bot(Bot(), model=scripted(summary), context_tokens=1500)
    assert await talk(tester, 1, "Ada " * 720) == FILLER
    tester.model.queue("words " * 330)
    assert (await talk(tester, 1)).startswith("words")
    await summary.reached()

    tester.model.default = scripted(answer="Still here.").default
    await tester.restart(crash=True)
    tester.chat.send("Hello?")
    await tester.chat.wait_for("Still here.")
    assert "Ada Ada" in tester.model.requests[3].messages[0].text


@pytest.mark.parametrize("summary", [BadRequestError(), ""], ids=["refused", "empty"])
async def test_if_the_summary_fails_the_history_is_trimmed(run_bot, summary):
    tester = await run_bot(Bot(), model=scripted(summary), context_tokens=1000)
    await talk(tester, 15)
    assert set(tester.chat.texts) == {FILLER}
    assert "\n0: " not in tester.model.requests[-1].messages[0].text


async def test_a_host_that_counts_more_tokens_gets_a_shorter_prompt(run_bot):
    def counting_double(request):
        return Response(Message.assistant(FILLER), usage=Usage(2 * request_tokens(request), 1))

    tester = await run_bot(Bot(), model=scripted(answer=counting_double), context_tokens=BUDGET)
    await talk(tester, 20)
    assert 2 * max(map(request_tokens, tester.model.requests)) <= BUDGET


async def test_an_overflow_compacts_and_retries_without_repeating_a_tool(run_bot):
    paid = []

    def pay() -> None:
        paid.append(1)

    tester = await run_bot(Bot(tools=[pay]), model=scripted())
    await talk(tester, 4)
    tester.model.queue(calls("pay"), ContextOverflowError(), "They spoke Latin.", "Paid.")
    assert (await talk(tester, 1, "Pay"), paid) == ("Paid.", [1])
    refused, _, retried = tester.model.requests[-3:]
    assert request_tokens(retried) < request_tokens(refused)
    assert retried.messages[-3:] == refused.messages[-3:]


@pytest.mark.parametrize("budget", [1000, 32_000], ids=["by the budget", "by the host"])
async def test_a_message_too_large_gets_a_clear_reply_and_costs_no_history(run_bot, budget):
    def small_window(request):
        return ContextOverflowError() if request_tokens(request) > 1000 else "Noted."

    tester = await run_bot(Bot(), model=FakeModel(default=small_window), context_tokens=budget)
    await talk(tester, 1, "I am Ada")
    assert "more than I can read at once" in await talk(tester, 1, "語" * 2000)
    assert await talk(tester, 1, "Who am I?") == "Noted."
    sent = str(tester.model.requests[-1].messages)
    assert "I am Ada" in sent
    assert "語" not in sent
