"""Reads the author's signatures: a tool's as a JSON schema and a validator, others' for faults."""

import functools
import inspect
import re
from collections.abc import Callable
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema

from proteus_bot.agent.context import Context
from proteus_bot.errors import ConfigError

# NaN fails every comparison, so it would slip past a rule such as "ask above 50".
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and are paid for in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        source = source_of(function)
        if inspect.isgeneratorfunction(source) or inspect.isasyncgenfunction(source):
            raise ConfigError(f"Tool {name!r} yields. Return its result, or use ctx.send.")
        docstring = docstring_parser.parse(inspect.getdoc(source) or "")
        self.description = (docstring.description or "").strip()
        self.context_parameter: str | None = None
        notes = {param.arg_name: param.description for param in docstring.params}
        bound = function.keywords if isinstance(function, functools.partial) else {}
        try:
            parameters = inspect.signature(function).parameters.values()
            unbound = [parameter for parameter in parameters if parameter.name not in bound]
            fields = self._fields(unbound, _hints(source, unbound), notes)
            self._model = create_model(name, __config__=_CONFIG, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (NameError, ValueError, PydanticUserError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            raise ConfigError(
                f"Tool {name!r} has a parameter that a model cannot fill in ({cause}). Use named "
                "parameters of types that JSON can hold, and pass other objects in Context.deps."
            ) from None
        del self.schema["title"]
        self._names = {key: field.alias or key for key, field in self._model.model_fields.items()}

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The function's keyword arguments. Raises pydantic's `ValidationError`."""
        values = self._model.model_validate(arguments).__dict__
        return {name: values[key] for key, name in self._names.items()}

    def _fields(
        self,
        parameters: list[inspect.Parameter],
        hints: dict[str, Any],
        notes: dict[str, str | None],
    ) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for parameter in parameters:
            hint = hints.get(parameter.name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ValueError(f"{parameter} is {parameter.kind.description}")
            if _is_context(hint) or (parameter.name == "ctx" and hint is Any):
                self.context_parameter = parameter.name
                continue
            hint = Annotated[hint, Field(alias=parameter.name)]
            if note := notes.get(parameter.name):
                hint = Annotated[hint, Field(description=note)]
            default = ... if parameter.default is parameter.empty else parameter.default
            # Under an alias, a parameter may be called `schema` or `copy`, as a field may not.
            fields[f"field_{len(fields)}"] = (hint, default)
        return fields


def check_parameters(
    function: Callable[..., Any], role: str, *names: str, may_yield: bool = False
) -> None:
    """Raises `ConfigError` unless the function can be called with those, in that order."""
    remedy = f"Give it the parameters ({', '.join(names)})."
    if not callable(function):
        raise ConfigError(f"Give a function for {role}, not {function!r}.")
    if not may_yield and (
        inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    ):
        raise ConfigError(f"The function for {role} yields, so it would never run. Use return.")
    try:
        # Not the wrapped function's: a decorator may fill in some of its parameters.
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # some built-ins have none
        return
    fault = f"The function for {role} takes ({', '.join(signature.parameters)})"
    try:
        given = signature.bind(*names).arguments
    except TypeError:
        raise ConfigError(f"{fault}, but is called with ({', '.join(names)}). {remedy}") from None
    for name, meaning in given.items():
        hint = signature.parameters[name].annotation
        wants_context = _is_context(hint) or bool(re.match(r"Context\b", str(hint)))
        if (wants_context or (name == "ctx" and "ctx" in names)) and meaning in {*names} - {"ctx"}:
            raise ConfigError(f"{fault}, but {name} is given the {meaning}. {remedy}")
        if meaning in ("argument", "data") and hint in (int, float, "int", "float"):
            raise ConfigError(f"{fault}, but {name} is given text. Take a str, and convert it.")


def source_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """Where the name, the docstring and the options are."""
    return function.func if isinstance(function, functools.partial) else function


def _hints(source: Callable[..., Any], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    """Of those parameters only: the return type may be imported just for the type checker."""
    routine = inspect.unwrap(source if inspect.isroutine(source) else type(source).__call__)
    written = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    holder = SimpleNamespace(__annotations__=written)
    return get_type_hints(holder, getattr(routine, "__globals__", {}), include_extras=True)


def _is_context(hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType, Annotated):
        return any(map(_is_context, get_args(hint)))
    return (get_origin(hint) or hint) is Context
