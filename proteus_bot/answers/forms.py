"""Fills a pydantic model by asking for one field after another.

Answers are kept as they were read, and only the model validates them: after each answer, as far as
they go, and at the end. So a validator never sees its own result, and sees the earlier fields.
"""

from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from types import NoneType
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from proteus_bot.answers.choices import MAX_CHOICES
from proteus_bot.answers.kinds import is_form, members, question_for
from proteus_bot.answers.question import Question
from proteus_bot.answers.reasons import reason
from proteus_bot.texts import Texts

M = TypeVar("M", bound=BaseModel)


class Ask(Protocol):
    def __call__(self, text: str, question: Question, problem: str = "", /) -> Awaitable[Any]: ...


@dataclass(frozen=True)
class _Field:
    """Has a `question`, or is a nested `model` with `parts`."""

    name: str
    key: str
    """What the model takes it by."""
    title: str
    wording: str
    has_default: bool
    can_skip: bool
    question: Question | None = None
    model: type[BaseModel] | None = None
    parts: tuple["_Field", ...] = ()


_Path = tuple[_Field, ...]


async def fill(model: type[M], intro: str, ask: Ask, texts: Texts) -> M:
    """Raises `TypeError` or `ValueError`, before any question, if a field cannot be asked for."""
    form = _Form(model, intro, ask, texts)
    await form.fill((), _fields(model, ()))
    return form.validated()


class _Form(Generic[M]):
    def __init__(self, model: type[M], intro: str, ask: Ask, texts: Texts) -> None:
        self._model, self._intro, self._ask_person, self._texts = model, intro, ask, texts
        self._answers: dict[str, Any] = {}

    def validated(self) -> M:
        return self._model.model_validate(_copy(self._answers), by_alias=True, by_name=True)

    async def fill(self, path: _Path, fields: _Path) -> None:
        for field in fields:
            await self._ask_for((*path, field))
            await self._correct((*path, field))
        if not path:
            await self._correct(path)

    async def _correct(self, path: _Path) -> None:
        """Asks again until the model has nothing against what is at `path`."""
        while errors := self._errors(path):
            at = self._blamed(errors[0])
            same = [error for error in errors if self._blamed(error) == at]
            await self._ask_again(at, reason(same, self._texts))

    async def _ask_again(self, path: _Path, problem: str) -> None:
        """When several answers do not go together, only the person knows which is wrong."""
        if path and (path[-1].question or self._holder(path).get(path[-1].key) is None):
            await self._ask_for(path, problem)
            return
        parts = path[-1].parts if path else _fields(self._model, ())
        part = parts[0]
        if len(parts) > 1:
            part, problem = await self._which(parts, problem), ""
        # A part that can be skipped is asked for whole, so that it can be taken back.
        await (self._ask_for if part.can_skip else self._ask_again)((*path, part), problem)

    async def _which(self, parts: _Path, problem: str) -> _Field:
        titles = [part.title for part in parts]
        if len(set(titles)) < len(titles):
            titles = [f"{place}. {title}" for place, title in enumerate(titles, 1)]
        which = question_for(choices={title: place for place, title in enumerate(titles)})
        place: int = await self._ask(self._texts.form_which, which, problem)
        return parts[place]

    async def _ask_for(self, path: _Path, problem: str = "") -> None:
        field, holder = path[-1], self._holder(path)
        wording = _wording(path)
        if field.question:
            holder[field.key] = await self._ask(wording, field.question, problem)
        elif field.can_skip and not await self._ask(
            self._texts.form_optional.format(part=field.title), question_for(bool), problem
        ):
            holder[field.key] = None
        else:
            holder[field.key] = _Answers()
            await self.fill(path, field.parts)
        if holder[field.key] is None and field.has_default:
            del holder[field.key]

    async def _ask(self, text: str, question: Question, problem: str) -> Any:
        intro, self._intro = self._intro, ""
        return await self._ask_person(f"{intro}\n\n{text}" if intro else text, question, problem)

    def _holder(self, path: _Path) -> dict[str, Any]:
        holder = self._answers
        for field in path[:-1]:
            holder = holder[field.key]
        return holder

    def _errors(self, path: _Path) -> list[ErrorDetails]:
        try:
            self.validated()
        except ValidationError as error:
            errors = [one for one in error.errors() if self._blamed(one)[: len(path)] == path]
            if any(map(self._is_about_a_default, errors)):
                raise
            return errors
        except Exception:
            # A validator may count on a field that is not there yet. A real fault shows at the end.
            if not path:
                raise
        return []

    def _is_about_a_default(self, error: ErrorDetails) -> bool:
        """That of a field which is not asked for, so that no answer would mend it."""
        path = self._blamed(error)
        model, rest = path[-1].model if path else self._model, error["loc"][len(path) :]
        return bool(model and rest and rest[0] in model.model_fields)

    def _blamed(self, error: ErrorDetails) -> _Path:
        """The innermost answered field that the error is about. Empty for the whole form."""
        path: _Path = ()
        fields, answers = _fields(self._model, ()), self._answers
        for step in error["loc"]:
            named = [f for f in fields if f.key == step] or [f for f in fields if f.name == step]
            if not named:
                break
            path, fields, answers = (*path, named[0]), named[0].parts, answers.get(named[0].key, {})
            if not isinstance(answers, _Answers):
                break
        return path


class _Answers(dict[str, Any]):
    """Those to a nested model, as against an answer that is a dict."""


def _copy(value: Any) -> Any:
    """A validator may change what it is given."""
    if isinstance(value, dict):
        return {key: _copy(one) for key, one in value.items()}
    return list(value) if isinstance(value, list) else value


def _wording(path: _Path) -> str:
    return ": ".join([*(field.title for field in path[:-1]), path[-1].wording])


@lru_cache(maxsize=256)
def _fields(model: type[BaseModel], within: tuple[type, ...]) -> _Path:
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


def _askable(model: type[BaseModel], within: tuple[type, ...]) -> Iterator[_Field]:
    for name, info in model.model_fields.items():
        try:
            yield _field(name, info, within)
        except (TypeError, ValueError) as error:
            if info.is_required():
                raise TypeError(f"{model.__name__}.{name}: {error}") from None


def _field(name: str, info: FieldInfo, within: tuple[type, ...]) -> _Field:
    key = info.validation_alias if isinstance(info.validation_alias, str) else name
    words = name.replace("_", " ").strip()
    title = info.title or words[:1].upper() + words[1:]
    bares = [member.bare for member in members(info.annotation)]
    has_default = not info.is_required()
    can_skip = has_default or NoneType in bares
    field = _Field(name, key, title, info.description or title, has_default, can_skip)
    match [bare for bare in bares if bare is not NoneType]:
        case [nested] if is_form(nested):
            return replace(field, model=nested, parts=_fields(nested, within))
    question = question_for(info.rebuild_annotation())
    can_skip |= question.can_skip
    return replace(field, question=replace(question, validated_as=None, can_skip=can_skip))
