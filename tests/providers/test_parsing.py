import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proteus_bot.llm import Message, Response, TextDelta, ToolCall, Usage
from proteus_bot.providers import Anthropic, OpenAIResponses
from proteus_bot.providers.frames import Frames
from proteus_bot.testing.model_wires import WIRES
from tests.providers.kit import ADAPTERS, HI, ask, delta, said, sse

TEXT = "Grüße 👋\u2028<b>\ndata: {"
CALLS = (ToolCall("a", "f", {"x": "é👋"}), ToolCall("b", "g", {}))


def recording(name):
    wire, written = WIRES[name], f" <think>hm </b></think>\n{TEXT}"
    response = Response(Message.assistant(written, *CALLS), "tools", Usage(9, 3, 2))
    texts = [wire.text(written[at : at + 3]) for at in range(0, len(written), 3)]
    events = [*wire.opening(), *texts, *wire.closing(response)]
    return b"".join(map(wire.frame, events)) + wire.terminator


def check_cut_at(name, body, cuts):
    frames, answer, shown = Frames(), ADAPTERS[name]._answer(), ""
    for chunk in [*(body[a:b] for a, b in itertools.pairwise([0, *cuts, len(body)])), b""]:
        answer.feed(frames.feed(chunk))
        shown += answer.take_text()
    response = answer.response()
    assert (shown, response.text, response.usage) == (TEXT, TEXT, Usage(9, 3, 2))
    assert [call.arguments for call in response.tool_calls] == [call.arguments for call in CALLS]


@pytest.mark.parametrize("name", WIRES)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data(), newline=st.sampled_from([b"\n", b"\r\n"]))
def test_where_a_stream_is_cut_makes_no_difference(name, data, newline):
    body = recording(name).replace(b"\n", newline)
    check_cut_at(name, body, sorted(data.draw(st.sets(st.integers(1, len(body) - 1)))))


@pytest.mark.parametrize("name", WIRES)
def test_a_stream_cut_at_every_byte(name):
    body = recording(name)
    check_cut_at(name, body, range(1, len(body)))


async def test_a_two_megabyte_line(connect):
    text = "é" * 2**20
    assert (await ask(connect(sse(delta("stop", content=text))))).text == text


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b": ping\n\ndata: alive\n\n" + sse({"choices": None}, delta(content="a"), "[DONE]"), "a"),
        (b'\xef\xbb\xbfdata:{"choices":\ndata: [{"delta":{"content":"a"}}]}\n\ndata:[DONE]', "a"),
        (said("a whole body"), "a whole body"),
        (said([{"type": "thinking", "thinking": []}, {"type": "text", "text": "a"}]), "a"),
        (
            sse(
                delta(content="a\ud83d"), delta(content="\udc4b\ud83d"), delta("stop", content="b")
            ),
            "a👋\ufffdb",
        ),
        (said("<think>never closed"), ""),
        (said("Write <think> and\n</think>."), "Write <think> and\n</think>."),
        (said("<th"), "<th"),
    ],
)
async def test_odd_text(connect, body, text):
    assert (await ask(connect(body))).text == text


async def test_a_thought_with_no_opening_tag_is_taken_back_and_then_never_shown(connect):
    body = sse(delta(content="hm\n</think>\n"), delta("stop", content="4"))
    provider = connect(body, body)
    assert (await ask(provider)).text == "4"
    assert [event async for event in provider.stream(HI)][:-1] == [TextDelta("4")]


def call(arguments, name="f", **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "events",
    [
        [call('{"x":1}', id="a", index=0), call("", id="b", index=0)],
        [call('{"x":1}', id=""), call("{}", id="")],
        [call('{"x"', id="a", index=0), call(None, id="a", index=1), call(":1}", None, index=0)],
        [call('{"x":', id="a"), call("1}", id="a"), call({}, id="b")],
    ],
)
async def test_odd_calls(connect, events):
    response = await ask(connect(sse(*events, delta("stop"))))
    assert response.finish == "tools"
    assert [(c.name, c.arguments) for c in response.tool_calls] == [("f", {"x": 1}), ("f", {})]
    assert len({c.id for c in response.tool_calls if c.id}) == 2


@pytest.mark.parametrize("written", ['{"x": 1', "[1]", "[" * 5000], ids=len)
async def test_broken_arguments_are_kept_as_written(connect, written):
    [broken] = (await ask(connect(sse(call(written), "[DONE]")))).tool_calls
    assert (broken.arguments, broken.malformed) == ({}, written)


@pytest.mark.parametrize(
    "events",
    [
        [
            {"usage": {"prompt_tokens": 9}},
            {"usage": {"prompt_tokens": 9, "total_tokens": 12, "cached_tokens": 2}},
        ],
        [
            {
                "x_groq": {
                    "usage": {"prompt_tokens": 9, "completion_tokens": 3, "num_cached_tokens": 2}
                }
            }
        ],
    ],
)
async def test_odd_usage(connect, events):
    assert (await ask(connect(sse(delta("stop"), *events)))).usage == Usage(9, 3, 2)


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        ("compat", said(None, refusal="No.")),
        (
            "anthropic",
            {"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "No."}},
        ),
        ("responses", WIRES["responses"].whole(Response(Message.assistant("No."), "refused"))),
    ],
)
async def test_a_refusal_is_the_text(connect, wire, body):
    response = await ask(connect(body, adapter=ADAPTERS[wire]))
    assert (response.finish, response.text) == ("refused", "No.")


async def test_a_paused_turn_is_continued(connect, host):
    def part(text, reason):
        content = [{"type": "text", "text": text}]
        return {"content": content, "stop_reason": reason, "usage": {"output_tokens": 2}}

    response = await ask(connect(part("a", "pause_turn"), part("b", "end_turn"), adapter=Anthropic))
    assert (response.text, response.finish, response.usage.output_tokens) == ("ab", "done", 4)
    assert host.bodies[1]["messages"][-1]["role"] == "assistant"


async def test_two_messages_in_one_response_are_kept_apart(connect):
    output = [{"type": "message", "content": [{"text": text}]} for text in "ab"]
    assert (await ask(connect({"output": output}, adapter=OpenAIResponses))).text == "a\n\nb"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text('a"\\}],\n: é😀', max_size=6), min_size=1, max_size=8), st.booleans())
def test_events_that_come_together_give_the_text_that_they_give_apart(pieces, is_compact):
    separators = (",", ":") if is_compact else None
    choices = [{"index": 0, "delta": {"content": piece}, "finish_reason": None} for piece in pieces]
    events = (json.dumps({"id": "1", "choices": [one]}, separators=separators) for one in choices)
    read = Frames().feed("".join(f"data: {event}\n\n" for event in events).encode())
    assert "".join(event["choices"][0]["delta"]["content"] for event in read) == "".join(pieces)


@pytest.mark.parametrize("delta", [{"reasoning": "hm"}, {"content": "", "reasoning": "hm"}])
def test_reasoning_between_words_does_not_join_them(delta):
    deltas = [{"content": "a"}, delta, {"content": "b"}]
    chunk = "".join(f"data: {json.dumps({'choices': [{'delta': one}]})}\n\n" for one in deltas)
    assert [event["choices"][0]["delta"] for event in Frames().feed(chunk.encode())] == deltas


@pytest.mark.parametrize("cut", [0, 20, 90])
def test_words_that_come_with_a_streams_first_and_last_events_are_read_as_one(cut):
    words = [delta(content=f"w{number} ") for number in range(50)]
    body = sse(delta(role="assistant", content=""), *words, delta("stop"), "[DONE]")
    frames = Frames()
    events = [event for chunk in (body[:cut], body[cut:]) if chunk for event in frames.feed(chunk)]
    texts = [event["choices"][0]["delta"].get("content", "") for event in events[:-1]]
    assert "".join(texts) == "".join(f"w{number} " for number in range(50))
    assert len(events) <= 5
