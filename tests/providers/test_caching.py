"""Hosts keep a conversation's prompt for as long as they can be asked to."""

import json
from dataclasses import replace

import pytest

from proteus_bot.llm import Message, Request, ToolSpec
from proteus_bot.providers import Anthropic, OpenAICompat, OpenAIResponses
from proteus_bot.runs.budgets import Prices
from tests.providers.kit import ask, refused, said

TURN = Request([Message.user("a")], "system", tools=[ToolSpec("f", "", {})], cache_key="k")
CLAUDE = {"content": [{"type": "text", "text": "ok"}]}
RESPONSE = {"object": "response", "status": "completed", "output": []}


async def test_anthropic_keeps_the_prefix_for_an_hour_and_that_is_priced(connect, host):
    usage = {
        "cache_creation_input_tokens": 1100,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000, "ephemeral_5m_input_tokens": 100},
    }
    response = await connect(CLAUDE | {"usage": usage}, adapter=Anthropic).complete(TURN)
    [body] = host.bodies
    marked = [body["tools"][-1], *body["system"], body["messages"][-1]["content"][-1]]
    assert [block["cache_control"].get("ttl") for block in marked] == ["1h", "1h", None]
    assert Prices(1, 5, 0.1, 1.25).millionths(response.usage) == 2125


async def test_the_history_can_be_kept_for_an_hour_too(connect, host):
    await ask(connect(CLAUDE, adapter=Anthropic), replace(TURN, caches_long=True))
    assert host.bodies[0]["messages"][-1]["content"][-1]["cache_control"]["ttl"] == "1h"


async def test_a_host_that_refuses_the_lifetime_still_gets_the_marks(connect, host):
    complaint = refused("system.0.cache_control.ttl: Extra inputs are not permitted")
    await ask(connect(complaint, CLAUDE, adapter=Anthropic), TURN)
    assert json.dumps(host.bodies[-1]).count('"cache_control": {"type": "ephemeral"}') == 3


@pytest.mark.parametrize("complaint", ["'prompt_cache_key' is unsupported", "Unknown field"])
@pytest.mark.parametrize(("adapter", "reply"), [(OpenAICompat, None), (OpenAIResponses, RESPONSE)])
async def test_the_key_goes_to_hosts_that_take_it(connect, host, adapter, reply, complaint):
    provider = connect(refused(complaint), reply or said(), reply or said(), adapter=adapter)
    await provider.complete(TURN)
    await provider.complete(TURN)
    assert [body.get("prompt_cache_key") for body in host.bodies] == ["k", None, None]


async def test_a_request_that_spares_the_cache_is_written_as_a_turn_is(connect, host):
    provider = connect(CLAUDE, CLAUDE, adapter=Anthropic)
    await ask(provider, TURN)
    await ask(provider, replace(TURN, allow_calls=False, spares_cache=True))
    assert host.bodies[0] == host.bodies[1]
