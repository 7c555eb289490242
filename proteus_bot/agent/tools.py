"""A tool: a plain function, with the options that say how it may be run."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload

from proteus_bot.agent.annotations import layers_of
from proteus_bot.agent.arguments import Arguments, convert
from proteus_bot.agent.calling import TIME_LIMIT, run
from proteus_bot.agent.context import Context
from proteus_bot.agent.edits import editables
from proteus_bot.agent.policy import Approvers, Condition
from proteus_bot.agent.shapes import Shapes
from proteus_bot.agent.signature import Signature, check_parameters, is_flow
from proteus_bot.errors import ConfigError
from proteus_bot.languages import Localized, localized
from proteus_bot.llm import ToolSpec

F = TypeVar("F", bound=Callable[..., Any])

MAX_RESULT_CHARS = 16_000
_MARK = "__tool_options__"


class ToolError(Exception):
    """Raise it in a tool to tell the model, in your own words, why the call failed."""


class OutcomeUnknown(Exception):
    """Raise it in a tool that cannot tell whether it took effect. It counts as cut off."""


class Denied(ToolError):
    """Raised in a flow, when a rule or a person has refused a step that is a tool."""

    reason = ""
    """In the words of whoever has refused it, if they gave any."""
    has_expired = False
    """Nobody has decided in time."""


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    title: Localized
    """Its name for people: on a card, and in the status line."""
    status: Localized
    """The status line while it runs."""
    confirm: bool | Condition
    """Ask before every call, or before those for which the function is true."""
    approvers: Approvers
    """Who is asked. On its own it implies `confirm=True`."""
    summary: Callable[[Mapping[str, Any]], str | Awaitable[str]]
    """A line for the card, from the validated arguments. They are shown as well."""
    editable: Iterable[str]
    """The parameters that approvers other than the asker may change on the card."""
    effects: Iterable[str]
    idempotent: bool
    """Running the same call twice is harmless, so it is run again after a crash."""
    timeout: float | None
    max_result_chars: int


class Tool:
    """Something that a model can call: its schema, its function, and how it may be run."""

    def __init__(
        self,
        spec: ToolSpec,
        invoke: Callable[[Context, Arguments], Awaitable[Any]],
        validate: Callable[[Arguments], Arguments],
        options: ToolOptions,
    ) -> None:
        """For a tool that brings its own schema. For a function, use `Tool.of`."""
        self.name = options.get("name", spec.name)
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise ConfigError(
                f"Hosts refuse the tool name {self.name!r}. "
                "Pass name= with up to 64 of a-z, A-Z, 0-9, _ and -."
            )
        if unknown := options.keys() - ToolOptions.__annotations__:
            known = ", ".join(ToolOptions.__annotations__)
            raise ConfigError(f"Tool {self.name!r} has no option {min(unknown)!r}. Use: {known}.")
        self.spec = ToolSpec(
            self.name, options.get("description", spec.description), spec.parameters
        )
        self._shapes, self._is_lax = Shapes(spec.parameters), False
        self.invoke = invoke
        self.validate = validate
        self.title = localized(options.get("title", ""), f"title= of the tool {self.name!r}")
        self.status = localized(options.get("status", ""), f"status= of the tool {self.name!r}")
        self.takes_files = self.is_flow = False
        self.function: Callable[..., Any] | None = None
        self.confirm = options.get("confirm", "approvers" in options)
        self.approvers = options.get("approvers", Approvers())
        self.summary = options.get("summary")
        if callable(self.confirm):
            check_parameters(self.confirm, f"confirm= of the tool {self.name!r}", "action")
        if self.summary:
            check_parameters(self.summary, f"summary= of the tool {self.name!r}", "arguments")
        self.editable = editables(self.spec, self._shapes, options.get("editable", ()))
        self.effects = effect_set(options.get("effects", ()))
        self.idempotent = options.get("idempotent", False)
        self.timeout = options.get("timeout", TIME_LIMIT)
        self.max_result_chars = options.get("max_result_chars", MAX_RESULT_CHARS)

    @classmethod
    def of(cls, function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Self:
        """`options` are added to any that `@tool` gave the function."""
        layers = list(layers_of(function))
        for layer in layers:
            marked: ToolOptions = getattr(layer, _MARK, ToolOptions())
            options = {**marked, **options}
        names = (layer.__name__ for layer in layers if hasattr(layer, "__name__"))
        name = options.get("name") or next(names, type(layers[-1]).__name__)
        signature = Signature(function, name)

        async def invoke(context: Context, arguments: Arguments) -> Any:
            if signature.context_parameter:
                arguments = arguments | {signature.context_parameter: context}
            return await run(function, **arguments)

        spec = ToolSpec(name, signature.description, signature.schema)
        tool = cls(spec, invoke, signature.validate, options)
        tool._is_lax, tool.takes_files = True, signature.takes_files
        tool.function, tool.is_flow = function, is_flow(function)
        return tool

    def with_deps(self, deps: object) -> Self:
        """A twin whose function finds these in `ctx.deps`, and not the bot's."""
        twin, invoke = copy.copy(self), self.invoke
        twin.invoke = lambda context, arguments: invoke(replace(context, deps=deps), arguments)
        return twin

    def convert(self, arguments: Arguments) -> Arguments:
        """What the model meant, in the schema's types. Raises `ValueError` where that is unsure."""
        return convert(arguments, self._shapes, is_lax=self._is_lax)

    def with_defaults(self, arguments: Arguments) -> Arguments:
        """A card should show what will be used, also where the model left an argument out."""
        defaults = {k: v for k, v in defaults_of(self.spec).items() if k not in arguments}
        try:
            self.validate(copy.deepcopy(filled := self.convert(arguments | defaults)))
        except ValueError:  # a default need not satisfy its own type
            return arguments
        return filled


class Toolset(ABC):
    """Tools that are known only once something is connected. It can be entered many times over."""

    tools: Sequence[Tool] | None = None
    """None while it is closed."""

    @abstractmethod
    async def __aenter__(self) -> Self: ...

    @abstractmethod
    async def __aexit__(self, *_: object) -> None: ...


ToolLike = Tool | Toolset | Callable[..., Any]


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """`@tool(confirm=True)`: the function stays as it is, and has these options in any agent."""

    def mark(function: F) -> F:
        setattr(function, _MARK, getattr(function, _MARK, {}) | options)
        return function

    return mark if function is None else mark(function)


def is_marked(function: Callable[..., Any]) -> bool:
    """By `@tool`."""
    return any(hasattr(layer, _MARK) for layer in layers_of(function))


def as_tool(tool: ToolLike) -> Tool | Toolset:
    return tool if isinstance(tool, Tool | Toolset) else Tool.of(tool)


def defaults_of(spec: ToolSpec) -> Arguments:
    return {
        name: schema["default"]
        for name, schema in spec.parameters.get("properties", {}).items()
        if isinstance(schema, dict) and schema.get("default") is not None
    }


def effect_set(effects: Iterable[str]) -> frozenset[str]:
    """`("moves_money")`, with the comma forgotten, must not become a set of letters."""
    return frozenset([effects] if isinstance(effects, str) else effects)
