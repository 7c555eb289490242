import json
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import AliasChoices, BaseModel, Field
from typing_extensions import TypedDict

from proteus_bot import Agent, Bot, Tool, ToolError
from proteus_bot.agent.arguments import convert
from proteus_bot.agent.shapes import Shapes
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo, result_of


class Line(BaseModel):
    sku: str
    count: int = 1
    price: float = 0


class Cash(BaseModel):
    kind: Literal["cash"]
    code: int


class Voucher(BaseModel):
    kind: Literal["voucher"]
    code: str


class Switch(BaseModel):
    code: bool


class Dial(BaseModel):
    code: int


class Knob(Dial):
    turns: int


async def received(hint, written):
    def take(value="default"):
        return repr(value)

    take.__annotations__ = {"value": hint}
    return await result_of(take, value=written)


@pytest.mark.parametrize(
    ("hint", "written", "meant"),
    [
        (list[int], '[1, "2"]', [1, 2]),
        (list[int], json.dumps("[1]"), [1]),
        (list[Line], ['{"sku": 7, "count": null}'], [Line(sku="7")]),
        (dict[str, list[str]], '{"a": "[1]"}', {"a": ["1"]}),
        (tuple[str, bool], [1, "False"], ("1", False)),
        (Cash | Voucher, {"kind": "voucher", "code": 12}, Voucher(kind="voucher", code="12")),
        (Dial | Knob, {"code": "1", "turns": "2"}, Knob(code=1, turns=2)),
        (list[Dial] | list[Knob], [{"code": "1", "turns": "2"}], [Knob(code=1, turns=2)]),
        (Dial | Knob, {"code": 1, "turns": "2"}, Knob(code=1, turns=2)),
        (Literal[1, 2], "2", 2),
        (Literal["1", "2"], 2, "2"),
        (Literal["true", "auto"], True, "true"),
        (Literal["all"] | int, "5", 5),
        (int | bool, "1", 1),
        (int, "12345678901234567890.0", 12345678901234567890),
        (str, 12345678901234567890, "12345678901234567890"),
        (int | None, "null", None),
        (int, None, "default"),
        (str, None, "default"),
        (bool, "null", "default"),
        (list[str] | None, "", "default"),
        (date, "", "default"),
        (date | None, "null", None),
        (Literal["a", "b"], "", "default"),
        # What the schema takes as it is stays as it is.
        (int | None, None, None),
        (str, "", ""),
        (str | None, "null", "null"),
        (str | list[str], '["a"]', '["a"]'),
        (str | int, "007", "007"),
        (Any, "[1]", "[1]"),
        (dict[str, Any], {"a": None, "b": ""}, {"a": None, "b": ""}),
    ],
)
async def test_a_value_with_one_meaning_is_converted(hint, written, meant):
    assert await received(hint, written) == repr(meant)


@pytest.mark.parametrize(
    ("hint", "written", "told"),
    [
        (str, 1.10, "valid string"),
        (str, 7.0, "valid string"),
        (str, True, "valid string"),
        (int, 2.5, "valid integer"),
        (int, "1,000", "valid integer"),
        (int, 1.2345678901234568e18, "value: Give all the digits"),
        (list[Line], [{"sku": "a", "count": True}], "value.0.count: Give a number"),
        (Line, {"sku": "a", "price": "nan"}, "finite"),
        (Line, '{"sku": "a", "price": 1e999}', "finite"),
        (Line, {"sku": None}, "value.sku: Input should be a valid string"),
        (list[str], "a, b", "valid list"),
        (list[int], [1, None], "valid integer"),
        (Switch | Dial, {"code": "1"}, "several things"),
        (list, "[" * 100 + "]" * 100, "nested more than 64"),
        (list, "[" * 100_000, "valid list"),
        (Literal["none", "all"], "None", "'none' or 'all'"),
        (datetime, 20260301, "YYYY-MM-DD"),
        (datetime | None, "20260301", "YYYY-MM-DD"),
    ],
    ids=range(18),
)
async def test_nothing_is_guessed(hint, written, told):
    result = await received(hint, written)
    assert result.startswith("Invalid arguments")
    assert told in result


def schema_of(**properties):
    return {"type": "object", "properties": properties}


NUMBER = {"type": "number"}


@pytest.mark.parametrize(
    ("schema", "written", "meant"),
    [
        (schema_of(a={"type": ["boolean", "null"]}), {"a": "true"}, {"a": True}),
        (schema_of(a={"enum": [1, 2]}), {"a": "1"}, {"a": 1}),
        (schema_of(a=NUMBER | {"nullable": True}), {"a": None}, {"a": None}),
        (schema_of(a=NUMBER, b={"$ref": "#/properties/a"}), {"b": "1.5"}, {"b": 1.5}),
        (schema_of(a={"$ref": "#"}, n=NUMBER), {"a": '{"n": "1"}'}, {"a": {"n": 1}}),
        (schema_of(a={"type": "array", "items": [NUMBER]}), {"a": ["1", "2"]}, {"a": [1, "2"]}),
        ({"allOf": [schema_of(a=NUMBER), schema_of(b=NUMBER)]}, {"a": "1", "b": ""}, {"a": 1}),
        ({"patternProperties": {"^x": NUMBER}}, {"x1": "1"}, {"x1": 1}),
        (schema_of(a={"$ref": "#/properties/a"}, b={"$ref": "#/no"}), {"a": "1", "b": "1"}, None),
        (schema_of(a={"type": 5, "enum": 1, "required": True}), {"a": "1"}, None),
    ],
)
def test_schemas_as_servers_write_them(schema, written, meant):
    assert repr(convert(written, Shapes(schema))) == repr(meant or written)


def test_unions_within_unions_do_not_multiply_the_work():
    tree = {"anyOf": [schema_of(next={"$ref": "#"}, n=NUMBER) for _ in range(4)]}
    written, meant = {"n": "1"}, {"n": 1}
    for _ in range(60):
        written, meant = {"next": written}, {"next": meant}
    assert convert(written, Shapes(tree)) == meant


def order(lines: list[Line], pay: Cash | Voucher | None = None, rush: bool = False): ...


SCALARS = st.sampled_from([None, True, 0, 1, 2.0, 2.5, "", "1", "null", "cash", "voucher", "no"])
KEYS = st.sampled_from(["sku", "count", "price", "kind", "code"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner) | inner.map(json.dumps)
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from(["lines", "pay", "rush"]), VALUES))
def test_converting_is_final_and_spares_what_is_valid(written):
    made, before = Tool.of(order), repr(written)
    try:
        converted = made.convert(written)
    except ValueError:
        assert not Draft202012Validator(made.spec.parameters).is_valid(written)
        return
    assert repr(written) == before
    assert repr(made.convert(converted)) == repr(converted)
    if Draft202012Validator(made.spec.parameters).is_valid(written):
        assert converted == written


async def test_the_policy_the_card_and_the_tool_see_the_same_call(run_bot):
    bot, seen = Bot(), []

    @bot.tool(confirm=lambda action: action.arguments["euros"] > 50)
    def refund(order: str, euros: float, notify: bool, items: list[int], tries: int = 3) -> str:
        seen.append([order, euros, notify, items, tries])
        return "Refunded."

    written = {"order": 81, "euros": "60.5", "notify": "yes", "items": "[1]", "tries": None}
    tester = await run_bot(bot, calls("refund", **written), echo)
    card = (await tester.say("Refund it")).text
    await tester.restart(crash=True)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Refunded.")
    lines = ["Order: 81", "Euros: 60.5", "Notify: true", "Items: [1]", "Tries: 3"]
    assert card.splitlines()[1:] == lines
    assert repr(seen[0]) == repr(["81", 60.5, True, [1], 3])
    assert tester.model.requests[-1].messages[-2].tool_calls[0].arguments == written


async def test_an_approval_does_not_cover_a_type_that_a_deploy_has_changed():
    def before(code: str): ...
    def after(code: int): ...

    model = FakeModel(calls("use", code="007"))
    first = await Agent(model, tools=[Tool.of(before, name="use", confirm=True)]).run("Go")
    deployed = Agent(model, tools=[Tool.of(after, name="use", confirm=True)])
    second = await deployed.resume(first.state, {first.pending[0].id: True})
    assert [call.arguments for call in second.pending] == [{"code": 7}]


class Build:
    def __init__(self):
        self.runs = 0

    def check(self, level: int = 1) -> None:
        self.runs += 1
        raise ToolError(f"Failed, on run {self.runs}.")

    def edit(self, line: int) -> None: ...

    async def run(self, *script, **model):
        return await Agent(FakeModel(*script, **model), tools=[self.check, self.edit]).run("Go")


async def test_a_call_that_keeps_failing_is_refused_and_then_ends_the_turn():
    build = Build()
    result = await build.run(calls("check"), calls("check", level="1"), default=calls("check"))
    assert (build.runs, result.stop_reason) == (3, "failed")
    assert "kept failing" in result.text
    assert "has failed 3 times" in result.messages[-2].results[0].text


async def test_the_model_can_go_on_after_a_refusal():
    build = Build()
    result = await build.run(*[calls("check")] * 4, calls("check", level=2), "It is broken.")
    assert (build.runs, result.text) == (4, "It is broken.")


@pytest.mark.parametrize(("lines", "runs"), [([1, 2, 3, 4, 5], 5), ([1, 1, 1, 1, 1], 3)])
async def test_only_a_new_step_between_failures_is_progress(lines, runs):
    build = Build()
    await build.run(*(c for n in lines for c in (calls("edit", line=n), calls("check"))), "Over.")
    assert build.runs == runs


async def test_a_new_result_between_failures_is_progress():
    build, states = Build(), iter(["starting", "starting", "starting", "ready"])
    model = FakeModel(*[calls("status"), calls("check")] * 4, "Over.")
    await Agent(model, tools=[build.check, Tool.of(lambda: next(states), name="status")]).run("Go")
    assert build.runs == 4


@dataclass
class Refund:
    sku: str
    count: int = 1


class Loose(BaseModel, extra="allow"):
    sku: str


class Lenient(BaseModel, extra="ignore"):
    sku: str


class Address(TypedDict):
    city: str


class Parcel(Line):
    to: Address | None = None


class Renamed(BaseModel):
    count: int = Field(1, validation_alias=AliasChoices("count", "quantity"))


@pytest.mark.parametrize("hint", [Line, Refund, Parcel, Line | None, Cash | Line])
async def test_a_misspelt_field_is_refused_and_not_left_to_its_default(hint):
    answer = await received(list[hint], [{"sku": "A", "cuont": 5}])
    assert answer.startswith("Invalid arguments")
    assert "cuont" in answer


@pytest.mark.parametrize("hint", [Loose, dict[str, Any], Any, Line | dict[str, Any]])
async def test_a_type_that_takes_any_field_gets_it(hint):
    assert "'blue'" in await received(hint, {"sku": "A", "colour": "blue"})


async def test_a_class_may_ignore_a_field_or_know_it_by_another_name():
    assert await received(Lenient, {"sku": "A", "colour": "blue"}) == "Lenient(sku='A')"
    assert await received(Renamed, {"quantity": 2}) == "Renamed(count=2)"


class Priced(Renamed):
    euros: int


def converted(hint, written):
    def take(value): ...

    take.__annotations__ = {"value": hint}
    return Tool.of(take).convert({"value": written})["value"]


def test_a_union_member_with_an_alias_is_converted_for_the_card():
    written = {"euros": "500", "quantity": 2}
    assert converted(Priced | Dial, written) == {"euros": 500, "quantity": 2}


def test_where_unknown_fields_pass_the_member_that_knows_the_most_wins():
    assert converted(Dial | Knob | Lenient, {"code": "1", "turns": "2"}) == {"code": 1, "turns": 2}


class Empty(BaseModel): ...


class Note(BaseModel):
    text: str = ""


class Anything(BaseModel, extra="ignore"):
    text: str = ""


class Panel(BaseModel):
    dial: Dial


class Order(BaseModel):
    sku: str
    euros: int
    quantity: int


@pytest.mark.parametrize(
    ("hint", "written", "shown"),
    [
        (Empty | Dial, {"code": "1"}, {"code": 1}),
        (Empty | dict[str, int], {"code": "1"}, {"code": 1}),
        (Anything | Switch, {"code": "no"}, {"code": False}),
        (Anything | Knob, {"code": "1"}, {"code": "1"}),
        (Anything | Panel, {"dial": {"code": "1", "a": 0}}, {"dial": {"code": 1, "a": 0}}),
        (Priced | Order, {"euros": "500", "quantity": 2}, {"euros": 500, "quantity": 2}),
        (Dial | dict[str, Any], {"code": "007"}, {"code": "007"}),
    ],
)
def test_the_card_is_for_the_union_member_that_will_run(hint, written, shown):
    assert repr(converted(hint, written)) == repr(shown)


@pytest.mark.parametrize(
    ("hint", "written"),
    [(Anything | Dial, {"code": True}), (Note | Dial, {"code": True, "text": None})],
)
def test_another_union_member_does_not_let_a_doubtful_value_through(hint, written):
    with pytest.raises(ValueError, match="not a boolean"):
        converted(hint, written)


def test_what_a_server_takes_as_it_is_stays_though_another_member_knows_more():
    schema = {"anyOf": [schema_of(), schema_of(a=NUMBER)]}
    assert convert({"a": "1"}, Shapes(schema)) == {"a": "1"}
