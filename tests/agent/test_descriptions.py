import enum
import functools
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc, TypeAliasType, TypedDict

from proteus_bot import Context, Tool, tool
from proteus_bot.providers.schemas import inlined
from tests.agent.kit import result_of


def said(function, **options):
    spec = Tool.of(function, **options).spec
    fields = spec.parameters["properties"]
    return spec.description, {name: field.get("description") for name, field in fields.items()}


def with_docstring(text):
    def book(ctx: Context, room: str, nights: int = 1): ...

    book.__doc__ = text
    return book


@pytest.mark.parametrize(
    ("parameters", "rest"),
    [
        (
            "Args:\n    ctx: Who.\n    room (str): Its name,\n        in full.\n\n"
            "    nights: How many.",
            "Returns:\n    The code.\n\nNote:\n    Never for today.\n\nAsk first.",
        ),
        (
            "Arguments:\n  room: Its name,\n    in full.\n\nKeyword Args:\n  nights: How many.",
            "Examples:\n  >>> book('Elm')\n\nRaises:\n  ToolError: If it is taken.",
        ),
        (
            "Parameters\n----------\nroom : str\n    Its name,\n    in full.\n"
            "nights : int, optional\n    How many.",
            "Returns\n-------\nstr\n    The code.\n\nNotes\n-----\nNever for today.",
        ),
        (
            ":param room: Its name,\n    in full.\n:type room: str\n:param int nights: How many.",
            ":returns: The code.\n\n.. warning:: Never for today.",
        ),
        ("@param room: Its name,\n    in full.\n@param nights: How many.", "@return: The code."),
        ("Args:\n    - `room`: Its name,\n      in full.\n    - nights: How many.", "Ask first."),
    ],
    ids=["google", "keywords", "numpy", "sphinx", "epydoc", "bullets"],
)
def test_parameters_move_to_the_schema_and_all_else_stays(parameters, rest):
    description, fields = said(with_docstring(f"Book a room.\n\n{parameters}\n\n{rest}"))
    assert description == f"Book a room.\n\n{rest}"
    assert fields == {"room": "Its name,\nin full.", "nights": "How many."}


@pytest.mark.parametrize(
    "text",
    [
        "Args:\n    room - Its name.",
        "Book.\n\nArgs:\n    rom: Its name.",
        "Book.\n\n# Input\n* room: Its name.",
        "Book.\n\n:param room Its name.",
        "Args:\n    room: Its name.",
    ],
)
def test_what_cannot_be_parsed_still_reaches_the_model(text):
    assert "Its name." in repr(Tool.of(with_docstring(text)).spec)


Code = TypeAliasType("Code", Annotated[str, "Six letters."])


async def test_every_annotation_describes_its_parameter():
    def find(
        plain: Annotated[str, "As typed."],
        doc: Annotated[str, Doc("From a Doc.")],
        code: Code,
        field: Annotated[int, Field(description="From a Field.", alias="other")],
        needed: int = Field(description="No default.", gt=0),
        inner: list[Annotated[str, "Each an id."]] | None = None,
        limit: int = Field(5, description="As the default."),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
    ):
        """Find.

        Args:
            limit: And in the docstring.
        """
        return f"{field} {needed} {limit} {tags}"

    assert said(find)[1] == {
        "plain": "As typed.",
        "doc": "From a Doc.",
        "code": "Six letters.",
        "field": "From a Field.",
        "needed": "No default.",
        "inner": "Each an id.",
        "limit": "As the default.\nAnd in the docstring.",
        "tags": None,
    }
    given = {"plain": "", "doc": "", "code": "", "field": 1}
    assert await result_of(find, **given, needed=2) == "1 2 5 []"
    assert "needed: Field required" in await result_of(find, **given)
    assert "greater than 0" in await result_of(find, **given, needed=0)


class Urgency(enum.IntEnum):
    """How soon."""

    LOW = 1
    HIGH = 2
    """Within the hour."""


class Place(BaseModel):
    city: str = Field(alias="town")
    """Without the country."""


class Stop(Place):
    floor: Annotated[int, "From the ground."]


@dataclass
class Parcel:
    """Something to carry."""

    grams: int
    """With the box."""
    label: Annotated[str, Doc("Printed on it.")]


class Window(TypedDict):
    opens: int
    """The hour."""


def test_classes_describe_their_fields_and_members():
    def send(stops: list[Stop], parcel: Parcel, window: Window, urgency: Urgency): ...

    types = Tool.of(send).spec.parameters["$defs"]
    fields = {
        name: field["description"]
        for one in types.values()
        for name, field in one.get("properties", {}).items()
    }
    assert fields == {
        "town": "Without the country.",
        "floor": "From the ground.",
        "grams": "With the box.",
        "label": "Printed on it.",
        "opens": "The hour.",
    }
    assert types["Parcel"]["description"] == "Something to carry."
    assert types["Urgency"]["description"] == "How soon.\n1: LOW\n2: Within the hour."


def test_a_host_gets_the_words_on_a_parameter_and_on_its_type():
    def page(urgency: Annotated[Urgency, "Ask if unsure."]): ...

    sent = inlined(Tool.of(page).spec.parameters)["properties"]["urgency"]["description"]
    assert sent.splitlines() == ["Ask if unsure.", "How soon.", "1: LOW", "2: Within the hour."]


def price(shop: str, item: str) -> str:
    """Give a price.

    Args:
        shop: Which one.
        item: Its name.
    """
    return f"{shop} {item}"


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    "function",
    [
        functools.partial(price, "north"),
        functools.partial(logged(price), shop="north"),
        functools.partial(functools.cache(price), "north"),
        functools.update_wrapper(functools.partial(price, "north"), price),
    ],
)
async def test_partials_and_wrappers_keep_the_name_and_the_words(function):
    assert said(function) == ("Give a price.", {"item": "Its name."})
    assert await result_of(function, "price", item="mug") == "north mug"


def test_a_partial_can_have_its_own_name_words_and_options():
    north = tool(confirm=True)(functools.partial(price, "north"))
    north.__name__, north.__doc__ = "north", "Give the price in the north."
    made = Tool.of(north)
    assert (made.name, made.spec.description, made.confirm) == ("north", north.__doc__, True)


async def test_a_callable_object_is_described_by_its_class_and_its_method():
    class Prices:
        """The shop's prices."""

        async def __call__(self, item: str) -> str:
            """Give one.

            :param item: Its name.
            """
            return item

    @dataclass
    class Bare:
        key: str

        def __call__(self): ...

    assert said(Prices()) == ("The shop's prices.\n\nGive one.", {"item": "Its name."})
    assert await result_of(Prices(), "Prices", item="mug") == "mug"
    assert "key" not in json.dumps(said(Bare("k")))
