"""Converts arguments as models write them into what a tool's JSON schema asks for.

A value that the schema takes as it is never changes, unless the validator would change it. Any
other is converted only if that has one meaning and loses nothing. What is left unfit is for the
tool's validator to describe.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import SchemaValidator, core_schema, from_json

from proteus_bot.agent.shapes import NO_VALUE, Shape, Shapes
from proteus_bot.nesting import is_nested_deeper

Arguments = dict[str, Any]

MAX_NESTING = 64  # what is much deeper could be stored, and not read back
TOO_DEEP = f"The arguments are nested more than {MAX_NESTING} deep."

_AMBIGUOUS = ": This could mean several things. Use the schema's types"
_EXACT_FLOATS = 2**53
_LIKE_A_DATE = re.compile(r"(?:19|20)\d\d(?:\d{4}(?:\d{4}|\d{6})?)?")
# Pydantic would read these spellings for a Python tool anyway, behind the back of the card.
_INTEGER = SchemaValidator(core_schema.int_schema())
_NUMBER = SchemaValidator(core_schema.float_schema())
_BOOLEAN = SchemaValidator(core_schema.bool_schema())


@dataclass(frozen=True, slots=True)
class _Reading:
    value: Any
    fits: bool = True
    doubt: str = ""
    """Why it must not reach a validator, which might guess. It begins with the path, if any."""
    strays: int = 0
    """How many of its `members` are unlisted, or inside one that is."""
    members: int = 0
    """Of objects, at any depth."""


def convert(arguments: Arguments, shapes: Shapes, *, is_lax: bool = False) -> Arguments:
    """It leaves `arguments` as they are. Raises a `ValueError` that is worded for the model.

    `is_lax` says that the validator, as pydantic does, takes the member of a union that knows the
    most of a value, even if it must convert for that one and not for another.
    """
    reader = _Reader(shapes, is_lax)
    reading = reader.read(arguments, shapes.root, 0)
    if is_lax and reading.value is not arguments and not reading.doubt:
        # What was converted for one member of a union may now be nearer to another.
        reading = reader.read(reading.value, shapes.root, 0)
    if reading.doubt:
        raise ValueError(reading.doubt.removeprefix("."))
    converted: Arguments = reading.value
    if converted is not arguments and is_nested_deeper(converted, MAX_NESTING):
        raise ValueError(TOO_DEEP)
    try:
        # NaN fails every comparison, so it would slip past a rule such as "ask above 50".
        json.dumps(converted, allow_nan=False)
    except ValueError:
        raise ValueError("Each number should be a finite number.") from None
    return converted


class _Reader:
    """One pass over a call's arguments. A part that needs no change keeps its identity."""

    def __init__(self, shapes: Shapes, is_lax: bool) -> None:
        self._shapes, self._is_lax = shapes, is_lax
        # Without this, unions within unions would take exponential time.
        self._known: dict[tuple[int, int], tuple[Any, _Reading]] = {}

    def read(self, value: Any, schema: Any, depth: int) -> _Reading:
        if depth > MAX_NESTING:
            return _Reading(value, False)
        if (key := (id(value), id(schema))) not in self._known:
            self._known[key] = value, self._choose(value, self._shapes.of(schema), depth)
        return self._known[key][1]

    def _choose(self, value: Any, shapes: list[Shape], depth: int) -> _Reading:
        if _is_date_in_digits(value, shapes):
            return _Reading(value, False, ": Write the date as YYYY-MM-DD")
        for meaning in _meanings(value, shapes):
            readings = [self._inside(meaning, s, depth) for s in shapes if s.holds(meaning)]
            if len(readings) == 1:
                return readings[0]
            if readings:
                return _agreed(meaning, readings, self._is_lax)
        return _Reading(value, False, _doubt_of(value, shapes))

    def _inside(self, value: Any, shape: Shape, depth: int) -> _Reading:
        parts: dict[Any, _Reading] = {}
        if isinstance(value, list):
            for at, item in enumerate(value):
                parts[at] = self.read(item, shape.item(at), depth + 1)
        elif isinstance(value, dict):
            for name, member in value.items():
                part = self.read(member, schema := shape.member(name), depth + 1)
                if not (shape.is_optional(name) and self._asks_for_default(member, part, schema)):
                    parts[name] = part
        else:
            return _Reading(value)
        is_whole = isinstance(value, list) or parts.keys() >= shape.required
        fits = is_whole and all(part.fits for part in parts.values())
        doubt = next((f".{key}{part.doubt}" for key, part in parts.items() if part.doubt), "")
        strays = sum(part.strays for part in parts.values())
        members = sum(part.members for part in parts.values())
        if isinstance(value, dict):
            members += len(value)
            unlisted = parts.keys() - shape.properties.keys() if shape.is_record else ()
            strays += sum(1 + parts[name].members - parts[name].strays for name in unlisted)
        if len(parts) < len(value) or any(p.value is not value[key] for key, p in parts.items()):
            values = {key: part.value for key, part in parts.items()}
            value = values if isinstance(value, dict) else list(values.values())
        return _Reading(value, fits, doubt, strays, members)

    def _asks_for_default(self, written: Any, reading: _Reading, schema: Any) -> bool:
        if written == "" and reading.value is None:
            return True
        if reading.fits or written not in (None, *NO_VALUE):
            return False
        # "None" may be a choice such as "none", of which the default can be the opposite.
        choices = (one for shape in self._shapes.of(schema) for one in shape.choices or ())
        return written is None or written.lower() not in (str(one).lower() for one in choices)


def _is_date_in_digits(value: Any, shapes: list[Shape]) -> bool:
    """A validator would take 20260301 for seconds since 1970."""
    if not (isinstance(value, int | str) and _LIKE_A_DATE.fullmatch(str(value))):
        return False
    formats = [shape.format for shape in shapes if shape.kinds != {"null"}]
    return bool(formats) and all(one.startswith("date") for one in formats)


def _agreed(value: Any, readings: list[_Reading], is_lax: bool) -> _Reading:
    """The one meaning of a value that several members of a union could hold."""
    readings = sorted(readings, key=lambda reading: reading.strays)
    fitting = [reading for reading in readings if reading.fits]
    doubtful = [reading for reading in readings if reading.doubt]
    if not fitting or (is_lax and doubtful and doubtful[0].strays < fitting[0].strays):
        return replace((doubtful or readings)[0], value=value)
    nearest = [reading for reading in fitting if reading.strays == fitting[0].strays]
    for reading in nearest if is_lax else fitting:
        if reading.value is value:
            return reading
    if len({repr(reading.value) for reading in nearest}) == 1:  # by `==`, 1 is True
        return nearest[0]
    return replace(nearest[0], value=value, fits=False, doubt=_AMBIGUOUS)


def _meanings(value: Any, shapes: list[Shape]) -> Iterator[Any]:
    """The value itself, and then what else it may stand for, the most literal first."""
    yield value
    if isinstance(value, str):
        yield from _meanings_of_text(value, shapes)
    elif isinstance(value, bool):
        if any(shape.choices and shape.holds(json.dumps(value)) for shape in shapes):
            yield json.dumps(value)
    elif isinstance(value, int | float):
        yield from _whole(value)
        if value in (0, 1):
            yield bool(value)
        # Not a float: 1.10 has lost a digit by now. And to a date, a number is not its digits.
        if isinstance(value, int) and not any(shape.format for shape in shapes):
            yield str(value)


def _meanings_of_text(text: str, shapes: list[Shape]) -> Iterator[Any]:
    if text in NO_VALUE:
        yield None
        return
    try:
        parsed = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        for spelling in (_INTEGER, _NUMBER, _BOOLEAN):
            if spelling.isinstance_python(text.strip()):
                yield spelling.validate_python(text.strip())
        return
    if isinstance(parsed, str):  # encoded twice
        yield from _meanings(parsed, shapes)
    elif parsed is not None:
        yield parsed
        if isinstance(parsed, float) and _INTEGER.isinstance_python(text):
            yield _INTEGER.validate_python(text)  # the float may lack some of its digits
        elif parsed in (0, 1):
            yield from () if isinstance(parsed, bool) else [bool(parsed)]


def _whole(number: float) -> Iterator[int]:
    if isinstance(number, float) and number.is_integer() and abs(number) < _EXACT_FLOATS:
        yield int(number)


def _doubt_of(value: Any, shapes: list[Shape]) -> str:
    if any(shape.kinds & {"integer", "number"} for shape in shapes):
        if isinstance(value, bool):
            return ": Give a number, not a boolean"
        if isinstance(value, float) and math.isfinite(value) and abs(value) >= _EXACT_FLOATS:
            return ": Give all the digits of this integer, with no point or exponent"
    return ""
