"""Each story runs in a module of its own, as an author would write it."""

import importlib
import sys
import textwrap

import pytest

from proteus_bot import Bot, ConfigError, Tool
from tests.agent.kit import result_of

HEAD = """
import typing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Optional

import pydantic

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Sequence
    from decimal import Decimal

    import proteus_bot
    from absent import Stub
    from heavy import Pool
    from proteus_bot import Action, Context
    from proteus_bot import Context as Ctx

    Amounts = Sequence[Decimal]
"""
NATIVE = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")


@pytest.fixture(params=["from __future__ import annotations", pytest.param("", marks=NATIVE)])
def load(request, tmp_path, monkeypatch):
    def load(code):
        (tmp_path / "shop.py").write_text(request.param + HEAD + textwrap.dedent(code))
        (tmp_path / "heavy.py").write_text("raise SystemExit('It must not be imported')")
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("shop")

    yield load
    sys.modules.pop("shop", None)


@pytest.mark.parametrize(
    "hint",
    [
        "Context",
        "Ctx[Pool]",
        "proteus_bot.Context[Pool[Stub]]",
        "Context[dict[str, Pool]] | None",
        "Optional[Context[Pool]]",
        "typing.Annotated[Context[Pool], 'Who asks']",
        "'Context[Pool]'",
    ],
)
async def test_the_context_is_known_without_its_deps_or_the_return_type(load, hint):
    shop = load(f"def who(asker: {hint}) -> Pool: return asker.user.id")
    assert await result_of(shop.who) == "local"


async def test_the_types_that_the_model_fills_in_are_imported(load):
    shop = load("""
        @dataclass
        class Line:
            price: Annotated[Decimal, "In euros."]

        class Order(pydantic.BaseModel):
            due: dt.date
            lines: list[Line]

        def total(ctx: Stub, tips: Amounts, order: Order, on: dt.date | None = None):
            return f"{sum(tips) + order.lines[0].price!r} {order.due.year} {on.day} {ctx.user.id}"
        """)
    order = {"due": "2027-01-01", "lines": [{"price": "0.2"}]}
    told = await result_of(shop.total, tips=["0.1"], order=order, on="2027-01-04")
    assert told == "Decimal('0.3') 2027 4 local"
    assert "In euros." in repr(Tool.of(shop.total).spec)
    assert not hasattr(shop, "Decimal")


async def test_a_type_may_be_local_to_the_function_that_makes_the_tool(load):
    shop = load("""
        def make(decorate):
            class Line(pydantic.BaseModel):
                count: int

            @decorate
            def add(line: Line):
                return line.count

            return add
        """)
    assert await result_of(shop.make(Tool.of), "add", line={"count": 2}) == "2"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="has no type statement")
async def test_type_statements_work(load):
    shop = load("""
        type Asker = Context[Pool]
        type Size = Annotated[Decimal, "In metres."]
        type Priced = Context[Decimal]

        def who(asker: Priced):
            return asker.user.id

        def cut(ctx: Asker, size: Size):
            return f"{ctx.user.id} {size!r}"
        """)
    assert await result_of(shop.who) == "local"
    assert await result_of(shop.cut, size="1.5") == "local Decimal('1.5')"


def test_a_type_that_cannot_be_imported_is_named(load):
    with pytest.raises(ConfigError, match="Stub cannot be imported: No module named 'absent'"):
        Tool.of(load("def use(thing: Stub): ...").use)


async def test_handlers_hooks_and_rules_import_nothing(load, run_bot):
    shop = load("""
        def instructions(ctx: Context[Pool]) -> Stub: return "Be brief."
        def rule(action: Action) -> Pool: return None
        def guard(ctx: Ctx[Pool], text: Pool) -> Stub: return None
        def ping(ctx: Context[Pool], argument: Stub) -> Pool: return "Pong."
        def swapped(argument: str, asker: Context[Pool]): ...
        """)
    bot = Bot(shop.instructions)
    bot.rule(shop.rule)
    bot.before_turn(shop.guard)
    bot.command("ping")(shop.ping)
    with pytest.raises(ConfigError, match="asker is given the argument"):
        bot.command("swapped")(shop.swapped)
    tester = await run_bot(bot, "Hello.")
    assert [(await tester.say(text)).text for text in ("/ping", "Hi")] == ["Pong.", "Hello."]
