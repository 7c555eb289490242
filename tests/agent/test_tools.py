import asyncio
import functools
import sys
import threading
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from proteus_bot import (
    Agent,
    Bot,
    ConfigError,
    Context,
    OutcomeUnknown,
    Tool,
    ToolError,
    User,
    tool,
)
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo, result_of


class Address(BaseModel):
    city: str


def ship(
    ctx: Context[dict],
    to: Address,
    on: date,
    boxes: Annotated[int, Field(gt=0)] = 1,
    speed: Literal["slow", "fast"] = "slow",
) -> str:
    """Ship an order.

    Args:
        on: The day it leaves.
    """
    return f"{ctx.user.name} {ctx.deps} {to.city} {on:%A} {boxes} {speed}"


def test_the_schema_comes_from_the_signature_and_the_docstring():
    spec = Tool.of(ship).spec
    assert (spec.name, spec.description) == ("ship", "Ship an order.")
    assert list(spec.parameters["properties"]) == ["to", "on", "boxes", "speed"]
    assert spec.parameters["required"] == ["to", "on"]
    assert spec.parameters["properties"]["on"]["description"] == "The day it leaves."


async def test_a_tool_gets_typed_arguments_and_the_context():
    context = Context(User(1, "Ada"), deps={"db": 1})
    told = await result_of(ship, context=context, to={"city": "Oslo"}, on="2027-01-04", boxes="2")
    assert told == "Ada {'db': 1} Oslo Monday 2 slow"


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ({"boxes": 0}, "boxes: Input should be greater than 0"),
        ({"to": {}}, "to.city: Field required"),
        ({"ctx": {"user": 2}}, "ctx: Extra inputs"),
    ],
)
async def test_bad_arguments_go_back_to_the_model(wrong, told):
    assert told in await result_of(ship, **{"to": {"city": "Oslo"}, "on": "2027-01-04"} | wrong)


async def test_an_unknown_tool_is_answered_with_the_known_ones():
    assert await result_of(ship, "fly") == "There is no tool 'fly'. The tools: ship."


def optional(ctx: Context | None = None) -> "NotImported":  # noqa: F821
    return ctx.user.id


def unannotated(ctx):
    return ctx.user.id


@pytest.mark.parametrize("function", [optional, unannotated])
async def test_the_context_is_never_left_for_the_model_to_fill_in(function):
    assert Tool.of(function).spec.parameters["properties"] == {}
    assert await result_of(function) == "local"


async def test_methods_partials_and_awkward_names_work():
    class Shop:
        async def find(self, schema: str, copy: int, _id: int = 3) -> str:
            return f"{schema} {copy} {_id}"

    assert await result_of(Shop().find, schema="a", copy=2) == "a 2 3"
    assert await result_of(functools.partial(Shop().find, copy=5), "find", schema="b") == "b 5 3"


def takes_anything(**options): ...
def takes_a_lock(lock: threading.Event): ...
def yields():
    yield "one"


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([takes_anything], "Use named parameters"),
        ([takes_a_lock], "Context.deps"),
        ([yields], "yields"),
        ([lambda: 1], "Pass name="),
        ([ship, ship], "Two tools are named 'ship'"),
        ([tool(comfirm=True)(lambda: 1)], "Pass name="),
        ([tool(name="f", comfirm=True)(lambda: 1)], "no option 'comfirm'"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_at_once(tools, message):
    with pytest.raises(ConfigError, match=message):
        Agent(tools=tools)


def test_a_decorated_function_stays_callable_and_gated_however_it_is_added():
    class Shop:
        @tool(confirm=True)
        def refund(self, order: int) -> int:
            return order

    bot = Bot(tools=[Tool.of(functools.partial(Shop().refund, order=1), name="first")])
    bot.tool(idempotent=True)(Shop().refund)
    assert [each.confirm for each in bot.definition().agent.tools] == [True, True]
    assert Shop().refund(4) == 4


@dataclass
class Order:
    due: date


@pytest.mark.parametrize(
    ("value", "told"),
    [
        (None, "Done."),
        (0, "0"),
        ([Order(date(2027, 1, 4))], '[{"due":"2027-01-04"}]'),
        (b"\xff", r"b'\xff'"),
        ("\ud800", "?"),
        ("x" * 16_005, "x" * 16_000 + "\n[Cut: 5 more characters.]"),
    ],
    ids=range(6),
)
async def test_any_result_reaches_the_model_as_bounded_text(value, told):
    assert await result_of(Tool.of(lambda: value, name="f"), "f") == told


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (ToolError("It has shipped."), "It has shipped."),
        (KeyError("a"), "The tool failed with KeyError."),
        (OSError("https://me:hunter22@db"), "The tool failed with OSError."),
        (asyncio.CancelledError(), "The tool failed"),
        (OutcomeUnknown(), "The outcome is unknown"),
    ],
)
async def test_what_a_tool_raises_goes_back_to_the_model(error, told):
    async def fails():
        raise error

    assert (await result_of(fails)).startswith(told)


async def test_a_tool_cannot_end_the_process():
    assert "The tool failed" in await result_of(Tool.of(lambda: sys.exit(1), name="f"), "f")


@pytest.mark.parametrize(("idempotent", "told"), [(False, "is unknown"), (True, "timed out")])
async def test_a_stuck_sync_tool_times_out(idempotent, told):
    end = threading.Event()
    stuck = Tool.of(lambda: end.wait(), name="f", timeout=0.01, idempotent=idempotent)
    assert told in await result_of(stuck, "f")
    end.set()


async def test_a_tool_that_changes_its_arguments_does_not_change_the_history():
    def drain(order: dict):
        order["items"].clear()

    model = FakeModel(calls("drain", order={"items": [1]}), echo)
    result = await Agent(model, tools=[drain]).run("Go")
    assert result.messages[1].tool_calls[0].arguments == {"order": {"items": [1]}}


async def test_a_sync_tool_sends_a_message_through_wait(run_bot):
    def export(ctx: Context) -> str:
        ctx.wait(ctx.send("Exporting…"))
        return "Exported."

    tester = await run_bot(Bot(tools=[export]), calls("export"), echo)
    tester.chat.send("Export it")
    await tester.chat.wait_for("Exported.")
    assert tester.chat.texts == ["Exporting…", "Exported."]


async def test_wait_in_an_async_tool_is_an_error_and_not_a_deadlock(caplog):
    async def wrong(ctx: Context) -> None:
        ctx.wait(asyncio.sleep(0))

    assert "The tool failed" in await result_of(wrong)
    assert "only in sync code" in caplog.text
