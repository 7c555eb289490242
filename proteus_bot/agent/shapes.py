"""The forms that a JSON schema allows in one place, with its references and unions worked out.

It checks nothing, and reads a part that it does not understand as allowing anything.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from proteus_bot.llm.schemas import resolved

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ALL = frozenset(_KINDS.values())
_NOT_FREE_TEXT = ("date", "date-time", "time", "duration", "uuid")
_MAX_SHAPES = 256  # unions that must all hold multiply
NO_VALUE = ("", "null", "None")


@dataclass(frozen=True, slots=True)
class Shape:
    """One form of a value. Its members and items are schemas, not yet worked out."""

    kinds: frozenset[str] = _ALL
    choices: list[Any] | None = None
    format: str = ""
    """Set if as a string it is no free text, but a date or the like."""
    properties: dict[str, Any] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    other_members: Any = True
    first_items: list[Any] = field(default_factory=list)
    other_items: Any = True
    is_record: bool = False
    """It lists its properties, if only as none. A mapping does not."""

    def holds(self, value: Any) -> bool:
        """By its type and its choices, and not by what is inside it."""
        if _KINDS.get(type(value)) not in self.kinds or (self.format and value in NO_VALUE):
            return False
        return self.choices is None or any(
            one == value and isinstance(one, bool) == isinstance(value, bool)
            for one in self.choices
        )

    def is_optional(self, name: str) -> bool:
        return name in self.properties and name not in self.required

    def member(self, name: str) -> Any:
        return self.properties.get(name, self.other_members)

    def item(self, position: int) -> Any:
        return self.first_items[position] if position < len(self.first_items) else self.other_items

    def __and__(self, other: "Shape") -> "Shape":
        shared = self.properties.keys() & other.properties.keys()
        both = {name: _both(self.properties[name], other.properties[name]) for name in shared}
        return Shape(
            self.kinds & other.kinds,
            self.choices if other.choices is None else other.choices,
            self.format or other.format,
            self.properties | other.properties | both,
            self.required | other.required,
            _both(self.other_members, other.other_members),
            self.first_items or other.first_items,
            _both(self.other_items, other.other_items),
            self.is_record or other.is_record,
        )


class Shapes:
    """Those of one tool's schema. Each part is worked out when a call first reaches it."""

    def __init__(self, root: dict[str, Any]) -> None:
        self.root = root
        self._known: dict[int, tuple[Any, list[Shape]]] = {}

    def of(self, schema: Any) -> list[Shape]:
        """For the root, or a schema that one of its shapes has given."""
        if id(schema) not in self._known:
            self._known[id(schema)] = schema, [Shape()]  # for a reference that leads back here
            self._known[id(schema)] = schema, self._work_out(schema)
        return self._known[id(schema)][1]

    def _work_out(self, schema: Any) -> list[Shape]:
        if not isinstance(schema, dict):
            return [] if schema is False else [Shape()]
        demands = [self.of(part) for part in _get(schema, "allOf", list)]
        if reference := _get(schema, "$ref", str):
            demands.append(self.of(resolved(reference, self.root)))
        for union in filter(None, (_get(schema, "anyOf", list), _get(schema, "oneOf", list))):
            demands.append([shape for part in union for shape in self.of(part)])
        shapes = [_own_shape(schema)]
        for options in demands:
            if len(shapes) * len(options) > _MAX_SHAPES:
                return [Shape()]
            shapes = [shape & option for shape in shapes for option in options]
        if schema.get("nullable") is True:  # OpenAPI's way, which servers made from it pass on
            shapes.append(Shape(frozenset(["null"])))
        return shapes


def _own_shape(schema: dict[str, Any]) -> Shape:
    named = _get(schema, "type", list) or [schema.get("type")]
    kinds = frozenset(kind for kind in _ALL if kind in named) or _ALL
    others = schema.get("additionalProperties", True)
    if patterned := list(_get(schema, "patternProperties", dict).values()):
        others = {"anyOf": [*patterned, schema.get("additionalProperties", False)]}
    shape = Shape(
        kinds | {"integer"} if "number" in kinds else kinds,
        [schema["const"]] if "const" in schema else _get(schema, "enum", list) or None,
        schema["format"] if schema.get("format") in _NOT_FREE_TEXT else "",
        _get(schema, "properties", dict),
        frozenset(map(str, _get(schema, "required", list))),
        others,
        _get(schema, "prefixItems", list),
        schema.get("items", True),
        "properties" in schema,
    )
    if isinstance(shape.other_items, list):  # a tuple, before draft 2020
        rest = schema.get("additionalItems", True)
        return replace(shape, first_items=shape.other_items, other_items=rest)
    return shape


def _get(schema: dict[str, Any], keyword: str, kind: type) -> Any:
    return value if isinstance(value := schema.get(keyword), kind) else kind()


def _both(one: Any, other: Any) -> Any:
    return (
        other if one is True or one is other else one if other is True else {"allOf": [one, other]}
    )
