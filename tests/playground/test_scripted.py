from enum import Enum

import pytest
from pydantic import BaseModel

from proteus_bot import Agent, Tool
from proteus_bot.testing import FakeModel
from proteus_bot.testing.playground import scripted


class Size(Enum):
    SMALL = "small"


class Address(BaseModel):
    street: str
    floor: int | None


def ship(to: Address, size: Size, tags: list[str], fragile: bool, note: str = "") -> str:
    return f"{size.value} to {to.street}, floor {to.floor}"


def echo(words: str) -> str:
    return words


async def answer_to(text):
    agent = Agent(provider=FakeModel(default=scripted.answer), tools=[ship, echo])
    return (await agent.run(text)).text


async def test_the_suggested_call_fits_the_tool():
    assert "small to example, floor 1" in await answer_to(scripted.example_call(Tool.of(ship).spec))


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("hello", "scripted stand-in"),
        ("ship it, please", "scripted stand-in"),
        ("Order a pizza", "scripted stand-in"),
        ('[Sat 2027-01-02]\n@playground_bot echo {"words": "Привет"}', "```\nПривет\n```"),
        ('echo {"words": "```"}', "````\n```\n````"),
        ("echo {words}", 'JSON object:\n\n```\necho {"words": "example"}'),
        ("echo", "`echo` did not succeed"),
        ("show some formatting!", "**Markdown**"),
    ],
)
async def test_what_it_answers(typed, answer):
    assert answer in await answer_to(typed)
