"""The examples of providers, and of what a model is given to remember."""

import re

from proteus_bot import Agent, Tool
from proteus_bot.llm import AuthError
from proteus_bot.testing import FakeModel, ModelServer, calls
from tests.docs.scenarios import scenario


@scenario("models.md", "In code")
async def test_a_stream_and_a_fallback(example, host, capsys):
    host.model.queue("Oslo. ", AuthError())
    async with ModelServer(FakeModel('{"name": "Oslo", "population": 700000}')) as local:
        addresses = {
            "https://api.anthropic.com": host.base_url("anthropic"),
            "http://localhost:11434": local.base_url("ollama"),
        }
        await example.load(addresses).main("a-key-for-the-test", "large")
    assert capsys.readouterr().out.startswith("Oslo. 700000 ")
    assert [body["model"] for body in host.bodies + local.bodies] == ["large", "large", "my-model"]


@scenario("models.md", "Differences between hosts")
async def test_a_known_quirk_applies_to_the_first_request(example, host):
    host.model.queue(calls("look"), "Seen.")
    provider = example.load({"http://localhost:8000/v1": host.base_url()}).provider
    async with provider:
        agent = Agent(provider, tools=[Tool.of(lambda: "A cat.", name="look")])
        assert (await agent.run("Look")).text == "Seen."
    [call] = host.model.requests[-1].messages[-2].tool_calls
    assert re.fullmatch(r"[a-zA-Z0-9]{9}", call.id)


@scenario("agents.md", "Keeping its history within a budget")
async def test_a_long_conversation_is_summarised(example):
    model = FakeModel(default="In short.")
    questions = [f"Question {number}: {'word ' * 1000}" for number in range(10)]
    await example.load().converse(model, questions)
    assert questions[0] in [message.text for message in model.requests[1].messages]
    assert len(model.requests) > len(questions)
    assert sum(len(message.text) for message in model.requests[-1].messages) < 8000 * 4


@scenario("memory.md", "Memory")
async def test_a_note_outlives_the_conversation(example, run_bot):
    tester = await run_bot(example.load().bot, calls("remember", text="Likes tea"), "Noted.")
    await tester.say("I like tea")
    await tester.say("/new")
    assert "Likes tea" in (await tester.say("/memory")).text
    tester.model.queue(calls("recall", query="tea"), "Tea.")
    await tester.say("What do I like?")
    assert "Likes tea" in tester.tool_results[-1]
