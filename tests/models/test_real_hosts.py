from functools import partial

import pytest
from pydantic import BaseModel

from proteus_bot.agent import Agent
from proteus_bot.llm import ContextOverflowError, Message, Request, structured
from proteus_bot.providers import Anthropic, Ollama, OpenAICompat

pytestmark = [pytest.mark.models, pytest.mark.timeout(900)]

ADAPTERS = {
    "compat": OpenAICompat,
    "anthropic": Anthropic,
    "ollama": partial(Ollama, context_tokens=2000),
}


@pytest.fixture
async def provider(model_env):
    adapter = ADAPTERS[model_env["LLM_PROVIDER"]]
    url, model = model_env["LLM_BASE_URL"], model_env["LLM_MODEL"]
    async with adapter(base_url=url, model=model, max_tokens=96) as provider:
        yield provider


@pytest.mark.parametrize("streamed", [False, True])
async def test_the_model_calls_a_tool_and_reports_its_result(provider, streamed):
    asked = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        asked.append(city)
        return "21 C, sunny"

    agent = Agent(provider, tools=[get_weather], max_iterations=3)
    question = "What is the weather in Paris?"
    if streamed:
        result = [event async for event in agent.stream(question)][-1].result
    else:
        result = await agent.run(question)

    assert asked == ["Paris"]
    assert "21" in result.text
    assert result.usage.input_tokens > result.usage.output_tokens > 0


async def test_an_overflow_is_reported_and_not_cut_silently(provider):
    with pytest.raises(ContextOverflowError):
        await provider.complete(Request([Message.user("one two three " * 3000)]))


# llama.cpp ignores a schema on its Anthropic endpoint, and this model cannot follow one unaided.
@pytest.mark.parametrize("model_env", ["compat", "ollama"], indirect=True)
async def test_structured_output(provider):
    class Reading(BaseModel):
        degrees: int

    request = Request([Message.user("It is 21 degrees in Paris. How many degrees is it?")])
    assert (await structured(provider, request, Reading)).value == Reading(degrees=21)
