"""A host's reasoning, and a small model's slips, as a whole bot meets them over real sockets."""

import json

import pytest

from proteus_bot import Bot
from proteus_bot.llm import Message, Response, ToolCall
from proteus_bot.providers import Anthropic, Ollama, OpenAICompat, OpenAIResponses
from proteus_bot.testing import FakeModel, ModelServer, calls, model_wires
from tests.agent.kit import echo

THOUGHT = "private-thought"
ADAPTERS = {
    "anthropic": Anthropic,
    "compat": OpenAICompat,
    "responses": OpenAIResponses,
    "ollama": Ollama,
}


class ThinkingAnthropic(model_wires.Anthropic):
    def opening(self):
        message, text = super().opening()
        block = {"type": "thinking", "thinking": THOUGHT, "signature": "sig"}
        start = {"type": "content_block_start", "index": 9, "content_block": block}
        return [message, start, {"type": "content_block_stop", "index": 9}, text]


class ThinkingCompat(model_wires.Compat):
    def opening(self):
        return [{"choices": [{"index": 0, "delta": {"reasoning_content": THOUGHT}}]}]


class ThinkingResponses(model_wires.Responses):
    def whole(self, response):
        body = super().whole(response)
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": THOUGHT}
        return body | {"output": [item, *body["output"]]}


class ThinkingOllama(model_wires.Ollama):
    def opening(self):
        return [{"message": {"role": "assistant", "thinking": THOUGHT}, "done": False}]


@pytest.fixture
async def host(monkeypatch):
    wires = ThinkingAnthropic(), ThinkingCompat(), ThinkingResponses(), ThinkingOllama()
    for name, wire in zip(ADAPTERS, wires, strict=True):
        monkeypatch.setitem(model_wires.WIRES, name, wire)
    async with ModelServer(FakeModel()) as server:
        yield server


@pytest.fixture
def shop(run_bot, host):
    async def start(wire, *script):
        bot = Bot("Be brief.")

        @bot.tool(confirm=True)
        def refund(order: int) -> str:
            return f"Refunded {order}."

        host.model.queue(*script)
        return await run_bot(bot, model=Hosted(host, wire))

    return start


class Hosted(FakeModel):
    """Gives the tester a real adapter, pointed at the host, in place of its script."""

    def __init__(self, host, wire):
        super().__init__()
        self.adapter = ADAPTERS[wire](base_url=host.base_url(wire), api_key="k", model="m")
        self.complete, self.stream = self.adapter.complete, self.adapter.stream
        self.aclose = self.adapter.aclose


async def reach_the_gate(tester):
    tester.chat.send("Refund order 7")
    await tester.chat.wait_for("Approve refund?")


def has_thought(body):
    return THOUGHT in json.dumps(body)


@pytest.mark.parametrize("wire", ADAPTERS)
async def test_it_survives_a_pause_and_a_crash_and_is_never_shown(shop, host, wire):
    tester = await shop(wire, calls("refund", order=7), echo, "Welcome.")
    await reach_the_gate(tester)
    await tester.restart(crash=True)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Refunded 7.")
    await tester.restart()
    tester.chat.send("Thanks")
    await tester.chat.wait_for("Welcome.")
    assert list(map(has_thought, host.bodies)) == [False, True, True]
    assert THOUGHT not in str([call.params for call in tester.telegram.calls])


@pytest.mark.parametrize("change", ["provider", "tools", "instructions"])
async def test_a_change_at_the_gate_drops_it_and_the_run_goes_on(shop, host, change):
    tester = await shop("anthropic", calls("refund", order=7), echo)
    await reach_the_gate(tester)
    await tester.bot.stop()
    if change == "provider":
        tester.bot.provider_override = Hosted(host, "compat")
    elif change == "tools":
        tester.bot.tool(echo)
    else:
        tester.bot.agent.instructions = "Be warm."
    await tester.bot.start()
    tester.chat.press("Approve")
    await tester.chat.wait_for("Refunded 7.")
    assert not has_thought(host.bodies[-1])


async def test_inline_thinking_is_in_no_draft_and_no_answer(shop):
    tester = await shop("compat", f"<think>A long {THOUGHT} goes here.</think>\n\nYes.")
    tester.chat.send("Well?")
    assert (await tester.chat.reply()).text == "Yes."
    assert THOUGHT not in str(tester.chat.drafts)


@pytest.mark.parametrize(
    "slip",
    [
        ToolCall("", "refund", {}, malformed="order=7"),
        Response(Message.assistant("", ToolCall("a", "refund", {"order": 7})), "truncated"),
        "",
    ],
    ids=["broken", "truncated", "empty"],
)
async def test_two_slips_get_an_honest_message_and_the_next_turn_works(shop, host, slip):
    tester = await shop("compat", slip, slip, "Hello.")
    tester.chat.send("Refund order 7")
    assert "did not give a usable answer" in (await tester.chat.reply()).text
    tester.chat.send("Hello")
    assert (await tester.chat.reply()).text == "Hello."
    assert len(host.bodies) == 3
