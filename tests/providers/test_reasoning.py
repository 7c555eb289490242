import json
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from proteus_bot.llm import Media, Message, Request, ToolResult, ToolSpec
from proteus_bot.providers import Anthropic
from tests.providers.kit import ADAPTERS, HI, ask, delta, refused, sse

STORED = TypeAdapter(Message)
THINKING = {"type": "thinking", "thinking": "hm", "signature": "sig"}
USE = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
ITEM = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sig"}
ITEM_CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
CALL = {"id": "a", "function": {"name": "f"}}
DETAIL = {"type": "reasoning.text", "index": 0}


def block(event, index, **fields):
    return {"type": f"content_block_{event}", "index": index, **fields}


@pytest.mark.parametrize(
    ("wire", "reply", "sent_back"),
    [
        (
            "anthropic",
            sse(
                block("start", 0, content_block={"type": "thinking", "thinking": ""}),
                block("delta", 0, delta={"type": "thinking_delta", "thinking": "hm"}),
                block("delta", 0, delta={"type": "signature_delta", "signature": "sig"}),
                block("start", 1, content_block=USE),
                {"type": "message_stop"},
            ),
            [THINKING, USE],
        ),
        ("responses", {"output": [ITEM, ITEM_CALL]}, ITEM),
        ("compat", sse(delta("stop", reasoning_content="hm", tool_calls=[CALL])), "hm"),
        ("compat", sse(delta("stop", tool_calls=[CALL | {"extra_content": {"s": 1}}])), {"s": 1}),
        (
            "compat",
            sse(
                delta(reasoning_details=[DETAIL | {"text": "h"}]),
                delta(reasoning_details=[DETAIL | {"text": "m", "signature": "sig"}]),
                delta("stop", tool_calls=[CALL]),
            ),
            [DETAIL | {"text": "hm", "signature": "sig"}],
        ),
        ("ollama", {"message": {"thinking": "hm", "tool_calls": [CALL]}, "done": True}, "hm"),
    ],
)
async def test_survives_storage_and_goes_only_to_its_origin(connect, host, wire, reply, sent_back):
    response = await ask(connect(reply, adapter=ADAPTERS[wire]))
    assert response.text == ""
    stored = STORED.validate_json(STORED.dump_json(response.message))
    request = Request([*HI.messages, stored, Message.tool(ToolResult("a", "f", "r"))])
    await ask(connect(reply, adapter=ADAPTERS[wire]), request)
    await ask(connect(reply, adapter=ADAPTERS[wire], model="another"), request)
    assert [json.dumps(sent_back) in json.dumps(body) for body in host.bodies] == [
        False,
        True,
        False,
    ]


@pytest.fixture
def chat(connect, host):
    """Takes a turn, and gives the numbers of the turns whose thinking was sent."""
    provider = connect(adapter=Anthropic)

    async def turn(messages, **fields):
        thinking = THINKING | {"signature": str(len(messages) // 2)}
        host.replies.append({"content": [thinking, {"type": "text", "text": "ok"}]})
        messages.append(Message.user("hi"))
        messages.append((await provider.complete(Request(messages, **fields))).message)
        blocks = [block for sent in host.bodies[-1]["messages"] for block in sent["content"]]
        return [int(block["signature"]) for block in blocks if "signature" in block]

    return turn


@pytest.mark.parametrize("change", [{"system": "new"}, {"tools": [ToolSpec("f", "", {})]}])
async def test_a_changed_prefix_drops_it_for_good(chat, change):
    messages = []
    sent = [await chat(messages, **fields) for fields in ({}, {}, change, {}, {}, {})]
    assert sent == [[], [0], [], [], [3], [3, 4]]


async def test_what_the_host_refused_once_is_not_sent_again(chat, host):
    messages = []
    await chat(messages)
    host.replies.append(refused("The block is bound to a different conversation"))
    assert [await chat(messages), await chat(messages)] == [[], [1]]


async def test_an_edit_drops_it_but_a_file_fetched_again_does_not(chat):
    photo = Media("image/png", b"1", ref="file-1")
    messages = [Message.user("look", photo)]
    await chat(messages)
    messages[0] = Message.user("look", replace(photo, data=b"2"))
    assert await chat(messages) == [0]
    assert await chat(messages[1:]) == []
