"""Reads JSON schemas as people write them, for those who send one and those who check by one."""

import json
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]

UNIONS = ("anyOf", "oneOf")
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
_NOISE = ("$schema", "$id", "$comment", "discriminator")
_SHAPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("properties", "$defs", "definitions"), dict),
    "required": list,
    "description": str,
    "pattern": str,
    "$ref": str,
    "type": (str, list),
    "items": (dict, list),
    **dict.fromkeys(("enum", "examples", "prefixItems", "allOf", *UNIONS), list),
}
_TYPES = {
    name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")
}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "dict": "object"}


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


def well_formed(given: Json) -> Json:
    """Without misshapen keywords, and with those of older drafts translated."""
    node: Json = {
        key: value
        for key, value in given.items()
        if key not in _NOISE
        and isinstance(value, _SHAPES.get(key, object))
        and (value not in (None, []) or key in ("default", "const"))
    }
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    for key in node.keys() & {"prefixItems", "allOf", *UNIONS}:
        node[key] = [_as_schema(child) for child in node[key]]
    required = [name for name in node.pop("required", ()) if isinstance(name, str)]
    if "properties" in node:
        node["properties"] = {
            k: _as_schema(v) for k, v in node["properties"].items() if v is not False
        }
        required += [k for k, v in node["properties"].items() if v.get("required") is True]
    if required:
        node["required"] = distinct(required)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if "type" in node:
        types = distinct(_TYPES.get(str(one).lower()) for one in _listed(node["type"]))
        if None in types:
            return in_words(node, ["type"])
        node["type"] = types[0] if len(types) == 1 else types
    return node


def in_words(node: Json, keywords: list[str]) -> Json:
    said = ", ".join(
        f"{key}: {node[key] if key == 'pattern' else _written(node[key])}" for key in keywords
    )
    kept = {key: value for key, value in node.items() if key not in keywords}
    return described(kept, f"({said})") if said else kept


def described(node: Json, remark: str) -> Json:
    return node | {"description": f"{node.get('description', '')} {remark}".strip()}


def _as_schema(value: Any) -> Json:
    if isinstance(value, str):
        return {"type": value}
    return value if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({_written(value): value for value in values}.values())


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
