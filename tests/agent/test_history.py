import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proteus_bot.agent import HistoryBudget
from proteus_bot.agent.history import flatten
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    Message,
    Request,
    ServerError,
    ToolCall,
    ToolResult,
)
from proteus_bot.llm.messages import text_tokens
from proteus_bot.testing import FakeModel

PREFIX = Request((), "Be brief.")


def turn(size):
    call, result = ToolCall("a", "f", {}), ToolResult("a", "f", "r" * size)
    exchange = [Message.assistant("", call), Message.tool(result)]
    return [Message.user("Go"), *exchange, Message.assistant("Done.")]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.integers(0, 6000), min_size=1, max_size=30),
    st.sampled_from(["A summary.", "long" * 2000, "", BadRequestError()]),
)
async def test_compaction_makes_room_and_keeps_whole_turns(sizes, summary):
    budget, turns, upcoming = HistoryBudget(1000), list(map(turn, sizes)), [Message.user("x" * 800)]
    kept = await budget.compact(FakeModel(summary), PREFIX, turns, upcoming)
    assert budget.fits(PREFIX, [*flatten(kept), *upcoming])
    assert ("A summary." in str(kept)) == (summary == "A summary.")
    recent = kept[summary == "A summary." :]
    assert recent == turns[len(turns) - len(recent) :]


async def test_a_failed_summary_keeps_the_one_before():
    budget, model = HistoryBudget(1000), FakeModel("Ada likes tea.", BadRequestError())
    once = await budget.compact(model, PREFIX, [turn(400)] * 8)
    twice = await budget.compact(model, PREFIX, once + [turn(400)] * 8)
    assert "Ada likes tea." in twice[0][0].text
    assert not budget.is_nearly_full(PREFIX, twice)


@pytest.mark.parametrize(("letter", "least"), [("a", 250), ("ж", 500), ("語", 1000)])
def test_other_scripts_are_not_undercounted(letter, least):
    assert text_tokens(letter * 1000) >= least


def test_the_hosts_count_corrects_the_estimate_but_locks_nobody_out():
    budget, message = HistoryBudget(1000), [Message.user("x" * 2400)]
    assert budget.fits(PREFIX, message)
    budget.observe(estimated=600, reported=1200)
    assert not budget.fits(PREFIX, message)
    budget.admit(PREFIX, message)
    with pytest.raises(ContextOverflowError, match="PROTEUS_CONTEXT_TOKENS"):
        budget.admit(PREFIX, message * 2)


async def test_a_host_that_fails_costs_no_turn():
    turns = [turn(400)] * 8
    assert await HistoryBudget(1000).compact(FakeModel(ServerError()), PREFIX, turns) == turns
