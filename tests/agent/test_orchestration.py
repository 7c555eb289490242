import asyncio

import pytest

from proteus_bot import ConfigError, Context, Evaluator, Orchestrator, Specialist
from proteus_bot.llm import Message, Response, ServerError, Usage
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo, routing, shown

FAIL, PASS = '{"passed": false, "feedback": "Be polite."}', '{"passed": true}'


def desk(lead, a=(), b=(), tools=(), **options):
    """`lead` scripts the router, the merge and the evaluator. Each specialist has its own model."""
    models = FakeModel(*lead), FakeModel(*a), FakeModel(*b)
    specialists = [
        Specialist("a", "Invoices", "You do invoices.", provider=models[1]),
        Specialist("b", "Parcels", "You do parcels.", tools, models[2]),
    ]
    return Orchestrator(specialists, models[0], instructions="Be kind.", **options), *models


async def streamed(agent):
    events = [event async for event in agent.stream("Help")]
    assert shown(events) == events[-1].result.text
    return events[-1].result


async def test_one_specialist_means_no_router_call():
    model = FakeModel("Hello.")
    assert (await Orchestrator([Specialist("only", "All")], model).run("Hi")).text == "Hello."
    assert len(model.requests) == 1


async def test_the_router_sees_the_conversation_and_the_specialist_its_role():
    agent, lead, _, b = desk([routing("single", "B")], b=["On Friday."])
    history = [Message.user("Parcel 34?"), Message.assistant("It has left.")]
    assert (await agent.run("When?", history)).text == "On Friday."
    assert "b: Parcels" in lead.requests[0].system
    assert "Parcel 34?" in lead.requests[0].messages[0].text
    [request] = b.requests
    assert (request.system, request.role) == ("Be kind.", "You do parcels.")
    assert list(request.messages) == [*history, Message.user("When?")]


@pytest.mark.parametrize("lead", [["Hm."] * 3, [routing("chain", "nobody")], [routing("single")]])
async def test_an_unreadable_routing_falls_to_the_default(lead):
    agent, *_ = desk(lead, b=["From b."], default="b")
    assert (await streamed(agent)).text == "From b."


async def test_a_chain_feeds_each_output_on_and_streams_the_last():
    agent, _, _, b = desk([routing("chain", "a", "b")], ["Invoice 12."], ["It ships."])
    assert (await streamed(agent)).text == "It ships."
    assert "Invoice 12." in b.requests[0].messages[-1].text


async def test_a_fan_out_runs_together_then_merges_and_sums_usage():
    barrier = asyncio.Barrier(2)

    def costing(text):
        return Response(Message.assistant(text), usage=Usage(10, 1, 5))

    async def meet(request):
        await barrier.wait()
        return costing(request.role)

    script = [costing(routing("parallel", "a", "b")), costing("Both.")]
    agent, lead, *_ = desk(script, [meet], [meet])
    result = await streamed(agent)
    assert (result.text, result.usage) == ("Both.", Usage(40, 4, 20))
    assert "You do invoices.\n\n[From b:]\nYou do parcels." in lead.requests[1].messages[-1].text


async def test_a_failing_specialist_does_not_cut_off_its_siblings_tool():
    started, failed = asyncio.Event(), asyncio.Event()

    async def ship() -> str:
        started.set()
        await failed.wait()
        await asyncio.sleep(0.01)
        return "Shipped."

    async def fail(request):
        await started.wait()
        failed.set()
        raise ServerError

    script = [routing("parallel", "a", "b"), lambda request: request.messages[-1].text]
    agent, *_ = desk(script, [fail], [calls("ship"), echo], [ship])
    merged = (await agent.run("Help")).text
    assert "[From a:]\n[This specialist failed." in merged
    assert "[From b:]\nShipped." in merged


async def test_when_all_specialists_fail_the_run_fails():
    agent, *_ = desk([routing("parallel", "a", "b")], [ServerError()], [ServerError()])
    with pytest.raises(ServerError):
        await agent.run("Help")


@pytest.mark.parametrize(
    ("lead", "otherwise", "answer"),
    [
        ([PASS], None, "Shipped."),
        ([FAIL, "Kindly."], None, "Kindly."),
        ([FAIL, "Kindly.", PASS], "Ask a person.", "Kindly."),
        ([FAIL, "Rudely.", FAIL], "Ask a person.", "Ask a person."),
        ([*["Hm."] * 3, "Kindly."], None, "Kindly."),
        ([*["Hm."] * 3, "Kindly.", *["Hm."] * 3], "Ask a person.", "Ask a person."),
    ],
)
async def test_the_evaluator_holds_the_answer_back_and_repeats_no_tool(lead, otherwise, answer):
    shipped = []

    def ship() -> str:
        shipped.append(1)
        return "Shipped."

    agent, model, *_ = desk(
        [routing("single", "b"), *lead],
        b=[["Unjudged words.", calls("ship")], echo],
        tools=[ship],
        evaluator=Evaluator("Polite", otherwise=otherwise),
    )
    assert (await streamed(agent)).text == answer
    assert (shipped, len(model.requests)) == ([1], 1 + len(lead))
    assert not any(request.tools for request in model.requests)


@pytest.mark.parametrize("verdict", [["Hm."] * 3, ['{"passed": false}']])
async def test_with_no_feedback_the_rewrite_is_given_the_criteria(verdict):
    lead = [routing("single", "a"), *verdict, "Kindly."]
    agent, model, *_ = desk(lead, a=["Go away."], evaluator=Evaluator("It is polite."))
    await agent.run("Help")
    assert "It is polite." in model.requests[-1].messages[-1].text


async def test_the_budget_counts_the_specialists_tools():
    agent, *_ = desk([], tools=[echo])
    assert [spec.name for spec in (await agent.prefix(Context())).tools] == ["echo"]


def test_a_wrong_roster_is_refused():
    with pytest.raises(ConfigError, match="a name of its own"):
        Orchestrator([Specialist("a", ""), Specialist("a", "")])
    with pytest.raises(ConfigError, match="default 'c'"):
        desk([], default="c")
