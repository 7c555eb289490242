"""Ask for a pydantic model and get one, from any provider."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic_core import ValidationError

from proteus_bot.errors import problems_of
from proteus_bot.llm.errors import StructuredOutputError
from proteus_bot.llm.messages import Message
from proteus_bot.llm.provider import Provider, Request, Response, Usage

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")

_OBJECT_START = re.compile(r'\{\s*["}]')


@dataclass(frozen=True, slots=True)
class Structured(Generic[M]):
    value: M
    usage: Usage


async def structured(
    provider: Provider, request: Request, model: type[M], repairs: int = 2
) -> Structured[M]:
    """An answer that `model` validates. A wrong one goes back with its faults, `repairs` times."""
    schema, instruction = _describe(model)
    role = f"{request.role}\n\n{instruction}".lstrip()
    request = replace(request, role=role, schema=schema, allow_calls=False)
    usage, fault = Usage(), ""
    for _ in range(repairs + 1):
        response = await provider.complete(request)
        usage += response.usage
        if response.finish == "refused":
            raise StructuredOutputError(f"The model refused: {response.text}", usage=usage)
        try:
            return Structured(_read(response, model), usage)
        except ValueError as error:
            fault = str(error)
        repair = Message.user(f"That answer is not valid: {fault}\nSend only the corrected JSON.")
        answer = Message.assistant(response.text or "(nothing)")
        request = replace(request, messages=[*request.messages, answer, repair])
    raise StructuredOutputError(f"The model gave no valid {model.__name__}: {fault}", usage=usage)


@lru_cache(maxsize=256)
def _describe(model: "type[BaseModel]") -> tuple[dict[str, Any], str]:
    schema = model.model_json_schema()
    shown = json.dumps(schema, ensure_ascii=False)
    return schema, f"Answer with JSON that fits this schema, and nothing else:\n{shown}"


def _read(response: Response, model: type[M]) -> M:
    """Raises a ValueError worded for the model."""
    # From the end, since a model that echoes the schema or a draft does so before it answers.
    candidates = [response.text, *reversed(list(_objects_in(response.text)))]
    errors = []
    for candidate in candidates:
        try:
            return model.model_validate_json(candidate)
        except ValidationError as error:
            errors.append(error)
    if response.finish == "truncated":
        raise ValueError("it was cut off at the length limit, so make it shorter.")
    raise ValueError(problems_of(errors[min(1, len(errors) - 1)], "the answer"))


def _objects_in(text: str) -> Iterator[str]:
    """The outermost JSON objects amid prose and fences."""
    decoder, at = json.JSONDecoder(), 0
    while start := _OBJECT_START.search(text, at):
        try:
            at = decoder.raw_decode(text, start.start())[1]
        except json.JSONDecodeError as error:
            at = max(error.pos, start.end())
        except (RecursionError, ValueError):  # nesting or a number too large to be an answer
            return
        else:
            yield text[start.start() : at]
