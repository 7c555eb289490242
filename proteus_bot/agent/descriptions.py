"""Gathers what an author has written about a tool, its parameters and their types.

Nothing is dropped: what is not known to describe a parameter stays in the tool's description.
"""

import contextlib
import dataclasses
import enum
import functools
import inspect
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, get_origin

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_json

from proteus_bot.agent.annotations import Namespace, annotations_of, is_plain, layers_of, parts_of

Notes = dict[str, list[str]]
"""By the name of a parameter or a field, all that is said of it."""

_HEADING = r"(?:(?:Keyword|Other) )?(?:Arg(?:ument)?s|Param(?:eter)?s)"
_INDENTED = r"(?:\n* .*\n)"
_SECTIONS = {  # where each style has its parameters, by the parser's name for the style
    "NUMPYDOC": _HEADING + r"\n-{3,}\n(?:(?!.+\n-{3,}$).*\n)*",
    "GOOGLE": _HEADING + rf":\n(?:{_INDENTED}+|(?:\w+(?: \(.*\))?: .*\n{_INDENTED}*)+)",
    "REST": rf":(?:param|parameter|arg|argument|key|keyword|type) .*\n{_INDENTED}*",
    "EPYDOC": rf"@(?:param|keyword|type) .*\n{_INDENTED}*",
}
_SECTION = "(?im)" + "|".join(f"^(?P<{style}>{lines})" for style, lines in _SECTIONS.items())


def read_docstrings(function: Any, names: Collection[str]) -> tuple[str, Notes]:
    """The tool's description, and what has been moved out of it for those parameters."""
    notes: Notes = {name: [] for name in names}

    def move(section: re.Match[str]) -> str:
        if (entries := _entries(section)) is None:
            return section[0]
        strays = ""
        for listed, text in entries:
            described = [name.strip("-*` ") for name in listed.split(",")]
            for name in notes.keys() & described:
                notes[name].append(text)
            if not notes.keys() >= set(described):
                strays += f"{listed}: {text}\n" if text else f"{listed}\n"
        return strays

    lines = joined(_docstrings(function), "\n\n").splitlines()
    rest = re.sub(_SECTION, move, "".join(f"{line.rstrip()}\n" for line in lines))
    return re.sub(r"\n{3,}", "\n\n", rest).strip(), notes


def notes_in(hint: Any) -> list[str]:
    """The strings and each `Doc` in its `Annotated`, however deep. Pydantic reads each `Field`."""
    annotated = (part for part in parts_of(hint) if get_origin(part) is Annotated)
    said = (getattr(one, "documentation", one) for part in annotated for one in part.__metadata__)
    return [inspect.cleandoc(one) for one in said if isinstance(one, str)]


def describe(schema: JsonSchemaValue, notes: Mapping[str, list[str]]) -> JsonSchemaValue:
    """Adds the notes to the descriptions of an object's properties."""
    for name, field in schema.get("properties", {}).items():
        if text := joined([field.get("description"), *notes.get(name, ())]):
            field["description"] = text
    return schema


def joined(texts: Iterable[str | None], between: str = "\n") -> str:
    """Each of them once."""
    return between.join(dict.fromkeys(filter(None, texts)))


class DescribedSchema(GenerateJsonSchema):
    """With what a class says of its fields or its members, in ways that pydantic passes over."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # titles only repeat the names, and are paid for in every request

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return describe(super().model_schema(schema), _field_notes(schema["cls"]))

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return describe(super().dataclass_schema(schema), _field_notes(schema["cls"]))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        notes = _field_notes(schema["cls"]) if schema.get("cls") else {}
        return describe(super().typed_dict_schema(schema), notes)

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        result = super().generate_inner(schema)
        if schema["type"] == "enum":  # not in `enum_schema`, whose description is overwritten
            definition = self.resolve_ref_schema(result)
            written, members = definition.get("description", ""), _member_notes(schema["cls"])
            if members not in written:
                definition["description"] = joined([written, members])
        return result


def _docstrings(function: Any) -> list[str | None]:
    """The outermost that was written for it. A callable object has its class's and its method's."""
    for layer in layers_of(function):
        if is_plain(layer):
            found = [inspect.getdoc(layer)]
        elif own := getattr(layer, "__dict__", {}).get("__doc__"):
            found = [inspect.cleandoc(own)]
        elif _is_the_authors(kind := type(layer)):
            is_generated = dataclasses.is_dataclass(kind) and f"{kind.__doc__}".startswith(
                f"{kind.__name__}("
            )
            written = [None if is_generated else kind.__doc__, kind.__call__.__doc__]
            found = [inspect.cleandoc(text) for text in written if text]
        else:
            continue
        if any(found):
            return found
    return []


def _entries(section: re.Match[str]) -> list[tuple[str, str]] | None:
    """The names and texts in a section on parameters, or None if it cannot be read."""
    from docstring_parser import DocstringStyle, ParseError, parse

    style = DocstringStyle[str(section.lastgroup)]
    text = re.sub(rf"\A{_HEADING}", "Parameters", section[0], flags=re.IGNORECASE)
    if text.startswith((":type", "@type")):  # the schema has the type
        return []
    try:
        parameters = parse(f"\n{text}", style).params
    except ParseError:
        return None
    return [(one.arg_name, one.description or "") for one in parameters] or None


def _field_notes(cls: type) -> Notes:
    notes: Notes = {name: [text] for name, text in _attribute_docstrings(cls).items()}
    if fields := getattr(cls, "__pydantic_fields__", None):
        return {
            _alias_of(field) or name: [*notes_in(field.rebuild_annotation()), *notes.get(name, ())]
            for name, field in fields.items()
        }
    for base in filter(_is_the_authors, cls.__mro__):
        namespace = Namespace(base)
        for name, annotation in annotations_of(base).items():
            with contextlib.suppress(NameError):  # such as that of a `ClassVar`
                notes[name] = [*notes_in(namespace.evaluate(annotation)), *notes.get(name, ())]
    return notes


def _member_notes(cls: type[enum.Enum]) -> str:
    said = _attribute_docstrings(cls)
    return joined(
        f"{to_json(member.value).decode()}: {said.get(member.name, member.name)}"
        for member in cls
        if member.name in said or not isinstance(member.value, str)  # a number needs its name
    )


def _alias_of(field: Any) -> str | None:
    return field.validation_alias if isinstance(field.validation_alias, str) else None


@functools.lru_cache(maxsize=256)
def _attribute_docstrings(cls: type) -> dict[str, str]:
    """The strings that follow its attributes in the source, its bases' included."""
    from docstring_parser.attrdoc import AttributeDocstrings

    found: dict[str, str] = {}
    for base in filter(_is_the_authors, reversed(cls.__mro__)):
        with contextlib.suppress(TypeError, SyntaxError):  # its source cannot be had alone
            for name, (text, *_) in AttributeDocstrings().get_attr_docs(base).items():
                found[name] = inspect.cleandoc(text)
    return found


def _is_the_authors(cls: type) -> bool:
    package = cls.__module__.partition(".")[0]
    return package not in sys.stdlib_module_names and package != "pydantic"
