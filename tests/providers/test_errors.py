import asyncio
import traceback

import pytest
from aiohttp import web

from proteus_bot import llm
from proteus_bot.providers import OpenAICompat
from tests.providers.kit import ADAPTERS, KEY, ask, delta, refused, sse


@pytest.mark.parametrize(
    ("reply", "kind", "retryable"),
    [
        (refused("Your credit balance is too low"), llm.QuotaError, False),
        (refused("You exceeded your current quota, see billing", 429), llm.RateLimitError, True),
        (refused("Prompt is too long: 9 > 8"), llm.ContextOverflowError, False),
        (
            (400, {"message": "Current length is 9 while limit is 8"}),
            llm.ContextOverflowError,
            False,
        ),
        ((500, {"error": "input longer than the context length"}), llm.ContextOverflowError, False),
        ((400, [{"error": {"message": "API key not valid"}}]), llm.AuthError, False),
        (refused("bad call", code="tool_use_failed"), llm.BadRequestError, True),
        ((502, b"<html>\xff"), llm.ServerError, True),
        ((500, b"", {"x-should-retry": "false"}), llm.ServerError, False),
        ((307, b"", {"location": "/elsewhere"}), llm.BadRequestError, False),
        ({"error": {"code": 429}}, llm.RateLimitError, True),
        (sse(delta("stop"), {"choices": [], "error": {"code": 502}}), llm.ServerError, True),
        (sse(delta("error", content="a"), "[DONE]"), llm.ServerError, True),
        (b"event: error\ndata: overloaded\n\n", llm.ServerError, True),
        (sse(delta(content="no end")), llm.StreamError, True),
        (sse('{"broken', delta("stop")), llm.StreamError, True),
        (sse({"choices": [3]}), llm.StreamError, True),
    ],
)
async def test_kinds(connect, reply, kind, retryable):
    with pytest.raises(llm.LLMError) as caught:
        await ask(connect(reply))
    assert (type(caught.value), caught.value.retryable) == (kind, retryable)


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        (
            "anthropic",
            sse({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}),
        ),
        ("responses", sse({"type": "response.failed", "response": {"error": {"message": "busy"}}})),
        ("responses", sse({"type": "error", "code": "server_error", "message": "busy"})),
        ("ollama", b'{"message": {"content": "a"}}\n{"error": "busy"}\n'),
    ],
)
async def test_an_error_inside_a_stream(connect, wire, body):
    with pytest.raises(llm.ServerError, match="busy"):
        await ask(connect(body, adapter=ADAPTERS[wire]))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
    ],
)
async def test_retry_after(connect, headers, seconds):
    with pytest.raises(llm.RateLimitError) as caught:
        await ask(connect((429, b"", headers)))
    assert caught.value.retry_after == seconds


@pytest.mark.parametrize("kind", [llm.TransportError, llm.StreamError])
async def test_silence_before_or_in_the_answer(connect, kind):
    async def stall(request):
        if kind is llm.StreamError:
            await (reply := web.StreamResponse()).prepare(request)
            await reply.write(sse(delta(content="a")))
        await asyncio.Event().wait()

    with pytest.raises(kind):
        await ask(connect(stall, timeout=0.5))


async def test_secrets_are_in_no_error_or_repr(connect):
    provider = connect(
        refused(f"Bad key {KEY} or gateway-pass", 401), headers={"X-Pass": "gateway-pass"}
    )
    with pytest.raises(llm.AuthError) as caught:
        await ask(provider)
    shown = "".join(traceback.format_exception(caught.value)) + repr(provider)
    assert KEY not in shown
    assert "gateway-pass" not in shown


@pytest.mark.parametrize(
    "options",
    [{"base_url": "localhost:1"}, {"base_url": "http://a:b@localhost"}, {"api_key": "a\nb"}],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match="The model's"):
        OpenAICompat(**{"base_url": "http://localhost", "model": "m"} | options)
