"""The calls that the stand-in writes out pass their tools' validation."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, model_validator

from proteus_bot import Attachment, Tool
from proteus_bot.agent.mcp_schema import validator_of
from proteus_bot.llm import ToolSpec
from proteus_bot.sent import knowing
from proteus_bot.testing.playground.scripted.example_calls import example_call
from proteus_bot.testing.playground.scripted.scalars import SOME_FILE


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Address(BaseModel):
    zip: Annotated[str, Field(pattern=r"^\d{5}$")]
    floor: Annotated[int, Field(ge=-2, le=-1)] | None


class Tree(BaseModel):
    children: list["Tree"]
    parent: "Tree | None"


class Both(BaseModel):
    left: "Both | Either | Size"
    right: "Both | Either | Size"


class Either(BaseModel):
    options: "list[Both | Either]"


class Cat(BaseModel):
    kind: Literal["cat"]
    born: pydantic.PastDate


class Dog(BaseModel):
    kind: Literal["dog"]


class Stay(BaseModel):
    arrives: date
    leaves: date
    guests: int

    @model_validator(mode="after")
    def _in_order(self):
        if self.leaves <= self.arrives:
            raise ValueError("leaves must be after arrives")
        return self


class Contact(BaseModel):
    phone: str | None = None
    email: str | None = None

    @model_validator(mode="after")
    def _has_one(self):
        if bool(self.phone) == bool(self.email):
            raise ValueError("give exactly one")
        return self


def only(is_right):
    def check(value):
        if not is_right(value):
            raise ValueError("That is not it")
        return value

    return AfterValidator(check)


def tool_taking(*hints):
    def act(first, second=None): ...

    act.__annotations__ = {"first": tuple[hints] if len(hints) > 1 else hints[0]}
    return Tool.of(act)


def tool_of_a_server(schema):
    spec = ToolSpec("act", "", schema)
    return Tool(spec, None, validator_of(spec), {})


def assert_valid(tool):
    arguments = json.loads(example_call(tool).removeprefix("act "))
    with knowing({SOME_FILE: Attachment("a.txt", "text/plain", 1, "id", None)}):
        tool.validate(tool.convert(arguments))


HINTS = [
    *(str, int, float, bool, bytes, None, Any, dict, list, Size, Literal[3, "a"]),
    *(date, datetime, time, timedelta, Decimal, Fraction, UUID, Path, ZoneInfo),
    *(IPv4Address, IPv6Network, Attachment, list[Attachment], Attachment | None),
    *(pydantic.PastDate, pydantic.FutureDate, pydantic.PastDatetime, pydantic.NaiveDatetime),
    *(pydantic.AwareDatetime, pydantic.HttpUrl, pydantic.UUID1, pydantic.UUID7, pydantic.Json),
    *(pydantic.NegativeInt, pydantic.Base64Str, pydantic.IPvAnyAddress, pydantic.SecretStr),
    *(Address, list[Address], Tree, Both, Either, Stay, Contact, tuple[int, Size, date]),
    Annotated[Cat | Dog, Field(discriminator="kind")],
    Annotated[int, Field(gt=1000, multiple_of=7)],
    Annotated[int, Field(ge=10**30)],
    Annotated[float, Field(gt=0, lt=0.01)],
    Annotated[float, Field(ge=5, multiple_of=0.25)],
    Annotated[Decimal, Field(gt=0, decimal_places=2)],
    Annotated[Decimal, Field(ge=Decimal("19.99"), max_digits=4, decimal_places=2)],
    Annotated[Decimal, Field(decimal_places=0)],
    Annotated[date, Field(lt=date(2010, 1, 1))],
    Annotated[date, Field(gt=date(2024, 3, 1), lt=date(2024, 3, 31))],
    Annotated[datetime, Field(ge=datetime(2024, 3, 1, 9), le=datetime(2024, 3, 1, 17))],
    Annotated[Attachment, Field(description="The receipt")],
    Annotated[timedelta, Field(le=timedelta(minutes=1))],
    Annotated[str, Field(min_length=40)],
    Annotated[str, Field(min_length=2, max_length=2)],
    Annotated[str, Field(pattern=r"^[a-z]+$", min_length=100, max_length=100)],
    Annotated[str, Field(examples=["too long"], max_length=3)],
    Annotated[list[int], Field(min_length=3)],
    Annotated[list[int], Field(max_length=0)],
    Annotated[set[str], Field(min_length=3)],
    Annotated[frozenset[Size], Field(min_length=2)],
    Annotated[dict[str, date], Field(min_length=2)],
    Annotated[dict[Size, int], Field(min_length=1)],
    Annotated[str, only(lambda text: "@" in text)],
    Annotated[int, only(lambda number: number % 2 == 0)],
]


@pytest.mark.parametrize("hint", HINTS, ids=lambda hint: str(hint)[-60:].partition(" at 0x")[0])
def test_each_type(hint):
    assert_valid(tool_taking(hint))


def test_all_types_in_one_call():
    assert_valid(tool_taking(*HINTS))


@pytest.mark.parametrize(
    ("pattern", "example"),
    [
        (r"^[A-Z]{2}-\d{3,}$", "AA-111"),
        (r"^(\+49|0)[1-9]\d{2}( ?\d)*$", "+49111"),
        (r"^([01]\d|2[0-3]):[0-5]\d$", "11:11"),
        (r"^[^\sa-z]\w+@[^@]\.(?:com|org)$", "Aa@a.com"),
        (r"^[а-я]+$", "а"),
        (r"^\p{Lu}\p{Ll}+(?<number>\p{N})\z", "Aa1"),
        (r"^[a-z]*$", "a"),
    ],
)
def test_a_pattern_gives_a_plain_string(pattern, example):
    tool = tool_taking(Annotated[str, Field(pattern=pattern)])
    assert example_call(tool) == f'act {{"first": "{example}"}}'


@given(st.integers(), st.integers(1, 50), st.integers(1, 1000))
def test_any_bounds_that_leave_a_number(low, step, room):
    assert_valid(tool_taking(Annotated[int, Field(gt=low, le=low + step + room, multiple_of=step)]))


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["null", "integer"], "exclusiveMinimum": 99},
        {"type": "string", "pattern": r"^(?=.*\d)(?=.*[A-Z])(\w).{7,}\1$"},
        {"allOf": [{"type": "integer"}, {"minimum": 5}, {"maximum": 5}]},
        {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True},
        {"type": "string", "not": {"const": "example"}},
        {"oneOf": [{"type": "integer"}, {"type": "number"}]},
        {"$ref": "#/definitions/node"},
        {"$ref": "#/nowhere"},
    ],
)
def test_a_servers_schema(schema):
    node = {"properties": {"next": {"$ref": "#/definitions/node"}, "n": {}}, "required": ["n"]}
    root = {"properties": {"it": schema}, "required": ["it"], "definitions": {"node": node}}
    assert_valid(tool_of_a_server(root))


def test_a_recursive_model_ends_early():
    assert example_call(tool_taking(Tree)) == 'act {"first": {"children": [], "parent": null}}'
    assert len(example_call(tool_taking(Both))) < 200


def test_the_authors_own_examples_come_first():
    def act(
        city: Annotated[str, Field(examples=["Oslo"])],
        zone: Annotated[str, "An IANA name, such as Europe/Berlin."],
        note: str = "",
    ): ...

    assert example_call(Tool.of(act)) == 'act {"city": "Oslo", "zone": "Europe/Berlin"}'


@pytest.mark.parametrize(
    ("hint", "why"),
    [
        (Annotated[str, only(lambda text: text == "sesame")], "first: Value error, That is not it"),
        (Annotated[int, Field(gt=5, lt=6)], "first: Input should be"),
        (Annotated[int, only(lambda number: 1 / 0)], "division by zero"),
    ],
)
def test_it_says_so_if_it_finds_none(hint, why):
    call, remark = example_call(tool_taking(hint)).split("\n")
    assert call.startswith('act {"first": ')
    assert remark.startswith(f"(No valid example could be made, so edit this one. {why}")


def test_nested_repeats_end():
    field = {"type": "string", "pattern": "^((a{1000}){1000}){1000}$"}
    tool = tool_of_a_server({"properties": {"it": field}, "required": ["it"]})
    assert "No valid example" in example_call(tool)
