import asyncio

import pytest

from proteus_bot import Bot
from proteus_bot.llm import BadRequestError, Request, ToolSpec
from proteus_bot.providers import Anthropic, OpenAICompat
from proteus_bot.testing import FakeModel, ModelServer
from tests.providers.kit import ADAPTERS, HI, ask, refused, said

NAMES = ["ant", "bee", "odd", "cat", "dog", "odd_too", "eel"]
REQUEST = Request(HI.messages, tools=[ToolSpec(name, "", {}) for name in NAMES])
WORDINGS = [
    ("Invalid schema for function '{name}': no good", 400),
    ("tools.{at}.custom.input_schema: JSON schema is invalid", 400),
    ("request.tools[0].function_declarations[{at}].parameters: missing field", 400),
    ("Invalid 'tools[{at}].function.description': string too long", 400),
    ("Request contains an invalid argument.", 400),
    ("JSON schema conversion failed", 500),
]


def picky(wording, status=400):
    def step(request):
        for at, tool in enumerate(request.tools):
            if tool.name.startswith("odd"):
                return BadRequestError(wording.format(name=tool.name, at=at), status=status)
        return "Hello."

    return FakeModel(default=step)


@pytest.mark.parametrize("wire", ADAPTERS)
@pytest.mark.parametrize(("wording", "status"), WORDINGS)
async def test_only_the_refused_tools_are_left_out(wire, wording, status, caplog):
    async with (
        ModelServer(model := picky(wording, status)) as host,
        ADAPTERS[wire](base_url=host.base_url(wire), model="m") as provider,
    ):
        for response in await asyncio.gather(ask(provider, REQUEST), ask(provider, REQUEST)):
            assert (response.text, [*response.refused_tools]) == ("Hello.", ["odd", "odd_too"])
        model.requests.clear()
        await ask(provider, REQUEST)
    [request] = model.requests
    assert [tool.name for tool in request.tools] == ["ant", "bee", "cat", "dog", "eel"]
    assert caplog.text.count("without the tool odd.") == 1


async def test_a_model_that_takes_no_tools_at_all_is_an_error(connect):
    with pytest.raises(BadRequestError, match="does not support tools"):
        await ask(connect(*[refused("m does not support tools")] * 3), REQUEST)


async def test_tools_that_have_been_accepted_are_not_suspected(connect, host):
    provider = connect(said(), refused("No."))
    await ask(provider, REQUEST)
    with pytest.raises(BadRequestError):
        await ask(provider, REQUEST)
    assert len(host.bodies) == 2


@pytest.mark.parametrize(
    "replies",
    [
        [refused("The arguments for tool 'bee' did not match its schema"), said(), said()],
        [refused("No."), refused("No."), said(), *[refused("The model is unloaded.")] * 3],
    ],
)
async def test_no_tool_is_left_out_for_a_refusal_that_passes(connect, replies):
    provider, request = connect(*replies, said()), Request(HI.messages, tools=REQUEST.tools[:2])
    with pytest.raises(BadRequestError):
        await ask(provider, request)
    assert not (await ask(provider, request)).refused_tools


async def test_a_tool_is_found_beside_a_budget_for_thinking():
    def step(request):
        if request.max_tokens <= 2000 or any(tool.name == "odd" for tool in request.tools):
            return BadRequestError("No.", status=400)
        return "Hello."

    thinking = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    async with (
        ModelServer(FakeModel(default=step)) as host,
        Anthropic(base_url=host.base_url("anthropic"), model="m", extra_body=thinking) as provider,
    ):
        assert [*(await ask(provider, REQUEST)).refused_tools] == ["odd"]


async def test_the_owner_is_told_once(run_bot):
    def odd() -> None:
        """Odd."""

    async with (
        ModelServer(picky("No.")) as host,
        OpenAICompat(base_url=host.base_url(), model="m") as provider,
    ):
        tester = await run_bot(Bot(tools=[odd]), provider.complete, provider.complete, owners=[77])
        owner = tester.telegram.private(77)
        assert [(await tester.say("Hi")).text for _ in range(2)] == ["Hello."] * 2
        await owner.wait_for("refuses the tool odd")
        assert len(owner.texts) == 1
