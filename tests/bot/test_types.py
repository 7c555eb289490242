"""What a type checker makes of the decorators."""

import re

from mypy import api

PROGRAM = """
from typing import Any, assert_type
from proteus_bot import Action, Bot, Context, Deny, Event, Feature, TurnReport

part = Feature()
Bot().include(part)

@part.command("a")
async def command(ctx: Context[int], argument: str) -> str: return ""
@part.on("poll")
def update(ctx: Context, poll: dict[str, Any]) -> None: ...
@part.tool(confirm=True)
def tool(order: int) -> float: return 1
@part.rule
async def rule(call: Action) -> Deny | None: ...
@part.after_turn
async def after(ctx: Context, report: TurnReport) -> None: ...
@part.subscriber("*")
def subscriber(event: Event) -> int: return 1

async def main(ctx: Context[int]) -> None:
    assert_type(await command(ctx, ""), str)
    assert_type(tool(order=1), float)
    assert_type(subscriber(Event(type="x")), int)

@part.command("b")  # wrong
async def too_few(ctx: Context) -> str: return ""
@part.button("c")  # wrong
async def not_text(ctx: Context, data: int) -> str: return ""
@part.every("0 9 * * *")  # wrong
def unsent(ctx: Context) -> int: return 1
"""


def test_decorators_keep_types_and_check_parameters():
    report, _, _ = api.run(["--strict", "--config-file=", "-c", PROGRAM])
    wrong = [n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")]
    assert list(map(int, re.findall(r"<string>:(\d+): error", report))) == wrong, report
