import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from proteus_bot.llm import Request, ToolSpec
from proteus_bot.providers import Ollama
from proteus_bot.providers.tool_schemas import portable
from tests.providers.kit import HI, ask

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def having(*required, **properties):
    schema = {"type": "object", "properties": properties}
    return schema | ({"required": list(required)} if required else {})


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": ["array", "null"], "items": True}, {"type": ["array", "null"], "items": {}}),
        ({"type": "array", "prefixItems": [NUMBER, NUMBER]}, {"type": "array", "items": NUMBER}),
        ({"type": "array", "items": [TEXT]}, {"type": "array", "items": TEXT}),
        ({"type": "object"}, having() | {"additionalProperties": True}),
        (True, {}),
        ({"type": "STRING", "description": None, "enum": []}, TEXT),
        ({"allOf": [TEXT], "description": "A."}, TEXT | {"description": "A."}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"pattern": r"^\p{L}+$"}, {"description": r"(pattern: ^\p{L}+$)"}),
        ({"pattern": "^[a-z]+$"}, {"pattern": "^[a-z]+$"}),
        ({"$ref": "#/properties/other"}, TEXT),
        ({"$ref": "#/definitions/Size"}, NUMBER),
        ({"$ref": "#/$defs/Gone"}, {}),
    ],
)
def test_a_parameter(given, sent):
    schema = having(it=given, other=TEXT) | {"definitions": {"Size": NUMBER}}
    assert portable(schema) == having(it=sent, other=TEXT)


@pytest.mark.parametrize("bare", [{}, {"type": "object"}, {"properties": None, "required": ["a"]}])
def test_a_tool_with_no_parameters(bare):
    assert {"required": []} | portable(bare) == having() | {"required": []}


def test_a_union_at_the_top_becomes_one_object_that_says_what_the_choices_are():
    by_name = having("by", "name", by={"const": "name"}, name=TEXT)
    by_rank = having("by", by={"const": "rank"}, rank=NUMBER)
    sent = portable({"oneOf": [by_name, {"$ref": "#/$defs/R"}], "$defs": {"R": by_rank}})
    assert '(by="name", name) or (by="rank", rank?)' in sent.pop("description")
    either = {"anyOf": [{"const": "name"}, {"const": "rank"}]}
    assert sent == having("by", by=either, name=TEXT, rank=NUMBER)


def test_a_recursive_schema_keeps_its_definitions_below_a_plain_top():
    node = having(
        children={"type": "array", "items": {"$ref": "#/$defs/N"}}, tags={"type": "array"}
    )
    sent = portable({"$ref": "#/$defs/N", "$defs": {"N": node}})
    assert sent.keys() == {"type", "properties", "$defs"}
    assert sent["$defs"]["N"]["properties"]["tags"]["items"] == {}
    assert Draft202012Validator(sent).is_valid({"children": [{"children": []}]})


async def test_ollama_is_told_in_words_what_it_would_drop(connect, host):
    schema = having(size=NUMBER | {"default": 3, "maximum": 9}, kind={"oneOf": [{"const": "a"}]})
    request = Request(HI.messages, tools=[ToolSpec("f", "F.", schema)])
    await ask(connect({"message": {}, "done": True}, adapter=Ollama), request)
    assert host.bodies[0]["tools"][0]["function"]["parameters"]["properties"] == {
        "size": NUMBER | {"description": "(default: 3, maximum: 9)"},
        "kind": {"anyOf": [{"enum": ["a"]}]},
    }


KEYWORDS = (
    "type properties items prefixItems anyOf oneOf allOf required $ref enum pattern description"
)
JUNK = st.recursive(
    st.sampled_from([None, True, 1, "", "array", "object", "#", "#/items", "("]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner)
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(st.sampled_from(KEYWORDS.split()), JUNK))
def test_whatever_a_server_sends_becomes_a_valid_object_schema(schema):
    original = copy.deepcopy(schema)
    sent = portable(schema)
    Draft202012Validator.check_schema(sent)
    assert (sent["type"], type(sent["properties"])) == ("object", dict)
    assert not sent.keys() & {"anyOf", "oneOf", "allOf", "enum"}
    assert json.dumps(schema) == json.dumps(original)
