"""JSON schemas in the forms that hosts can follow."""

from proteus_bot.llm.schemas import map_children, resolved
from proteus_bot.providers.codec import Json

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
