"""An adapter that has written a history's beginning before sends what it would write anew."""

import copy
import random
from dataclasses import replace

import pytest

from proteus_bot.llm import Media, Message, Request, ToolCall, ToolResult, ToolSpec
from proteus_bot.providers.quirks import Quirks
from tests.providers.kit import ADAPTERS

TOOLS = (ToolSpec("f", "", {"type": "object", "properties": {}}),)
THOUGHTS = {
    "compat": {"reasoning_content": "hm"},
    "anthropic": [{"type": "thinking", "thinking": "hm", "signature": "s"}],
    "responses": [{"type": "reasoning", "id": "r", "encrypted_content": "s"}],
    "ollama": "hm",
}
QUIRKS = (Quirks(), Quirks(short_call_ids=True, user_after_tool=False, calls_without_tools=False))


def adapter(wire):
    return ADAPTERS[wire](base_url="http://host.invalid", model="m")


def sent(provider, request, quirks=QUIRKS[0]):
    return provider._encode(request, provider._toolbox.listing(request.tools), quirks, True).data


def more(chance):
    """Odd ones too: empty and doubled messages, ids that come again, and pictures."""
    call_id, picture = chance.choice(["a", "b", "not an id"]), Media("image/png", b"png", "ref")
    call = Message.assistant("", ToolCall(call_id, "f", {"n": chance.randrange(9)}))
    used = [call, Message.tool(ToolResult(call_id, "f", "done"))]
    user, answer = Message.user(f"q{chance.randrange(99)}"), Message.assistant("Yes.")
    odd = [[user], [answer], [Message.assistant(" ")], [Message.user("")], used]
    odd.append([Message.user("Look", picture)])
    return chance.choice([[user, answer], [user, *used, answer]] * 6 + odd)


@pytest.mark.parametrize("wire", ADAPTERS)
@pytest.mark.parametrize("seed", range(10))
def test_a_history_that_grows_and_changes(wire, seed, monkeypatch):
    chance, provider = random.Random(seed), adapter(wire)
    request, quirks = Request([], "Be kind.", tools=TOOLS), QUIRKS[0]
    for _ in range(25):
        request = replace(request, messages=[*request.messages, *more(chance)])
        *before, last = request.messages
        if last.role == "assistant" and chance.random() < 0.5:
            digest = provider._toolbox.listing(request.tools).digest
            asked, is_first = replace(request, messages=before), chance.random() < 0.2
            last = provider._stamps.stamped(last, THOUGHTS[wire], asked, digest, first=is_first)
            request = replace(request, messages=[*before, last])
        match chance.randrange(16):
            case 0:
                request = replace(request, tools=() if request.tools else TOOLS)
            case 1:
                request = replace(request, system="Be brief.")
            case 2:
                quirks = chance.choice(QUIRKS)
            case 3:
                messages = list(request.messages)
                at = chance.randrange(len(messages))
                messages[at] = replace(messages[at], text="Changed.")
                request = replace(request, messages=messages)
        with monkeypatch.context() as patch:
            for module in "history_writer", "reasoning":
                name = f"proteus_bot.providers.{module}.end_of_settled"
                patch.setattr(name, lambda messages, start: start)
            in_one_piece = sent(adapter(wire), copy.deepcopy(request), quirks)
        assert sent(provider, request, quirks) == in_one_piece


def test_nothing_is_kept_of_a_history_that_its_caller_has_let_go():
    provider = adapter("compat")
    messages = [Message.user("My secret"), Message.assistant("Kept."), Message.user("And?")]
    sent(provider, Request(messages))
    assert provider._history._written._entries
    messages.clear()
    assert not provider._history._written._entries


@pytest.mark.parametrize("wire", ADAPTERS)
def test_a_second_answer_joins_the_one_that_has_been_written(wire):
    provider, beginning = adapter(wire), [Message.user("Hi"), Message.assistant("Hello.")]
    sent(provider, Request([*beginning, Message.user("And?")]))
    request = Request([*beginning, Message.assistant("More."), Message.user("And?")])
    assert sent(provider, request) == sent(adapter(wire), request)


def test_a_message_that_is_only_equal_is_written_anew():
    provider, first = adapter("compat"), Message.user("Hi")
    rest = Message.tool(ToolResult("a", "f", "done")), Message.assistant("Yes."), Message.user("?")
    one, true = (
        Request([first, Message.assistant("", ToolCall("a", "f", {"n": n})), *rest], tools=TOOLS)
        for n in (1, True)
    )
    sent(provider, one)
    assert sent(provider, true) == sent(adapter("compat"), true)
