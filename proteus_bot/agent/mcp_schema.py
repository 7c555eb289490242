"""Checks a call against its MCP tool's schema, and refuses only what the server surely would."""

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from jsonschema import (  # type: ignore[import-untyped]
    Draft202012Validator,
    ValidationError,
    validators,
)
from referencing import Registry
from referencing.exceptions import Unresolvable
from regress import Regex, RegressError

from proteus_bot.agent.arguments import Arguments
from proteus_bot.agent.tools import defaults_of
from proteus_bot.llm import ToolSpec
from proteus_bot.llm.schemas import map_children, well_formed


def repaired(spec: ToolSpec) -> ToolSpec:
    """A schema that breaks its own draft's rules would fail every call, so it is read as meant."""
    draft = _draft_of(spec)
    if draft(draft.META_SCHEMA).is_valid(spec.parameters):
        return spec

    def repair(node: dict[str, Any]) -> dict[str, Any]:
        return map_children(well_formed(node), repair)

    return replace(spec, parameters=repair(spec.parameters))


def validator_of(spec: ToolSpec) -> Callable[[Arguments], Arguments]:
    kind = _lenient(_draft_of(spec))
    # With `$schema`, a reference to the root would bring the stock validator back.
    schema = {key: value for key, value in spec.parameters.items() if key != "$schema"}
    validator = kind(schema, registry=Registry())  # empty, so no `$ref` is ever fetched

    def fault_of(arguments: Arguments) -> str | None:
        with contextlib.suppress(re.error):  # `unevaluatedProperties` reads patterns by itself
            for error in validator.iter_errors(arguments):
                return f"{error.json_path}: {error.message}"
        return None

    def validate(arguments: Arguments) -> Arguments:
        if fault := fault_of(arguments):
            raise ValueError(fault)
        filled = defaults_of(spec) | arguments
        return arguments if fault_of(filled) else filled

    return validate


def _draft_of(spec: ToolSpec) -> Any:
    return validators.validator_for(spec.parameters, default=Draft202012Validator)


@lru_cache
def _lenient(kind: Any) -> Any:
    """That draft's validator, with patterns in any dialect and OpenAPI's `nullable`."""
    stock = kind.VALIDATORS

    def pattern(validator: Any, regex: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and _matches(regex, value) is False:
            yield ValidationError(f"{value!r} does not match {regex!r}")

    def patterned(validator: Any, members: Any, value: Any, schema: Any) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for regex, member in members.items():
                if _matches(regex, name):
                    yield from validator.descend(value[name], member, path=name)

    def additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Any:
        if isinstance(value, dict) and (regexes := schema.get("patternProperties")):
            value = {
                k: v for k, v in value.items() if all(_matches(r, k) is False for r in regexes)
            }
            schema = {"properties": schema.get("properties", {})}
        return stock["additionalProperties"](validator, allowed, value, schema)

    def typed(validator: Any, kinds: Any, value: Any, schema: Any) -> Any:
        is_excused = value is None and schema.get("nullable") is True
        return () if is_excused else stock["type"](validator, kinds, value, schema)

    def referred(validator: Any, reference: str, value: Any, schema: Any) -> Iterator[Any]:
        with contextlib.suppress(Unresolvable):  # only the server knows what it points at
            yield from stock["$ref"](validator, reference, value, schema)

    keywords = {"patternProperties": patterned, "additionalProperties": additional}
    return validators.extend(kind, keywords | {"pattern": pattern, "type": typed, "$ref": referred})


def _matches(regex: str, text: str) -> bool | None:
    """Whether it does in any dialect that reads it. None leaves the matter to the server."""
    searches = _searches(regex)
    return any(search(text) for search in searches) if searches else None


@lru_cache(maxsize=1024)
def _searches(regex: str) -> list[Callable[[str], object]]:
    """The standard says JavaScript, but a server means the dialect that it is written in."""
    searches: list[Callable[[str], object]] = []
    if re.search(r"\[:\w+:\]", regex):  # a POSIX class, which both would misread
        return searches
    with contextlib.suppress(RegressError):
        searches.append(Regex(regex, "u").find)
    for flags in (re.ASCII, re.NOFLAG):  # in JavaScript, `\w` and `\b` know only ASCII
        with contextlib.suppress(re.error, ValueError, OverflowError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            searches.append(re.compile(regex, flags).search)
    return searches
