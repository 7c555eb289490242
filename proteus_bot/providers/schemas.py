"""JSON schemas in the forms that hosts can follow."""

from collections.abc import Callable
from typing import Any

from proteus_bot.providers.codec import Json

_NAMED = ("properties", "patternProperties")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "not")
_ENFORCEABLE = {"type", "properties", "required", "items", "anyOf", "enum", "const", "description"}
_MAX_REFERENCES = 1000  # inlining can grow a schema exponentially


class _Unsuitable(Exception):
    pass


def inlined(schema: Json) -> Json:
    """Without `$ref`, which some models answer with a string. A recursive schema stays as it is."""
    definitions, budget = schema.get("$defs"), _MAX_REFERENCES
    if not definitions:
        return schema

    def expand(node: Json, within: tuple[str, ...]) -> Json:
        nonlocal budget
        own = {key: value for key, value in node.items() if key not in ("$ref", "$defs")}
        own.pop("discriminator", None)  # its mapping holds references too
        own = _map_children(own, lambda child: expand(child, within))
        if "$ref" not in node:
            return own
        name, budget = node["$ref"].removeprefix("#/$defs/"), budget - 1
        if name in within or name not in definitions or budget < 0:
            raise _Unsuitable
        return _merged(expand(definitions[name], (*within, name)), own)

    try:
        return expand(schema, ())
    except _Unsuitable:
        return schema


def _merged(target: Json, own: Json) -> Json:
    """What is said of a parameter adds to what is said of its type, such as an enum's members."""
    said = dict.fromkeys(str(one["description"]) for one in (own, target) if "description" in one)
    return target | own | ({"description": "\n".join(said)} if said else {})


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
        return _map_children(kept, close) | ({"additionalProperties": False} if is_object else {})

    try:
        return close(inlined(schema))
    except _Unsuitable:
        return None


def _map_children(node: Json, change: Callable[[Json], Json]) -> Json:
    def visit(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    result = dict(node)
    for key, value in node.items():
        if key in _NAMED:
            result[key] = {name: visit(child) for name, child in value.items()}
        elif key in _LISTED:
            result[key] = [visit(child) for child in value]
        elif key in _SINGLE:
            result[key] = visit(value)
    return result
