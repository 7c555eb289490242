"""The same agent and the same requests on all four wires, buffered and streamed."""

import asyncio
from dataclasses import replace

import pytest
from pydantic import BaseModel

from proteus_bot import llm
from proteus_bot.agent import Agent
from proteus_bot.llm import Media, Message, Request, Response, ToolCall, ToolResult, Usage
from proteus_bot.testing.model import Cut, FakeModel, Hold, calls
from proteus_bot.testing.model_server import ModelServer
from tests.providers.kit import ADAPTERS, HI, ask

both_ways = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture(params=ADAPTERS)
def wire(request):
    return request.param


@pytest.fixture
def model():
    return FakeModel()


@pytest.fixture
async def server(model):
    async with ModelServer(model) as server:
        yield server


@pytest.fixture
async def provider(server, wire):
    async with ADAPTERS[wire](base_url=server.env(wire)["LLM_BASE_URL"], model="m") as provider:
        yield provider


@both_ways
async def test_an_agent_runs_parallel_calls(model, provider, streamed):
    def weather(city: str) -> str:
        """Tell the weather."""
        return f"sun in {city}"

    model.queue(
        ["Checking.", calls("weather", city="Köln"), calls("weather", city="東京")], "Sun ☀️"
    )
    agent = Agent(provider, instructions="Be brief.", tools=[weather])
    if streamed:
        result = [event async for event in agent.stream("Weather?")][-1].result
    else:
        result = await agent.run("Weather?")

    assert result.text.endswith("Sun ☀️")
    request = model.requests[1]
    question, called, answered = request.messages
    assert (request.system, question.text, called.text) == ("Be brief.", "Weather?", "Checking.")
    assert request.tools == (agent.tools[0].spec,)
    assert [call.arguments for call in called.tool_calls] == [{"city": "Köln"}, {"city": "東京"}]
    assert [result.text for result in answered.results] == ["sun in Köln", "sun in 東京"]


@both_ways
async def test_usage_and_truncation_mean_the_same(model, provider, streamed):
    message = Message.assistant("So", ToolCall("a", "f", {}))
    model.queue(Response(message, "truncated", Usage(100, 7, 60)))
    response = await ask(provider, HI, streamed)
    assert (response.finish, response.usage) == ("truncated", Usage(100, 7, 60))
    assert [call.name for call in response.tool_calls] == ["f"]


@both_ways
@pytest.mark.parametrize(
    "error",
    [
        llm.AuthError(),
        llm.RateLimitError(retry_after=3),
        llm.QuotaError(),
        llm.BadRequestError(),
        llm.ContextOverflowError(),
        llm.ServerError(),
    ],
    ids=repr,
)
async def test_errors_keep_their_type(model, provider, streamed, error):
    model.queue(error)
    with pytest.raises(llm.LLMError) as caught:
        await ask(provider, HI, streamed)
    assert (type(caught.value), caught.value.retry_after) == (type(error), error.retry_after)


@both_ways
async def test_a_cut_answer_is_asked_for_again(model, provider, streamed):
    model.queue(Cut("half an answer"), "whole")
    assert (await ask(llm.Retry(provider, delay=0), HI, streamed)).text == "whole"


async def test_text_arrives_before_the_end_and_a_cancelled_call_harms_no_other(model, provider):
    model.queue(Hold("first second"), "next")
    events = provider.stream(HI)
    assert await anext(events) == llm.TextDelta("first ")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(events), 0.01)
    assert (await ask(provider)).text == "next"


async def test_sends_only_what_was_set(model, server, provider, wire):
    model.queue("a", "b")
    await provider.complete(HI)
    assert (
        server.bodies[0].keys() - {"model"}
        == {
            "compat": {"messages"},
            "anthropic": {"messages", "max_tokens"},
            "responses": {"input", "store", "include"},
            "ollama": {"messages", "stream", "options", "truncate", "shift"},
        }[wire]
    )
    tools = (llm.ToolSpec("f", "", {"type": "object"}),)
    await provider.complete(
        replace(HI, max_tokens=9, temperature=0, tools=tools, allow_calls=False)
    )
    seen = model.requests[1]
    assert (seen.max_tokens, seen.temperature) == (9, 0)
    assert not seen.tools if wire == "ollama" else (seen.tools and not seen.allow_calls)


async def test_a_history_from_other_hosts_is_made_acceptable(model, provider):
    call, result = (
        ToolCall("functions.old:0", "old tool", {}),
        ToolResult("functions.old:0", "old", "r"),
    )
    turn = [Message.user("a"), Message.assistant(""), Message.user("b")]
    turn += [Message.assistant("", call), Message.tool(result)]
    model.queue("ok", "ok")
    await provider.complete(Request(turn))
    await provider.complete(Request(turn * 2))
    short, long = (request.messages for request in model.requests)
    sent = [call for message in long for call in message.tool_calls]
    assert long[: len(short)] == short
    assert long[0].text == "a\n\nb"
    assert len({call.id for call in sent}) == 2
    assert all(call.id.isalnum() and call.name == "old_tool" for call in sent)


@pytest.mark.parametrize("mime_type", ["image/jpeg", "application/pdf", "audio/ogg"])
async def test_media_arrives_or_is_refused(model, provider, wire, mime_type):
    model.queue("seen")
    request = Request([Message.user("look", Media(mime_type, b"\xff\x00"))])
    if mime_type == "audio/ogg" or (wire, mime_type) == ("ollama", "application/pdf"):
        with pytest.raises(llm.BadRequestError, match=mime_type):
            await provider.complete(request)
    else:
        await provider.complete(request)
        [media] = model.requests[0].messages[0].media
        assert (media.mime_type, media.data) == (mime_type, b"\xff\x00")


async def test_a_schema_goes_natively_with_its_references_inlined(model, provider):
    class Step(BaseModel):
        title: str

    class Plan(BaseModel):
        steps: list[Step]

    model.queue(plan := Plan(steps=[Step(title="go")]))
    assert (await llm.structured(provider, HI, Plan)).value == plan
    step = model.requests[0].schema["properties"]["steps"]["items"]
    assert step["properties"]["title"]["type"] == "string"
