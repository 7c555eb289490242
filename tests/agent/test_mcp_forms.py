"""Schemas and results as servers write them, with no server."""

import base64

import pytest
from mcp import types

from proteus_bot import File
from proteus_bot.agent.mcp_content import error_of, spec_of, value_of
from proteus_bot.agent.mcp_schema import repaired, validator_of
from proteus_bot.llm import ToolSpec


def is_valid(schema, value):
    draft = "http://json-schema.org/draft-07/schema#"
    root = {"$schema": draft, "properties": {"it": schema, "again": {"$ref": "#"}}}
    try:
        return bool(validator_of(ToolSpec("t", "", root))({"again": {"it": value}}))
    except ValueError:
        return False


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\p{Lu}\p{Ll}+$", "Élan", "élan"),
        (r"^(?<a>\d)-\k<a>$", "1-1", "1-2"),
        (r"^\u{1F600}[^]$", "😀\n", "a\n"),
        (r"(?<=a+)b", "aab", "b"),
        (r"^a\:\W$", "a:é", "a:b"),
        (r"^\w+$", "naïve", "a b"),
        (r"(?i)^(?P<word>yes)\Z", "YES", "no"),
    ],
)
def test_a_pattern_is_read_in_the_dialect_that_fits(pattern, good, bad):
    assert is_valid({"pattern": pattern}, good)
    assert not is_valid({"pattern": pattern}, bad)


@pytest.mark.parametrize("pattern", [r"^\p{L}+\-\z", "^[[:alpha:]]+-$", "("])
def test_a_pattern_that_cannot_be_read_is_left_to_the_server(pattern):
    assert is_valid({"pattern": pattern}, "ab-")


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "int"}, 1, "a"),
        ({"type": "STRING", "enum": None}, "a", 1),
        ("string", "a", 1),
        ({"type": "object", "required": True}, {}, 1),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"items": [{"type": "number"}]}, [1], ["a"]),
        ({"type": "any", "maximum": 5}, 1, 6),
        ({"$ref": "#/$defs/Gone", "maximum": 5}, 1, 6),
    ],
)
def test_a_faulty_schema_is_read_as_it_was_meant(schema, good, bad):
    validate = validator_of(repaired(ToolSpec("t", "", {"properties": {"it": schema}})))
    assert validate({"it": good}) == {"it": good}
    with pytest.raises(ValueError, match=r"\$\.it"):
        validate({"it": bad})


def test_patterns_for_keys_and_nullable():
    keyed = {"patternProperties": {r"^\p{L}+$": {"type": "integer"}}, "additionalProperties": False}
    assert [is_valid(keyed, v) for v in ({"é": 1}, {"é": "x"}, {"1": 1})] == [True, False, False]
    assert is_valid({"type": "string", "nullable": True}, None)
    assert not is_valid({"type": "string"}, None)


@pytest.mark.parametrize(
    ("fields", "description"),
    [
        ({"title": "Free rooms", "description": "For today."}, "Free rooms\n\nFor today."),
        ({"annotations": {"title": "Free rooms"}}, "Free rooms"),
        ({"title": "List Rooms", "description": "For today."}, "For today."),
    ],
)
def test_a_title_that_says_something_reaches_the_model(fields, description):
    assert spec_of(types.Tool(name="list_rooms", input_schema={}, **fields)).description == (
        description
    )


def result(*blocks, data=None):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return types.CallToolResult.model_validate({"content": content, "structuredContent": data})


@pytest.mark.parametrize(
    ("texts", "data", "told"),
    [
        (["One is free."], {"free": ["Ålesund"]}, 'One is free.\n{"free": ["Ålesund"]}'),
        ([], {"free": 1}, '{"free": 1}'),
        (['{\n "free": 1}'], {"free": 1}, '{\n "free": 1}'),
        (["Elm"], {"result": "Elm"}, "Elm"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (
            ["x" * 200],
            {"page": 2, "body": "x" * 200},
            "x" * 200 + '\n{"page": 2, "body": "[As above]"}',
        ),
    ],
    ids=range(6),
)
def test_structured_content_reaches_the_model_once(texts, data, told):
    assert value_of(result(*texts, data=data)) == error_of(result(*texts, data=data)) == told


def test_pictures_and_resources_become_files():
    encoded = base64.b64encode(b"\xff\xd8\xff\xfe").decode()
    blocks = [
        {"type": "image", "mimeType": "image/jpeg", "data": encoded},
        {"type": "image", "mimeType": "image/jpeg", "data": f"data:;base64,{encoded.strip('=')}"},
        {"type": "resource", "resource": {"uri": "file:///a.jpg", "blob": encoded}},
        {"type": "image", "mimeType": "image/png", "data": "é"},
    ]
    *files, broken = value_of(result(*blocks))
    assert [(type(file), file.data) for file in files] == [(File, b"\xff\xd8\xff\xfe")] * 3
    assert "not valid base64" in broken
