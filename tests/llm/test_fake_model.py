import asyncio

import pytest

from proteus_bot.llm import BadRequestError, Message, Request, ToolCall, ToolResult
from proteus_bot.testing.model import FakeModel, Hold, calls

HI = Request([Message.user("hi")])


async def test_follows_the_script_then_the_default():
    async def echo(request):
        return request.messages[-1].text

    model = FakeModel(["Looking.", calls("find", tool="x"), calls("find")], default=echo)
    first = await model.complete(HI)
    assert (first.text, first.finish) == ("Looking.", "tools")
    assert [call.arguments for call in first.tool_calls] == [{"tool": "x"}, {}]
    assert len({call.id for call in first.tool_calls}) == 2
    assert (await model.complete(HI)).text == "hi"


async def test_an_empty_script_says_what_to_do():
    with pytest.raises(AssertionError, match=r"no step left .* queue"):
        await FakeModel().complete(HI)


@pytest.mark.parametrize(
    "unpaired",
    [Message.assistant("", ToolCall("a", "f", {})), Message.tool(ToolResult("a", "f", ""))],
)
async def test_refuses_an_unpaired_history(unpaired):
    with pytest.raises(BadRequestError):
        await FakeModel("ok").complete(Request([Message.user("hi"), unpaired]))


async def test_a_held_stream_goes_on_when_released():
    hold, seen = Hold("one two three", after=1), []

    async def listen():
        async for event in FakeModel(hold).stream(HI):
            seen.append(getattr(event, "text", "END"))

    listening = asyncio.create_task(listen())
    await hold.reached()
    assert seen == ["one "]
    hold.release()
    await listening
    assert seen == ["one ", "two ", "three", "END"]
