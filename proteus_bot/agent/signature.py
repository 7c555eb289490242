"""Reads the author's signatures: a tool's as a JSON schema and a validator, others' for faults."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    create_model,
)
from pydantic.fields import FieldInfo

from proteus_bot.agent.annotations import Namespace, layers_of, parts_of, signature_of
from proteus_bot.agent.calling import name_of
from proteus_bot.agent.context import Context
from proteus_bot.agent.descriptions import DescribedSchema, describe, notes_in, read_docstrings
from proteus_bot.agent.flow import Flow
from proteus_bot.errors import ConfigError
from proteus_bot.sent import SCHEMA_MARK

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class Signature:
    """A tool's function as the model sees it, and the way back to its keyword arguments."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        *_, source = layers_of(function)
        if _yields(function):
            raise ConfigError(f"Tool {name!r} yields. Return its result, or use ctx.send.")
        self.context_parameter: str | None = None
        try:
            parameters = signature_of(function).parameters
            hints = self._hints(function, parameters.values())
            # Under an alias, a parameter may be called `schema` or `copy`, as a field may not.
            self._names = {f"field_{at}": parameter for at, parameter in enumerate(hints)}
            notes = {parameter: notes_in(hint) for parameter, hint in hints.items()}
            fields = {key: _field(parameters[p], hints[p]) for key, p in self._names.items()}
            self._model = create_model(name, __config__=_CONFIG, **fields)
            _complete(self._model, [source, *hints.values()])
            schema = self._model.model_json_schema(schema_generator=DescribedSchema)
        except (NameError, ValueError, PydanticUserError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            raise ConfigError(
                f"Tool {name!r} has a parameter that a model cannot fill in ({cause}). Use named "
                "parameters of types that JSON can hold, and pass other objects in Context.deps."
            ) from None
        del schema["title"]
        # A card would show a misspelt field, and a nested model then drop it and use its default.
        nodes = list(_nodes_of(self._model.__pydantic_core_schema__))
        self.is_closed = not any(map(_takes_unknown_fields, nodes))
        self.takes_files = any(SCHEMA_MARK in node for node in nodes)
        self.description, entries = read_docstrings(function, signature_of(source).parameters)
        self.schema = describe(schema, {p: [*notes[p], *entries.get(p, ())] for p in hints})

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The function's keyword arguments. Raises pydantic's `ValidationError`."""
        extra: Literal["forbid"] | None = "forbid" if self.is_closed else None
        values = self._model.model_validate(arguments, extra=extra).__dict__
        return {name: values[key] for key, name in self._names.items()}

    def _hints(
        self, function: Callable[..., Any], parameters: Iterable[inspect.Parameter]
    ) -> dict[str, Any]:
        """The types of the parameters that are the model's to fill in."""
        partials = (one for one in layers_of(function) if isinstance(one, functools.partial))
        bound = {name for partial in partials for name in partial.keywords}
        namespace, hints = Namespace(function), {}
        for parameter in (one for one in parameters if one.name not in bound):
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ValueError(f"{parameter} is {parameter.kind.description}")
            written = Any if parameter.annotation is parameter.empty else parameter.annotation
            if namespace.is_context(written) or (
                parameter.name == "ctx" and not namespace.says_anything(written)
            ):
                self.context_parameter = parameter.name
                continue
            hint = namespace.evaluate(written)
            if any(get_origin(part) is Context for part in parts_of(hint)):  # in a `type` statement
                self.context_parameter = parameter.name
            else:
                hints[parameter.name] = hint
        return hints


def _field(parameter: inspect.Parameter, hint: Any) -> Any:
    name, default = parameter.name, parameter.default
    named = Field(alias=name, validation_alias=name)
    if isinstance(default, FieldInfo):
        return Annotated[hint, default, named]
    hint = Annotated[hint, named]
    return hint if default is parameter.empty else (hint, default)


def _complete(model: type[BaseModel], hints: list[Any]) -> None:
    """Finds the names that the parameters' own classes have only for the type checker."""
    found: dict[str, Any] = {}
    while not model.__pydantic_complete__:
        try:
            model.model_rebuild(_types_namespace=found)
        except PydanticUndefinedAnnotation as error:
            if not error.name or error.name in found:
                raise
            parts = (part for hint in [*hints, *found.values()] for part in parts_of(hint))
            for owner in filter(callable, parts):
                with contextlib.suppress(NameError):
                    found[error.name] = Namespace(owner).find(error.name)
                    break
            else:
                raise


def _nodes_of(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        schema = [*schema.values()]
    for inner in schema if isinstance(schema, list | tuple) else ():
        yield from _nodes_of(inner)


def _takes_unknown_fields(node: dict[str, Any]) -> bool:
    """Whether a class in a core schema has asked to allow or to ignore them."""
    return (
        node.get("extra_fields_behavior") in ("allow", "ignore")
        or node.get("extra_behavior") == "allow"  # a TypedDict's says "ignore" unasked
    )


def _yields(function: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def context_parameter_of(function: Callable[..., Any], kind: type = Context) -> str | None:
    """The name of its parameter that is annotated so."""
    try:
        parameters = signature_of(function).parameters.values()
    except (ValueError, TypeError):  # some built-ins have none
        return None
    namespace = Namespace(function, may_import=False)
    return next((p.name for p in parameters if namespace.is_context(p.annotation, (kind,))), None)


def is_flow(function: Callable[..., Any]) -> bool:
    if context_parameter_of(function, Flow) is None:
        return False
    if not any(
        inspect.iscoroutinefunction(f) or inspect.iscoroutinefunction(type(f).__call__)
        for f in layers_of(function)
    ):
        raise ConfigError(f"{name_of(function)} takes a Flow, so it must be an `async def`.")
    return True


def check_parameters(
    function: Callable[..., Any],
    role: str,
    *names: str,
    may_yield: bool = False,
    may_flow: bool = False,
) -> None:
    """Raises `ConfigError` unless the function can be called with those, in that order."""
    remedy = f"Give it the parameters ({', '.join(names)})."
    if not callable(function):
        raise ConfigError(f"Give a function for {role}, not {function!r}.")
    if not may_yield and _yields(function):
        raise ConfigError(f"The function for {role} yields, so it would never run. Use return.")
    if not may_flow and context_parameter_of(function, Flow):
        raise ConfigError(f"The function for {role} cannot be a flow. Give it a Context.")
    try:
        # Not the wrapped function's: a decorator may fill in some of its parameters.
        signature = signature_of(function, follow_wrapped=False)
    except ValueError:  # some built-ins have none
        return
    fault = f"The function for {role} takes ({', '.join(signature.parameters)})"
    try:
        given = signature.bind(*names).arguments
    except TypeError:
        raise ConfigError(f"{fault}, but is called with ({', '.join(names)}). {remedy}") from None
    namespace = Namespace(function, may_import=False)
    for name, meaning in given.items():
        hint = signature.parameters[name].annotation
        wants_context = namespace.is_context(hint)
        if (wants_context or (name == "ctx" and "ctx" in names)) and meaning in {*names} - {"ctx"}:
            raise ConfigError(f"{fault}, but {name} is given the {meaning}. {remedy}")
        if meaning in ("argument", "data") and hint in (int, float, "int", "float"):
            raise ConfigError(f"{fault}, but {name} is given text. Take a str, and convert it.")
