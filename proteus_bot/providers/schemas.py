"""JSON schemas in the forms that hosts can follow."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from proteus_bot.providers.codec import Json

_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_SINGLE = (
    "items",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
)
_REFERRING = ("$ref", "$defs", "definitions", "discriminator")  # the last has a mapping to them
_ENFORCEABLE = {"type", "properties", "required", "items", "anyOf", "enum", "const", "description"}
_MAX_REFERENCES = 1000  # inlining can grow a schema exponentially


class _Unsuitable(Exception):
    pass


def inlined(schema: Json) -> Json:
    """Without `$ref`, which some models answer with a string. A recursive schema stays as it is."""
    budget = _MAX_REFERENCES

    def expand(node: Json, within: tuple[str, ...]) -> Json:
        nonlocal budget
        own = {key: value for key, value in node.items() if key not in _REFERRING}
        own = map_children(own, lambda child: expand(child, within))
        if not isinstance(reference := node.get("$ref"), str):
            return own
        budget -= 1
        if reference in within or budget < 0:
            raise _Unsuitable
        return _merged(expand(resolved(reference, schema), (*within, reference)), own)

    try:
        return expand(schema, ())
    except _Unsuitable:
        return schema


def _merged(target: Json, own: Json) -> Json:
    """What is said of a parameter adds to what is said of its type, such as an enum's members."""
    said = dict.fromkeys(str(one["description"]) for one in (own, target) if "description" in one)
    return target | own | ({"description": "\n".join(said)} if said else {})


def resolved(reference: str, root: Json) -> Json:
    """What a `$ref` points at. If that is not in `root`, the schema that allows anything."""
    document, *path = reference.split("/")
    node: Any = root if document == "#" else None
    for step in path:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        if isinstance(node, list):
            node = {str(at): child for at, child in enumerate(node)}
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def closed(schema: Json) -> Json | None:
    """With closed objects and no bounds, or None if that would rule out a valid answer."""

    def close(node: Json) -> Json:
        is_object = node.get("type") == "object"
        if "$ref" in node or "prefixItems" in node or node.get("additionalProperties"):
            raise _Unsuitable
        renamed = {"anyOf" if key == "oneOf" else key: value for key, value in node.items()}
        kept = {key: value for key, value in renamed.items() if key in _ENFORCEABLE}
        if not kept.keys() - {"description"} or (is_object and "properties" not in node):
            raise _Unsuitable
        return map_children(kept, close) | ({"additionalProperties": False} if is_object else {})

    try:
        return close(inlined(schema))
    except _Unsuitable:
        return None


def map_children(node: Json, change: Callable[[Json], Json]) -> Json:
    """A copy in which `change` has been applied to each schema directly inside `node`."""

    def visit(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    result = dict(node)
    for key, value in node.items():
        if key in _NAMED and isinstance(value, dict):
            result[key] = {name: visit(child) for name, child in value.items()}
        elif key in _LISTED and isinstance(value, list):
            result[key] = [visit(child) for child in value]
        elif key in _SINGLE:
            result[key] = visit(value)
    return result
