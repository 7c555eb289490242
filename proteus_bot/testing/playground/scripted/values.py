"""Builds a small value of the shape that a JSON schema asks for."""

from collections.abc import Mapping, Sequence
from typing import Any

from proteus_bot.llm.schemas import UNIONS, Json, distinct, resolved, well_formed
from proteus_bot.testing.playground.scripted.scalars import numbers, strings

Place = tuple[str | int, ...]
"""The keys and positions that lead to a part of the value."""
Choice = tuple[Place, str]
"""Where something was chosen, and what."""
Picks = Mapping[Choice, int | str]
"""The number of an option, or a string to take in place of any."""

_MOST_ITEMS = 200
_MOST_PARTS = 2000
_DEEPEST = 16


class Example:
    """At each choice it takes the option that `picks` names, or else the first."""

    def __init__(self, schema: Json, picks: Picks) -> None:
        self._root, self._picks = schema, picks
        self.choices: dict[Choice, int] = {}
        """Those that it met, with the number of their options."""
        self._references: dict[Place, list[str]] = {}
        self.value = self._build(schema, ())

    def _pick(self, place: Place, what: str, options: Sequence[Any]) -> Any:
        self.choices[place, what] = len(options)
        pick = self._picks.get((place, what), 0)
        return pick if isinstance(pick, str) else options[pick % len(options)]

    def _build(self, given: Any, place: Place, nth: int = 0) -> Any:
        """`nth` tells the items of a list apart, in case they must be unique."""
        if len(place) > _DEEPEST or len(self._references) > _MOST_PARTS:
            return None
        schema = self._flattened(given, place)
        if "const" in schema:
            return schema["const"]
        options = [*schema.get("examples", ()), *schema.get("enum", ())]
        if "enum" not in schema:
            options += self._of_its_type(schema, place)
        options = distinct(options) or [None]
        nth %= len(options)
        return self._pick(place, "value", options[nth:] + options[:nth])

    def _of_its_type(self, schema: Json, place: Place) -> list[Any]:
        match schema.get("type") or ("object" if "properties" in schema else "string"):
            case "object":
                return [self._object(schema, place)]
            case "array":
                return [self._array(schema, place)]
            case "integer" | "number":
                return [*numbers(schema)]
            case "string":
                return [*strings(schema)]
            case "boolean":
                return [True, False]
        return [None]

    def _flattened(self, given: Any, place: Place) -> Json:
        """With references followed, and one member of each union chosen."""
        schema, waiting = Json(), [given]
        self._references[place] = []
        for step in range(_MOST_ITEMS):  # a reference may lead back to itself
            if not waiting:
                break
            part = well_formed(one) if isinstance(one := waiting.pop(), dict) else {}
            waiting += part.pop("allOf", ())
            if "$ref" in part:
                self._references[place].append(part["$ref"])
                waiting.append(resolved(part.pop("$ref"), self._root))
            unions = [part.pop(key) for key in UNIONS if key in part]
            if isinstance(part.get("type"), list):
                unions.append([{"type": kind} for kind in part.pop("type")])
            for members in unions:
                members.sort(key=lambda m: (self._recurs(m, place), m.get("type") == "null"))
                waiting.append(self._pick(place, f"member {step}", members))
            properties = part.get("properties", {}) | schema.get("properties", {})
            required = [*schema.get("required", ()), *part.get("required", ())]
            schema = part | schema | {"required": required}
            schema |= {"properties": properties} if properties else {}
        return schema

    def _recurs(self, schema: Any, place: Place) -> bool:
        """Whether it refers to a model that this place is inside of."""
        around = (self._references.get(place[:end], ()) for end in range(len(place)))
        return isinstance(schema, dict) and any(schema.get("$ref") in refs for refs in around)

    def _object(self, schema: Json, place: Place) -> Json:
        fields, required = schema.get("properties", {}), schema["required"]
        optional = [name for name in fields if name not in required]
        # A validator may ask for one of the optional fields, or for all.
        more = self._pick(place, "fields", [[], *([name] for name in optional), optional])
        value = {name: self._build(fields.get(name), (*place, name)) for name in required + more}
        others, keys = schema.get("additionalProperties"), schema.get("propertyNames")
        for pattern, patterned in dict(schema.get("patternProperties", {})).items():
            others, keys = patterned, {"pattern": pattern}
        for nth in range(min(int(schema.get("minProperties", 0)) - len(value), _MOST_ITEMS)):
            key = str(self._build(keys, (*place, nth), nth))
            value[key] = self._build(others, (*place, key))
        return value

    def _array(self, schema: Json, place: Place) -> list[Any]:
        first = schema.get("prefixItems", [])
        least = min(max(int(schema.get("minItems", 0)), len(first)), _MOST_ITEMS)
        other = schema.get("items") or schema.get("contains")
        usual = least or int(schema.get("maxItems") != 0 and not self._recurs(other, place))
        size = self._pick(place, "size", distinct([usual, least, usual + 1]))
        items = [*first, *[other] * size][:size]
        return [
            self._build(item, (*place, at), 0 if first else at) for at, item in enumerate(items)
        ]
