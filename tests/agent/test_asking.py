"""A model's markup stays out of an agent's events and answer, whatever its provider."""

from proteus_bot.agent import Agent, HistoryBudget, TextDelta, TextRetracted
from proteus_bot.llm import Message, Request
from proteus_bot.testing import FakeModel, calls

WRITTEN = 'On it. <tool_call> {"name": "ring", "arguments": {}} </tool_call>'


async def streamed(*script):
    """Each state of the text, the result, the model's requests, and how often the tool ran."""
    rung = []

    def ring() -> None:
        """Ring the bell."""
        rung.append(True)

    model, states = FakeModel(*script), [""]
    async for event in Agent(model, tools=[ring]).stream("Ring"):
        if isinstance(event, TextDelta):
            states.append(states[-1] + event.text)
        elif isinstance(event, TextRetracted):
            states.append(states[-1][: -event.length])
    return states, event.result, model.requests, len(rung)


async def test_a_written_call_is_asked_for_again():
    states, result, requests, rung = await streamed(WRITTEN, calls("ring"), "Rung.")
    assert (states[-1], result.text, rung) == ("Rung.", "Rung.", 1)
    assert "<tool_call" not in str([states, result.messages])
    assert "as text" in requests[1].messages[-1].text


async def test_a_model_that_only_writes_calls_runs_nothing():
    states, result, _, rung = await streamed(WRITTEN, WRITTEN)
    assert (result.stop_reason, rung) == ("failed", 0)
    assert "tool_call" not in str(states)


async def test_a_call_that_is_both_written_and_made_runs_once():
    states, _, _, rung = await streamed([WRITTEN, calls("ring")], "Rung.")
    assert (states[-1], rung) == ("On it.\n\nRung.", 1)


async def test_reasoning_and_citations_are_in_no_event():
    states, result, _, _ = await streamed("[THINK] a secret [/THINK] Ding【1:0†the bell】.")
    assert result.text == states[-1] == "Ding."
    assert all("Ding.".startswith(state) for state in states)


async def test_reasoning_is_not_kept_in_a_summary():
    turns = [[Message.user("x" * 400), Message.assistant("Yes.")]] * 9
    model = FakeModel("<think>a secret</think>They agreed.")
    kept = await HistoryBudget(1000).compact(model, Request(()), turns)
    assert kept[0][0].text.endswith("\nThey agreed.")
