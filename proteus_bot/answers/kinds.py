"""Turns a type, or a list of choices, into a question."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from enum import Enum
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    FutureDate,
    FutureDatetime,
    NaiveDatetime,
    PastDate,
    PastDatetime,
    PlainValidator,
    PydanticUserError,
    TypeAdapter,
    WrapValidator,
)
from typing_inspection.typing_objects import is_newtype, is_typealiastype

from proteus_bot.answers import parsers
from proteus_bot.answers.choices import checked, labelled
from proteus_bot.answers.parsers import PARSERS
from proteus_bot.answers.question import Parser, Question
from proteus_bot.sent import Attachment, Contact, Location

_WITH_TENSE: tuple[Any, ...] = (PastDate, FutureDate, PastDatetime, FutureDatetime)
_BY_SCHEMA = {
    "date": date,
    "time": time,
    "date-time": datetime,
    "integer": int,
    "number": float,
    "string": str,
}


class Member(NamedTuple):
    """One alternative of a union, or the whole of any other type."""

    bare: Any
    metadata: tuple[Any, ...]


def takes_any_text(question: Question) -> bool:
    """If so, that a message fits does not show that it was meant as the answer."""
    return parsers.text in question.parsers


def is_form(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def question_for(
    kind: Any = str, choices: Iterable[Any] | Mapping[str, Any] | None = None
) -> Question:
    """Raises `TypeError` or `ValueError` for what cannot be asked."""
    every = list(members(kind))
    asked = [member for member in every if member.bare is not NoneType]
    can_skip, is_annotated = len(asked) < len(every), any(member.metadata for member in every)
    if choices is None:
        return _typed_question(kind, asked, can_skip, is_annotated)
    if not (pairs := labelled(choices)):
        raise ValueError("choices= is empty, so nobody could answer.")
    return Question(
        "choice | None" if can_skip else "choice",
        choices=checked(pairs),
        can_skip=can_skip,
        validated_as=kind if is_annotated else None,
    )


def members(kind: Any, metadata: tuple[Any, ...] = ()) -> Iterator[Member]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        yield from members(arguments[0], (*arguments[1:], *metadata))
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from members(argument, metadata)
    elif is_newtype(kind):
        yield from members(kind.__supertype__, metadata)
    elif is_typealiastype(kind):
        yield from members(kind.__value__, metadata)
    else:
        yield Member(NoneType if kind is None else kind, metadata)


def _typed_question(kind: Any, asked: list[Member], can_skip: bool, validate: bool) -> Question:
    pairs: list[tuple[str, Any]] = []
    found: list[Parser] = []
    truths: set[bool] = set()
    for bare, metadata in asked:
        if get_origin(bare) is Literal:
            can_skip |= None in get_args(bare)
            truths |= {value for value in get_args(bare) if isinstance(value, bool)}
            pairs += labelled(v for v in get_args(bare) if not isinstance(v, bool | None))
        elif isinstance(bare, type) and issubclass(bare, Enum):
            pairs += labelled(bare)
        elif bare is bool:
            truths |= {True, False}
        else:
            found.append(_parser(bare, metadata))
            validate |= bare not in PARSERS
    bares = [member.bare for member in asked]
    if not (pairs or found or truths):
        raise ValueError(f"{kind!r} has no values, so nobody could answer.")
    return Question(
        " | ".join([*map(_name, bares), *["None"] * can_skip]),
        request="contact" if Contact in bares else "location" if Location in bares else None,
        parsers=tuple(sorted(found, key=lambda parser: parser is parsers.text)),  # it takes all
        choices=checked(pairs),
        truths=tuple(sorted(truths, reverse=True)),
        can_skip=can_skip,
        validated_as=kind if validate else None,
        takes_many=parsers.files in found,
        zone_decides=_zone_decides(found),
    )


def _zone_decides(found: list[Parser]) -> Literal["moment", "today"] | None:
    if any(PARSERS[kind] in found for kind in (datetime, PastDatetime, FutureDatetime)):
        return "moment"
    is_day = any(PARSERS[kind] in found for kind in (date, PastDate, FutureDate, NaiveDatetime))
    return "today" if is_day else None


def _parser(bare: Any, metadata: tuple[Any, ...]) -> Parser:
    if not (isinstance(bare, type) or get_origin(bare) or bare is Any):
        raise TypeError(f"{bare!r} is no type. To offer values, pass them as choices=.")
    for one in metadata if bare in (date, datetime) else ():
        if (marker := one if isinstance(one, type) else type(one)) in _WITH_TENSE:
            return PARSERS[marker]
    if bare in PARSERS:
        return PARSERS[bare]
    if get_origin(bare) is list and get_args(bare) == (Attachment,):
        return parsers.files
    if any(isinstance(one, BeforeValidator | PlainValidator | WrapValidator) for one in metadata):
        return parsers.text
    if is_form(bare):
        raise TypeError(f"{_name(bare)} is a form, which is asked for by itself, in no union.")
    if read_as := _read_as(bare):
        return PARSERS[read_as]
    raise TypeError(
        f"Nobody can type a {_name(bare)}. Ask for text, a number, a date, a file or a pydantic "
        "model, or pass choices=."
    )


@lru_cache(maxsize=256)
def _read_as(bare: Any) -> type | None:
    """The simple type from which pydantic makes this one, if there is any."""
    try:
        schema = TypeAdapter(bare).json_schema()
    except PydanticUserError:
        return None
    for one in schema.get("anyOf", [schema or {"type": "string"}]):
        if found := _BY_SCHEMA.get(one.get("format")) or _BY_SCHEMA.get(one.get("type")):
            return found
    return None


def _name(bare: Any) -> str:
    if get_origin(bare) is Literal:
        return f"Literal[{', '.join(label for label, _ in labelled(get_args(bare)))}]"
    name = str(getattr(bare, "__name__", type(bare).__name__))
    inner = [_name(member.bare) for one in get_args(bare) for member in members(one)]
    return f"{name}[{', '.join(inner)}]" if inner else name
