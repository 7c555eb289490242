"""Finds which fields of a pydantic model a person is asked for, and how."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import signature
from types import NoneType
from typing import Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator, WrapValidator
from pydantic.fields import FieldInfo

from proteus_bot.answers.choices import MAX_CHOICES
from proteus_bot.answers.kinds import is_form, members, question_for
from proteus_bot.answers.question import Question


@dataclass(frozen=True)
class FormField:
    """Has a `question`, or is a nested `model` with `parts`."""

    name: str
    key: str
    """What the model takes it by."""
    title: str
    wording: str
    has_default: bool
    can_skip: bool
    sees_earlier: bool
    """Whether one of its validators is given the fields before it."""
    question: Question | None = None
    model: type[BaseModel] | None = None
    parts: tuple["FormField", ...] = ()


@lru_cache(maxsize=256)
def fields_of(model: type[BaseModel], within: tuple[type, ...] = ()) -> tuple[FormField, ...]:
    if model in within:
        raise TypeError(f"{model.__name__} holds itself, so its form would never end.")
    if model.__pydantic_root_model__:
        raise TypeError(f"{model.__name__} is a RootModel. Ask for the type of its root.")
    model.model_rebuild()
    fields = tuple(_askable(model, (*within, model)))
    if not 0 < len(fields) <= MAX_CHOICES:
        raise ValueError(
            f"A form asks for 1 to {MAX_CHOICES} fields. {model.__name__} has {len(fields)}."
        )
    return fields


def _askable(model: type[BaseModel], within: tuple[type, ...]) -> Iterator[FormField]:
    for name, info in model.model_fields.items():
        if info.exclude or info.frozen or info.default_factory:
            if info.is_required():
                raise TypeError(
                    f"{model.__name__}.{name} is excluded or frozen, so it is not asked for. "
                    "Give it a default."
                )
            continue
        try:
            yield _field(model, name, within)
        except (TypeError, ValueError) as error:
            nested = _nested(info)
            if info.is_required() or (nested and not nested.__pydantic_root_model__):
                raise TypeError(f"{model.__name__}.{name}: {error}") from None


def _field(model: type[BaseModel], name: str, within: tuple[type, ...]) -> FormField:
    info = model.model_fields[name]
    key = info.validation_alias if isinstance(info.validation_alias, str) else name
    words = name.replace("_", " ").strip()
    title = info.title or words[:1].upper() + words[1:]
    has_default = not info.is_required()
    can_skip = has_default or any(member.bare is NoneType for member in members(info.annotation))
    sees_earlier = any(_takes_info(*validator) for validator in _validators(model, name))
    wording = info.description or title
    field = FormField(name, key, title, wording, has_default, can_skip, sees_earlier)
    if nested := _nested(info):
        return replace(field, model=nested, parts=fields_of(nested, within))
    question = question_for(info.rebuild_annotation())
    can_skip |= question.can_skip
    return replace(field, question=replace(question, validated_as=None, can_skip=can_skip))


def _nested(info: FieldInfo) -> type[BaseModel] | None:
    bares = [member.bare for member in members(info.annotation) if member.bare is not NoneType]
    return bares[0] if len(bares) == 1 and is_form(bares[0]) else None


def _validators(model: type[BaseModel], name: str) -> Iterator[tuple[Any, bool]]:
    """Each function that validates the field, and whether it is given a handler."""
    for decorator in model.__pydantic_decorators__.field_validators.values():
        if {name, "*"} & set(decorator.info.fields):
            yield decorator.func, decorator.info.mode == "wrap"
    for member in members(model.model_fields[name].rebuild_annotation()):
        for one in member.metadata:
            if isinstance(one, AfterValidator | BeforeValidator | PlainValidator | WrapValidator):
                yield one.func, isinstance(one, WrapValidator)


def _takes_info(function: Any, has_handler: bool) -> bool:
    try:
        after_value = list(signature(function).parameters.values())[1 + has_handler :]
    except ValueError:  # a built-in, such as int
        return False
    return any(one.default is one.empty for one in after_value)
