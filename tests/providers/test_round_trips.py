"""What a host has sent is read once, and goes back to it as it was."""

import json
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from proteus_bot import llm
from proteus_bot.llm import Media, Message, Request, ToolCall, ToolResult, ToolSpec
from proteus_bot.providers import Anthropic, OpenAIResponses
from proteus_bot.testing import FakeModel, ModelServer
from tests.providers.kit import ADAPTERS, HI, ask, delta, refused, said, sse

STORED = TypeAdapter(Message)
CLAUDE_OK = {"content": [{"type": "text", "text": "ok"}]}


def calling(call_id="a", content="", **fields):
    call = {"id": call_id, "function": {"name": "f", "arguments": "{}"}}
    return said(content, tool_calls=[call], **fields)


async def after_a_call(provider):
    message = STORED.validate_json(STORED.dump_json((await ask(provider)).message))
    result = Message.tool(ToolResult(message.tool_calls[0].id, "f", "r"))
    return Request([*HI.messages, message, result])


@pytest.mark.parametrize("call_id", ["functions.f:7", "call_1__thought__" + "Ab+/" * 30])
async def test_ids_are_changed_only_for_another_model_or_after_a_complaint(connect, host, call_id):
    complaint = refused("Invalid 'messages[1].tool_calls[0].id': string too long")
    provider = connect(calling(call_id), said(), said(), complaint, said())
    request = await after_a_call(provider)
    for asked in (provider, connect(model="another"), provider):
        await ask(asked, request)
    kept = [json.dumps(body).count(call_id) for body in host.bodies[1:]]
    assert kept == [2, 0, 2, 0]


async def test_the_reasoning_field_goes_back_unless_it_is_refused(connect, host):
    provider = connect(calling(reasoning="hm"), refused("'reasoning' is unsupported"), said())
    await ask(provider, await after_a_call(provider))
    assert [body["messages"][1].get("reasoning") for body in host.bodies[1:]] == ["hm", None]


async def test_reasoning_in_the_text_goes_back_with_its_call(connect, host):
    provider = connect(calling(content="<think>hm</think>Wait."), said())
    request = await after_a_call(provider)
    await ask(provider, request)
    assert request.messages[1].text == "Wait."
    assert host.bodies[1]["messages"][1]["content"] == "<think>hm</think>Wait."


def item(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": f"m_{text}", "role": "assistant", "content": content, **fields}


CALL = {"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": "{}"}
THOUGHT = {"type": "reasoning", "id": "rs", "encrypted_content": "x"}
WORD = {"type": "response.output_text.delta", "delta": "One"}


def done(item):
    return {"type": "response.output_item.done", "item": item}


@pytest.mark.parametrize(
    "events",
    [
        [WORD, done(item("One")), done(CALL)],
        [WORD, done(CALL), done(CALL)],
        [WORD, done(item("One", id="other")), done(CALL | {"id": "other"})],
        [WORD | {"delta": "Two"}, done(item("Two"))],
        [],
    ],
)
async def test_each_item_is_read_once_whichever_events_came(connect, events):
    output = [THOUGHT, item("One"), CALL, item("Two")]
    body = sse(*events, {"type": "response.completed", "response": {"output": output}})
    response = await ask(connect(body, adapter=OpenAIResponses))
    assert (response.text, len(response.tool_calls)) == ("One\n\nTwo", 1)


async def test_a_call_is_read_once_however_its_arguments_are_spaced(connect):
    end = {"type": "response.completed", "response": {"output": [CALL]}}
    body = sse(done(THOUGHT), done(CALL | {"arguments": "{ }"}), end)
    assert len((await ask(connect(body, adapter=OpenAIResponses))).tool_calls) == 1


async def test_a_stream_that_ends_with_the_whole_message_is_read_once(connect):
    whole = calling(content="Wait.")
    call = delta(tool_calls=whole["choices"][0]["message"]["tool_calls"])
    response = await ask(connect(sse(delta(content="Wait."), call, call, whole)))
    assert (response.text, response.tool_calls) == ("Wait.", (ToolCall("a", "f", {}),))


async def test_a_phase_outlives_the_reasoning_beside_it(connect, host):
    reply = {"output": [THOUGHT, item("Wait.", phase="commentary"), CALL]}
    provider = connect(reply, reply, adapter=OpenAIResponses)
    await ask(provider, replace(await after_a_call(provider), system="Changed."))
    sent = host.bodies[1]["input"]
    assert [one.get("phase") for one in sent] == [None, None, "commentary", None, None]
    assert not any("id" in one for one in sent)


async def test_a_summary_writes_no_cache_that_no_turn_can_read(connect, host):
    request = Request(HI.messages, tools=[ToolSpec("f", "", {})], allow_calls=False)
    await ask(connect(CLAUDE_OK, adapter=Anthropic), request)
    assert "cache_control" in host.bodies[0]["tools"][0]
    assert "cache_control" not in json.dumps(host.bodies[0]["messages"])


@pytest.mark.parametrize(
    "complaint", ["max_tokens: 32000 > 8192, the maximum", "The maximum context length is 32768"]
)
async def test_the_default_cap_has_room_for_thinking_where_the_model_has(connect, host, complaint):
    provider = connect(refused(complaint), CLAUDE_OK, CLAUDE_OK, adapter=Anthropic)
    await ask(provider)
    await ask(provider)
    assert [body["max_tokens"] for body in host.bodies] == [32_000, 8192, 8192]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (refused("Request too large for m on tokens per min", 429), llm.ContextOverflowError),
        (refused("You have reached your specified workspace API usage limits."), llm.QuotaError),
    ],
)
async def test_errors_whose_status_misleads(connect, reply, error):
    with pytest.raises(error):
        await ask(connect(reply))


def with_picture(mime_type="image/jpeg"):
    picture = Media(mime_type, b"pixels", name="from call a")
    result = Message("tool", media=(picture,), results=(ToolResult("a", "f", "r"),))
    return Request([*HI.messages, Message.assistant("", ToolCall("a", "f", {})), result])


@pytest.mark.parametrize("wire", ADAPTERS)
async def test_a_tools_picture_reaches_the_model(wire):
    async with (
        ModelServer(model := FakeModel("A cat.")) as host,
        ADAPTERS[wire](base_url=host.base_url(wire), model="m") as provider,
    ):
        await ask(provider, with_picture())
    *_, results, shown = model.requests[0].messages
    assert (results.results[0].text, shown.media[0].data) == ("r", b"pixels")
    assert "from call a" in shown.text


async def test_a_kind_of_picture_that_no_host_takes_becomes_a_note(connect, host):
    await ask(connect(said()), with_picture("image/svg+xml"))
    assert "cannot be shown" in host.bodies[0]["messages"][-1]["content"]
