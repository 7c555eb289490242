import asyncio
import json
from contextlib import suppress
from dataclasses import replace

import pytest
from aiohttp import web

from proteus_bot.llm import Message, Request, TextDelta, ToolSpec, TransportError
from proteus_bot.providers import Anthropic, Ollama, OpenAITranscriber
from tests.providers.kit import HI, KEY, ask, delta, said, sse

WORD, END = sse(delta(content="a")), sse("[DONE]")
CLAUDE = {"content": [{"type": "text", "text": "ok"}]}


def trickle(words, then=END, close=True):
    async def handler(request):
        await (reply := web.StreamResponse()).prepare(request)
        for _ in range(words):
            await reply.write(WORD)
            await asyncio.sleep(0.002)
        await reply.write(then)
        await (asyncio.sleep(0.002) if close else asyncio.Event().wait())
        return reply

    return handler


async def test_trickling_text_is_gathered_and_the_connection_used_again(connect, host):
    provider = connect(trickle(100), said(), coalesce=0.03)
    *deltas, _ = [event async for event in provider.stream(HI)]
    assert "".join(event.text for event in deltas) == "a" * 100
    assert len(deltas) < 90
    assert (await ask(provider)).text == "ok"
    assert host.peers[0] == host.peers[1]


async def test_a_flood_after_a_trickle_arrives_whole(connect):
    provider = connect(trickle(20, WORD * 30_000 + END), coalesce=0.01)
    assert len((await ask(provider)).text) == 30_020


async def test_a_short_answer_does_not_wait_for_a_whole_pause(connect):
    assert (await ask(connect(trickle(5), coalesce=3600))).text == "aaaaa"


async def test_cancelling_a_trickle_leaves_the_adapter_usable(connect):
    provider = connect(trickle(10_000), said(), coalesce=0.02)
    events = provider.stream(HI)
    while await anext(events) == TextDelta("a"):
        pass
    with suppress(TimeoutError):
        while True:
            await asyncio.wait_for(anext(events), 0.001)
    assert (await ask(provider)).text == "ok"


async def test_a_host_that_never_ends_its_body(connect):
    assert (await ask(connect(trickle(1, close=False)))).text == "a"


async def test_usable_after_closing_and_keeps_no_cookies(connect, host):
    provider = connect((200, said(), {"set-cookie": "a=b"}), said(), said())
    await ask(provider)
    await ask(provider)
    await provider.aclose()
    assert (await ask(provider)).text == "ok"
    assert "cookie" not in host.requests[1].headers


async def test_the_history_may_be_the_only_field(connect, host):
    reply = {"choices": [{"message": {"content": "ok"}}]}
    await connect(reply, extra_body={"model": None}).complete(Request([Message.user("Hi")]))
    assert host.bodies == [{"messages": [{"role": "user", "content": "Hi"}]}]


async def test_headers_query_and_extra_body(connect, host):
    extra = {"options": {"seed": 1}, "think": True, "shift": None}
    options = {"base_url": f"{host.url}/x/?v=1", "headers": {"X-Team": "a"}, "extra_body": extra}
    await ask(
        connect({"done": True}, adapter=Ollama, context_tokens=900, max_tokens=100, **options)
    )
    [request], [body] = host.requests, host.bodies
    assert (request.path_qs, request.headers["x-team"]) == ("/x/api/chat?v=1", "a")
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert body["options"] == {"num_ctx": 1000, "num_predict": 100, "seed": 1}
    assert (body["think"], body["truncate"], "shift" in body) == (True, False, False)


async def test_the_proxy_variables(connect, host, monkeypatch):
    monkeypatch.setenv("http_proxy", host.url)
    for no_proxy in ("", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", no_proxy)
        await ask(connect(said()))
    targets = [request.raw_path for request in host.requests]
    assert targets == [f"{host.url}/chat/completions", "/chat/completions"]


async def test_anthropic_cache_marks(connect, host):
    tools = tuple(ToolSpec(name, "", {}) for name in "fg")
    messages = [Message.user("a"), Message.assistant("b"), Message.user("c")]
    request = Request(messages, "system", "role", tools)
    provider = connect(CLAUDE, CLAUDE, adapter=Anthropic)
    await ask(provider, request)
    await ask(provider, replace(request, cache=False))
    body = host.bodies[0]
    marked = [body["tools"][-1], *body["system"], body["messages"][-1]["content"][-1]]
    assert all(block["cache_control"] == {"type": "ephemeral"} for block in marked)
    assert [json.dumps(body).count("cache_control") for body in host.bodies] == [4, 0]
    assert host.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ({"type": "integer", "minimum": 1}, {"type": "integer"}),
        ({"type": "object", "additionalProperties": True}, None),
        ({"$ref": "#/$defs/Tree"}, None),
    ],
)
async def test_anthropic_gets_only_a_schema_that_it_can_enforce(connect, host, field, sent):
    tree = {"type": "array", "items": {"$ref": "#/$defs/Tree"}}
    schema = {"type": "object", "properties": {"x": field}, "$defs": {"Tree": tree}}
    await ask(connect(CLAUDE, adapter=Anthropic), replace(HI, schema=schema))
    config = host.bodies[0].get("output_config")
    assert (config and config["format"]["schema"]["properties"]["x"]) == sent


async def test_transcription(connect, host):
    async def transcribe(request):
        form = await request.post()
        heard = f"{form['model']} {form['file'].filename} {form['file'].file.read().decode()}"
        return web.json_response({"text": f" {heard}\n"})

    transcriber = connect(transcribe, adapter=OpenAITranscriber)
    assert await transcriber.transcribe(b"sound", "voice/file_1.oga") == "m audio.ogg sound"


async def test_a_kept_connection_that_the_host_closes_is_replaced_once(connect):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    provider = connect(said(), hang_up, said(), hang_up, hang_up)
    assert [(await ask(provider)).text for _ in range(2)] == ["ok", "ok"]
    with pytest.raises(TransportError):
        await ask(provider)


async def test_a_dropped_request_is_sent_twice_at_most_while_others_are_answered(connect):
    async def hang_up_after_another(request):
        await ask(provider)
        request.transport.close()
        return web.Response()

    provider = connect(said(), *[hang_up_after_another, said()] * 2, said())
    await ask(provider)
    with pytest.raises(TransportError):
        await ask(provider)


async def test_text_that_is_shown_seldom_is_gathered_but_never_kept_from_a_stall(connect):
    provider = connect(trickle(100), trickle(30, then=WORD, close=False), coalesce=0.005)
    *deltas, _ = [event async for event in provider.stream(replace(HI, text_interval=3600))]
    assert ("".join(event.text for event in deltas), len(deltas) < 20) == ("a" * 100, True)
    text, events = "", provider.stream(replace(HI, text_interval=0.05))
    while len(text) < 31:
        text += (await anext(events)).text
    await events.aclose()
