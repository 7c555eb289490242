"""A tool's schema in the form that every host takes.

That form may allow more than the original does. Calls are still validated against the original,
and what the form cannot say in keywords it says in the description.
"""

import re
import warnings

from proteus_bot.llm.schemas import (
    UNIONS,
    described,
    distinct,
    in_words,
    map_children,
    resolved,
    well_formed,
)
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.schemas import inlined

_NOT_AT_THE_TOP = ("enum", "const", "not", "if", "then", "else", "items")


def portable(schema: Json) -> Json:
    """One plain object at the top, and below it only what is valid in JSON Schema 2020-12."""
    try:
        root = inlined(schema)
        top = _flattened(_mended(_opened(root, root)))
    except RecursionError:
        return schema  # the host will refuse it, and the tool is then left out
    top = {key: value for key, value in top.items() if key not in _NOT_AT_THE_TOP}
    if "additionalProperties" not in root:
        top.pop("additionalProperties", None)
    top |= {"type": "object", "properties": top.get("properties", {})}
    if "required" in top:
        top["required"] = [name for name in top["required"] if name in top["properties"]]
    return top


def limited_to(keywords: frozenset[str], schema: Json) -> Json:
    """A portable schema whose parameters use only these keywords, and say the rest in words."""

    def limit(node: Json) -> Json:
        node = {"anyOf" if key == "oneOf" else key: value for key, value in node.items()}
        if "const" in node:
            node["enum"] = [node.pop("const")]
        node = map_children(node, limit)
        node.pop("title", None)
        if isinstance(node.get("additionalProperties"), bool):
            del node["additionalProperties"]
        return in_words(node, [key for key in node if key not in keywords])

    return map_children(schema, limit)


def _opened(node: Json, root: Json) -> Json:
    """With the `$ref`s that a recursive schema has kept at its top replaced by their targets."""
    if isinstance(reference := node.get("$ref"), str):
        node = resolved(reference, root) | {k: v for k, v in node.items() if k != "$ref"}
    lists = {key: node[key] for key in ("allOf", *UNIONS) if isinstance(node.get(key), list)}
    return node | map_children(lists, lambda branch: _opened(branch, root))


def _mended(node: Json) -> Json:
    node = map_children(well_formed(node), _mended)
    for part in node.pop("allOf", ()):
        node = _both(node, part)
    types = node.get("type", ())
    if "array" in types:
        node = _with_items(node)
    if "object" in types and not node.keys() & {"properties", "$ref", *UNIONS}:
        # Said outright, since a host that builds a grammar takes a list of properties as complete.
        node = {"additionalProperties": True} | node | {"properties": {}}
    if "pattern" in node and not _is_plain(node["pattern"]):
        node = in_words(node, ["pattern"])
    return node


def _with_items(array: Json) -> Json:
    """A tuple becomes an array of any of its members."""
    members, rest = array.get("prefixItems", []), array.get("items")
    kinds = distinct([*members, *([rest] if isinstance(rest, dict) else [])])
    array = array | {"items": _any_of(kinds)}
    if len(kinds) > 1:
        array = described(array, f"In this order: {dumps(members).decode()}.")
    return {k: v for k, v in array.items() if k not in ("prefixItems", "additionalItems")}


def _flattened(node: Json) -> Json:
    """A union of objects as one object, with the properties of them all."""
    for keyword in UNIONS:
        node = dict(node)
        branches = [_flattened(one) for one in node.pop(keyword, ()) if one.get("type") != "null"]
        if not branches:
            continue
        forms: dict[str, list[Json]] = {}
        for branch in branches:
            for name, schema in branch.get("properties", {}).items():
                forms.setdefault(name, []).append(schema)
        needs = [branch.get("required", []) for branch in branches]
        union = {
            "properties": {name: _any_of(distinct(schemas)) for name, schemas in forms.items()},
            "required": [name for name in needs[0] if all(name in other for other in needs)],
        }
        node = _both(node, union)
        if len(choices := distinct(map(_outline, branches))) > 1:
            node = described(node, f"Give one of these sets of arguments: {' or '.join(choices)}.")
    return node


def _outline(branch: Json) -> str:
    """Such as `(kind="card", number, note?)`."""
    properties, required, parts = branch.get("properties", {}), branch.get("required", []), []
    for name in dict.fromkeys([*properties, *required]):
        schema = properties.get(name, {})
        values = [schema["const"]] if "const" in schema else schema.get("enum", [])
        fixed = f"={dumps(values[0]).decode()}" if len(values) == 1 else ""
        parts.append(f"{name}{fixed}{'' if name in required else '?'}")
    return f"({', '.join(parts)}) {branch.get('description', '')}".strip()


def _both(first: Json, second: Json) -> Json:
    merged = second | first
    if "properties" in first and "properties" in second:
        own = first["properties"]
        added = {name: schema | own.get(name, {}) for name, schema in second["properties"].items()}
        merged["properties"] = own | added
        if second.get("additionalProperties") is True or not own:
            merged.pop("additionalProperties", None)
    merged.pop("required", None)
    required = distinct([*first.get("required", ()), *second.get("required", ())])
    return merged | ({"required": required} if required else {})


def _is_plain(pattern: str) -> bool:
    """Hosts check a pattern with Python's rules, or turn it into a grammar, which takes less."""
    if not (pattern.startswith("^") and pattern.endswith("$")) or re.search(r"\(\?[^:]", pattern):
        return False
    try:
        with warnings.catch_warnings(action="error"):
            return bool(re.compile(pattern))
    except (re.error, Warning, OverflowError):
        return False


def _any_of(schemas: list[Json]) -> Json:
    return {"anyOf": schemas} if len(schemas) > 1 else next(iter(schemas), {})
