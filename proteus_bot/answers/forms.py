"""Fills a pydantic model by asking for one field after another.

Answers are kept as they were read, and only the model validates them: after each answer, as far as
they go, and at the end. So a validator never sees its own result, and sees the earlier fields.
"""

from collections.abc import Awaitable, Iterator
from itertools import takewhile
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from proteus_bot.answers.fields import FormField, fields_of
from proteus_bot.answers.kinds import question_for
from proteus_bot.answers.question import Question
from proteus_bot.answers.reasons import is_from_a_validator, reason
from proteus_bot.texts import Texts

M = TypeVar("M", bound=BaseModel)


class Ask(Protocol):
    def __call__(self, text: str, question: Question, problem: str = "", /) -> Awaitable[Any]: ...


_Path = tuple[FormField, ...]


async def fill(model: type[M], intro: str, ask: Ask, texts: Texts) -> M:
    """Raises `TypeError` or `ValueError`, before any question, if a field cannot be asked for."""
    form = _Form(model, intro, ask, texts)
    await form.fill((), fields_of(model))
    return form.validated()


class _Form(Generic[M]):
    def __init__(self, model: type[M], intro: str, ask: Ask, texts: Texts) -> None:
        self._model, self._intro, self._ask_person, self._texts = model, intro, ask, texts
        self._answers: dict[str, Any] = {}

    def validated(self, until: _Path = ()) -> M:
        answers = _copy(_cut(self._answers, self._parts(()), until))
        # Not strictly, as a UUID or the like is still the text that was typed.
        return self._model.model_validate(answers, strict=False, by_alias=True, by_name=True)

    async def fill(self, path: _Path, fields: _Path) -> None:
        for field in fields:
            await self._ask_for((*path, field))
            await self._correct((*path, field))
        if not path:
            await self._correct(path)

    async def _correct(self, path: _Path) -> None:
        """Asks again until the model has nothing against what is at `path`."""
        errors = self._errors(path)
        while errors:
            at = self._blamed(errors[0])
            problem = reason([one for one in errors if self._blamed(one) == at], self._texts)
            if at and at[-1].sees_earlier and is_from_a_validator(errors[0]):
                parts = self._parts(at[:-1])
                await self._change(at[:-1], parts[: parts.index(at[-1]) + 1], problem)
            else:
                await self._ask_again(at, problem)
            # From the top, as a validator may count on the fields before its own being valid.
            answered = takewhile(path.__ne__, self._answered((), self._answers))
            errors = next(filter(None, map(self._errors, [*answered, path])), [])

    async def _ask_again(self, path: _Path, problem: str) -> None:
        if path and (path[-1].question or self._holder(path).get(path[-1].key) is None):
            await self._ask_for(path, problem)
        else:
            await self._change(path, self._parts(path), problem)

    async def _change(self, path: _Path, parts: _Path, problem: str) -> None:
        """When several answers do not go together, only the person knows which is wrong."""
        part = parts[0]
        if len(parts) > 1:
            part, problem = await self._which(parts, problem), ""
        # A part that can be skipped is asked for whole, so that it can be taken back.
        await (self._ask_for if part.can_skip else self._ask_again)((*path, part), problem)

    async def _which(self, parts: _Path, problem: str) -> FormField:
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

    def _parts(self, path: _Path) -> _Path:
        return path[-1].parts if path else fields_of(self._model)

    def _answered(self, path: _Path, answers: dict[str, Any]) -> Iterator[_Path]:
        """Each field in the order in which it is finished: a nested model after its parts."""
        for field in self._parts(path):
            if isinstance(inner := answers.get(field.key), _Answers):
                yield from self._answered((*path, field), inner)
            yield (*path, field)

    def _holder(self, path: _Path) -> dict[str, Any]:
        holder = self._answers
        for field in path[:-1]:
            holder = holder[field.key]
        return holder

    def _errors(self, path: _Path) -> list[ErrorDetails]:
        try:
            self.validated(until=path)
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
        fields, answers = self._parts(()), self._answers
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


def _cut(answers: dict[str, Any], fields: _Path, until: _Path) -> dict[str, Any]:
    """Without those that come after the field at `until`."""
    if not until:
        return answers
    last = until[0]
    kept = {f.key: answers[f.key] for f in fields[: fields.index(last) + 1] if f.key in answers}
    return kept | {last.key: _cut(kept[last.key], last.parts, until[1:])} if until[1:] else kept


def _copy(value: Any) -> Any:
    """A validator may change what it is given."""
    if isinstance(value, dict):
        return {key: _copy(one) for key, one in value.items()}
    return list(value) if isinstance(value, list) else value


def _wording(path: _Path) -> str:
    return ": ".join([*(field.title for field in path[:-1]), path[-1].wording])
