"""What the spans are called, what they hold, and what they hang from."""

import json

import pytest
from opentelemetry import trace
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes, messaging_attributes
from opentelemetry.trace import StatusCode

from proteus_bot import Bot, Context, Orchestrator, Specialist
from proteus_bot.llm import BadRequestError, Message, Response, Usage
from proteus_bot.providers import Anthropic
from proteus_bot.testing import FakeModel, Hold, ModelServer, calls
from proteus_bot.tracing.content import MAX_CHARS
from tests.agent.kit import routing
from tests.conversation.kit import ask, settled
from tests.conversation.shelf_kit import agreeable, pause, talk
from tests.kit import eventually

TURN, CHAT = "invoke_agent turn", "chat FakeModel"
CONVENTIONS = {
    *(value for value in vars(gen_ai_attributes).values() if isinstance(value, str)),
    *(value for value in vars(messaging_attributes).values() if isinstance(value, str)),
    "error.type",
    "server.address",
}


def library_span(name):
    return trace.get_tracer("library").start_as_current_span(name)


async def test_a_turn_with_a_call(spans, run, shop):
    answer = Response(Message.assistant("Found."), usage=Usage(100, 7, 60, 20), model="other")
    tester = await run(shop.bot, calls("find", order=7), answer, trace_content=True)
    await tester.say("Where is it?")
    under = [CHAT, CHAT, "execute_tool find", "send"]
    assert await spans.paths(tester.store) == [TURN, *(f"{TURN} > {name}" for name in under)]
    turn, first, tool, last, send = (span.attributes for span in spans.all)
    assert turn["gen_ai.conversation.id"] == f"chat:telegram:{tester.chat.id}"
    assert turn["proteus.stop_reason"] == "done"
    assert first["gen_ai.response.finish_reasons"] == ("tool_call",)
    assert tool["gen_ai.tool.call.id"] == tester.model.requests[1].messages[-1].results[0].call_id
    assert (tool["proteus.call.id"], tool["proteus.call.outcome"]) == (shop.keys[0], "ok")
    assert [value for name, value in last.items() if ".usage." in name] == [100, 7, 60, 20]
    assert last["gen_ai.response.model"] == "other"
    assert send["messaging.destination.name"] == f"telegram:{tester.chat.id}"
    names = {name for span in spans.all for name in span.attributes}
    assert {name for name in names if not name.startswith("proteus.")} <= CONVENTIONS


async def test_a_real_adapter_is_named(spans, run):
    async with ModelServer(FakeModel("Hello.")) as server:
        model = Anthropic(base_url=server.base_url("anthropic"), model="claude-x", api_key="key")
        tester = await run(Bot(), model=model)
        await tester.say("Hi")
    [chat] = spans.named("chat claude-x")
    assert chat.attributes["gen_ai.provider.name"] == "anthropic"
    assert chat.attributes["server.address"] == "127.0.0.1"


@pytest.mark.parametrize("with_content", [False, True])
async def test_nothing_that_was_said_is_shown_unless_asked(spans, run, with_content, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hush-hush-hush")
    bot = Bot("said-instructions")

    @bot.tool
    def look(word: str) -> str:
        if word == "bad":
            raise ValueError("said-exception hush-hush-hush")
        return "said-result" + "x" * MAX_CHARS

    made = [calls("look", word="said-argument"), calls("look", word="bad"), calls("said-name")]
    script = made, "said-answer", BadRequestError("said-refusal")
    tester = await run(bot, *script, trace_content=with_content)
    await tester.say("said-question")
    await tester.say("Again")
    await settled(tester.store)
    kinds = "instructions exception result argument name answer refusal question".split()  # noqa: SIM905
    assert [f"said-{kind}" in spans.text for kind in kinds] == [with_content] * len(kinds)
    assert "hush" not in spans.text
    failed = [span for span in spans.all if span.status.status_code is StatusCode.ERROR]
    assert {span.name: span.attributes["error.type"] for span in failed} == {
        "execute_tool": "invalid",
        "execute_tool look": "ValueError",
        CHAT: "BadRequestError",
        TURN: "model",
    }
    if with_content:
        messages = json.loads(spans.named(CHAT)[1].attributes["gen_ai.input.messages"])
        assert [message["role"] for message in messages] == ["user", "assistant", "tool"]
        assert len(messages[-1]["parts"][0]["response"]) == MAX_CHARS


async def test_a_librarys_spans_and_sends_nest_under_their_own_tool(spans, run):
    bot = Bot()

    @bot.tool
    async def on_the_loop(ctx: Context) -> None:
        with library_span("GET"):
            await ctx.send("Working.")

    @bot.tool
    def in_a_thread() -> None:
        with library_span("SELECT"):
            pass

    tester = await run(bot, [calls("on_the_loop"), calls("in_a_thread")], "Done.")
    tester.chat.send("Go")
    await tester.chat.wait_for("Done.")
    paths = await spans.paths(tester.store)
    assert f"{TURN} > execute_tool on_the_loop > GET > send" in paths
    assert f"{TURN} > execute_tool in_a_thread > SELECT" in paths
    assert f"{TURN} > send" in paths


async def test_the_hosts_span_is_the_parent_only_of_what_it_sends(spans, run):
    bot = Bot()
    bot.command("ping")(lambda ctx, argument: "Pong.")
    with library_span("request"):
        tester = await run(bot)
        await bot.chat.send("someone", "Hi")
        await tester.say("/ping")
        await bot.send(tester.chat.id, "News.")
    paths = await spans.paths(tester.store)
    assert [path for path in paths if "request" in path] == ["request", "request > send"]
    assert "handle command:ping > send" in paths
    assert spans.traces == 3


async def test_a_crowds_turns_keep_apart_and_previews_have_no_spans(spans, run, shop):
    tester = await run(shop.bot, streaming="edits")
    chats = [tester.telegram.private(user) for user in range(1, 21)]
    for chat in chats:
        chat.send("find 7")
    for chat in chats:
        await chat.wait_for("Results: found 7")
    await eventually(lambda: _has(spans, "send", 20))
    under = [CHAT, CHAT, "execute_tool find", "send"]
    expected = [TURN, *(f"{TURN} > {name}" for name in under)] * 20
    assert await spans.paths(tester.store) == sorted(expected)


async def test_a_stop_is_no_error(spans, run):
    tester = await run(Bot(), hold := Hold("One two three four."))
    tester.chat.send("Count")
    await hold.reached()
    await ask(tester.chat, "/stop")
    assert f"{TURN} > send" in await spans.paths(tester.store)
    assert spans.named(CHAT)[0].attributes["proteus.interrupted"]
    assert spans.named(TURN)[0].attributes["proteus.stop_reason"] == "stopped"
    assert all(span.status.is_ok for span in spans.all)


async def test_specialists(spans, run):
    agent = Orchestrator([Specialist(name, name, name) for name in ("orders", "billing")])
    route = routing("parallel", "orders", "billing")
    tester = await run(Bot(agent=agent), route, "One.", "Two.", "Both.")
    assert (await tester.say("Hi")).text == "Both."
    paths = await spans.paths(tester.store)
    assert paths.count(f"{TURN} > {CHAT}") == 2  # the routing and the merge
    assert {f"{TURN} > invoke_agent {name} > {CHAT}" for name in ("orders", "billing")} < {*paths}


async def test_a_summary(spans, run):
    tester = await run(Bot(), model=agreeable())
    await talk(tester, range(30))
    await pause(tester, 250)
    await eventually(lambda: _has(spans, "invoke_agent summary", 1))
    assert f"invoke_agent summary > {CHAT}" in await spans.paths(tester.store)


async def test_a_voice_note(spans, run):
    class Ear:
        async def transcribe(self, audio, filename):
            return "Hello"

    tester = await run(Bot(transcriber=Ear()))
    tester.chat.send_voice(b"OggS")
    await tester.chat.reply()
    assert f"{TURN} > transcribe" in await spans.paths(tester.store)


async def test_a_handler_and_a_job_that_raise(spans, run):
    bot = Bot()
    bot.command("divide")(lambda ctx, argument: 1 / 0)

    @bot.every("0 * * * *")
    async def hourly(ctx):
        raise KeyError("said")

    tester = await run(bot)
    await tester.say("/divide")
    await tester.advance(3600)
    await eventually(lambda: _has(spans, "job hourly", 1))
    await eventually(lambda: _has(spans, "send", 1))
    assert spans.named("send")[0].parent.span_id == spans.named("handle")[0].context.span_id
    assert spans.named("handle")[0].attributes["error.type"] == "ZeroDivisionError"
    assert spans.named("job")[0].attributes["error.type"] == "KeyError"


async def _has(spans, name, count):
    return len(spans.named(name)) >= count
