"""An approver's change to one argument of a waiting call, and which arguments may be changed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from proteus_bot.agent.labels import title_in
from proteus_bot.agent.shapes import Shape, Shapes
from proteus_bot.errors import ConfigError
from proteus_bot.llm import ToolSpec

MAX_EDITABLE = 10
MAX_EDITS = 20

_KINDS = {
    frozenset(["boolean"]): "boolean",
    frozenset(["integer"]): "integer",
    frozenset(["integer", "number"]): "number",
    frozenset(["integer", "number", "string"]): "decimal",
}


@dataclass(frozen=True, slots=True)
class Editable:
    """An argument that approvers may change, with what is needed to ask for it."""

    name: str
    title: str = ""
    kind: str = ""
    """One of `_KINDS`, or a string's format. All else is text, which may be JSON."""
    choices: list[Any] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Edit:
    """One change. The values are JSON, and `by` is a user's id."""

    argument: str
    before: Any
    after: Any
    by: str


@dataclass(frozen=True, slots=True)
class Objection:
    """Why an edit was not made."""

    cause: Literal["invalid", "forbidden", "unreachable", "fixed"]
    """The last two: it needs approvers who cannot be asked, and it can no longer be changed."""
    words: str = ""
    errors: list[dict[str, Any]] = field(default_factory=list)
    """Pydantic's, to be worded in the approver's language."""


def editables(spec: ToolSpec, shapes: Shapes, given: Iterable[str]) -> list[Editable]:
    """Raises `ConfigError` for a name that is no parameter."""
    what, known = f"editable= of the tool {spec.name!r}", spec.parameters.get("properties", {})
    if not isinstance(given, Iterable):
        raise ConfigError(f"{what} takes the names of parameters, and not {given!r}.")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not (isinstance(name, str) and name in known):
            raise ConfigError(f"{what} names {name!r}. Its parameters are: {', '.join(known)}.")
    if len(names := list(dict.fromkeys(names))) > MAX_EDITABLE:
        raise ConfigError(f"{what} has {len(names)} names. A card has room for {MAX_EDITABLE}.")
    return [_editable(name, title_in(known[name]), shapes.of(known[name])) for name in names]


def _editable(name: str, title: str, shapes: list[Shape]) -> Editable:
    shapes = [shape for shape in shapes if shape.kinds != {"null"}]
    if all(shape.choices for shape in shapes):
        choices = [one for shape in shapes for one in shape.choices or () if one is not None]
        return Editable(name, title, choices=choices)
    kinds = frozenset(kind for shape in shapes for kind in shape.kinds) - {"null"}
    return Editable(name, title, _KINDS.get(kinds) or (shapes[0].format if len(shapes) < 2 else ""))


def changes_of(edits: Sequence[Edit], arguments: Mapping[str, Any]) -> str:
    """Such as "euros from 60 to 70". Empty if there are none."""
    first = {edit.argument: edit.before for edit in reversed(edits)}
    return " and ".join(
        f"{name} from {_json(before)} to {_json(arguments.get(name))}"
        for name, before in sorted(first.items())
    )


def note_of(edits: Sequence[Edit], arguments: Mapping[str, Any]) -> str:
    """For the model, whose history keeps the call as it wrote it."""
    return (
        f"[An approver changed {changes_of(edits, arguments)}. What follows is about the changed "
        "call. Tell the user of the change, and do not call again to make up for it.]"
    )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
