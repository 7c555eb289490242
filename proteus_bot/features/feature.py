"""`Feature`: the one door through which tools, handlers, hooks and jobs come into a bot."""

import inspect
import re
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from typing import Any, Literal, TypeVar, Unpack, overload

from proteus_bot.agent import Context, Flow, Tool
from proteus_bot.agent.calling import name_of
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.signature import check_parameters, is_flow
from proteus_bot.agent.tools import ToolOptions
from proteus_bot.chat import Chat, User, as_chat
from proteus_bot.errors import ConfigError, misspelling_of
from proteus_bot.features.declarations import (
    Declaration,
    Declared,
    Function,
    Hook,
    Job,
    Lifespan,
    Names,
    Reaction,
)
from proteus_bot.languages import Localized, localized
from proteus_bot.runs.hooks import Handler, TurnReport
from proteus_bot.runs.profiles import Profile
from proteus_bot.telegram.types import UPDATE_TYPES

Filter = Callable[[dict[str, Any]], object]
_Text = str | Awaitable[str | None] | None

# Each decorator gives back the very type that it was given, and checks the parameters.
AnyFunction = TypeVar("AnyFunction", bound=Function)
RuleFunction = TypeVar("RuleFunction", bound=Rule)
TextFunction = TypeVar("TextFunction", bound=Callable[[Context[Any], str], _Text])
HandlerFunction = TypeVar("HandlerFunction", bound=Callable[[Flow[Any], str], _Text])
UpdateFunction = TypeVar("UpdateFunction", bound=Callable[[Context[Any], dict[str, Any]], _Text])
ReportFunction = TypeVar("ReportFunction", bound=Callable[[Context[Any], TurnReport], object])
ErrorFunction = TypeVar("ErrorFunction", bound=Callable[[Context[Any], Exception], object])
ForgetFunction = TypeVar("ForgetFunction", bound=Callable[[Context[Any]], object])
ProfileFunction = TypeVar(
    "ProfileFunction", bound=Callable[[User], Profile | Awaitable[Profile | None] | None]
)
JobFunction = TypeVar("JobFunction", bound=Callable[[Context[Any]], _Text])
EventFunction = TypeVar("EventFunction", bound=Callable[[Any], object])
LifespanFunction = TypeVar("LifespanFunction", bound=Callable[[], AsyncIterator[Any]])


class Feature:
    """A part of a bot: tools, handlers, hooks and jobs that belong together.

    It only holds what is declared on it, so any number of bots can `include` it. `name` is for
    error messages, and is by default that of the module which makes it.
    """

    _can_be_included = True

    def __init__(self, name: str = "") -> None:
        if not name:
            is_plain = type(self) is Feature
            name = sys._getframe(1).f_globals["__name__"] if is_plain else type(self).__name__
        self.name = name
        self._entries: list[Declaration | Feature] = []
        self._names = Names()

    def __str__(self) -> str:
        return f"the feature {self.name!r}"

    def include(self, *features: "Feature") -> None:
        """Takes in all that they declare, in order. One that is here already is passed over."""
        names = self._names.copy()  # so that a refusal changes nothing
        for feature in features:
            if not isinstance(feature, Feature) or not feature._can_be_included:
                raise ConfigError(f"include takes a Feature, not a {type(feature).__name__}.")
            for entry in walk(feature):
                if isinstance(entry, Declaration):
                    names.claim(entry)
        self._names = names
        for feature in features:
            self._add(feature)

    @overload
    def tool(self, function: AnyFunction, /, **options: Unpack[ToolOptions]) -> AnyFunction: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[AnyFunction], AnyFunction]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Offers a function to the model: `@bot.tool`, or `@bot.tool(confirm=True)`."""

        def register(function: AnyFunction) -> AnyFunction:
            self._declare(Tool.of(function, **options), function)
            return function

        if isinstance(function, str):
            raise ConfigError(f"To name a tool, write @bot.tool(name={function!r}).")
        return register if function is None else register(function)

    def rule(self, rule: RuleFunction) -> RuleFunction:
        """Adds a policy rule, which sees every call from every channel."""
        check_parameters(rule, "a policy rule", "action")
        self._declare(Hook("rule", rule))
        return rule

    def command(
        self, name: str, description: Localized = "", *, idempotent: bool = False
    ) -> Callable[[HandlerFunction], HandlerFunction]:
        """Handles `/name` with `(ctx, argument)`. The docstring describes it in Telegram's menu."""
        name = _named(name, "command").removeprefix("/")
        if not re.fullmatch(r"[a-z0-9_]{1,32}", name):
            raise ConfigError(
                f"Telegram refuses the command {name!r}. Use up to 32 of a-z, 0-9 and _."
            )
        description = localized(description, f"The description of /{name}")
        return self._handler("command", name, "argument", idempotent, description)

    def button(
        self, name: str, *, idempotent: bool = False
    ) -> Callable[[HandlerFunction], HandlerFunction]:
        """Handles presses of `Button(label, name, data)` with `(ctx, data)`."""
        if not re.fullmatch(r"[\w-]+", _named(name, "button")):
            raise ConfigError(
                f"A button's name has only letters, digits, _ and -, unlike {name!r}."
            )
        return self._handler("button", name, "data", idempotent)

    def on(
        self, update_type: str, *, when: Filter | None = None, idempotent: bool = False
    ) -> Callable[[UpdateFunction], UpdateFunction]:
        """Handles with `(ctx, payload)` the updates of a type that the bot leaves alone.

        With `when`, it gets those for which that is true of the payload, and the model does not.
        """
        if when is not None:
            check_parameters(when, f"when= of the update {update_type!r}", "payload")
        # Telegram ignores a type that it does not know, and it keeps adding new ones.
        if meant := misspelling_of(_named(update_type, "on"), UPDATE_TYPES, 0.9):
            raise ConfigError(f"Telegram has no update {update_type!r}. Write {meant!r}.")
        return self._handler("update", update_type, "payload", idempotent, when=when)

    def before_turn(self, hook: TextFunction) -> TextFunction:
        """Called with `(ctx, text)`. Text that it returns is the answer, and no model is asked."""
        return self._hook("before_turn", hook, "text")

    def after_turn(self, hook: ReportFunction) -> ReportFunction:
        """Called with `(ctx, report)` once the reply is stored."""
        return self._hook("after_turn", hook, "report")

    def on_error(self, hook: ErrorFunction) -> ErrorFunction:
        """Called with `(ctx, error)` when the model, a turn or a handler fails."""
        return self._hook("on_error", hook, "error")

    def on_forget(self, hook: ForgetFunction) -> ForgetFunction:
        """Called with `(ctx)` just before a chat is erased, at least once, to erase your data."""
        check_parameters(hook, "on_forget", "ctx")
        self._declare(Hook("on_forget", hook))
        return hook

    def profile(self, function: ProfileFunction) -> ProfileFunction:
        """Called with `(user)` once a turn, for their model, prices, caps and language."""
        check_parameters(function, "the profile", "user")
        self._declare(Hook("profile", function), function)
        return function

    def lifespan(self, generator: LifespanFunction) -> LifespanFunction:
        """Runs up to its `yield` at the start, and on at the stop. What it yields is `ctx.deps`."""
        yields: bool = inspect.isasyncgenfunction(generator)
        if not yields:
            raise ConfigError(
                "@bot.lifespan needs an `async def` with one `yield`, and no @asynccontextmanager."
            )
        check_parameters(generator, "a lifespan", may_yield=True)
        self._declare(Lifespan(asynccontextmanager(generator)), generator)
        return generator

    def every(
        self,
        cron: str,
        *,
        name: str = "",
        zone: str = "UTC",
        chat: Chat | int | None = None,
        idempotent: bool = False,
        timeout: float | None = 600,
    ) -> Callable[[JobFunction], JobFunction]:
        """Calls `(ctx)` at those times, on one replica. Text that it returns goes to `chat`."""
        from proteus_bot.features.cron import next_time  # a bot with no job need not load it

        if not isinstance(cron, str):
            raise ConfigError('Say when it runs, as in @bot.every("0 9 * * 1-5").')
        try:
            next_time(cron, zone, time.time())
        except ValueError as error:
            raise ConfigError(str(error)) from None
        place = as_chat(chat) if chat else None

        def register(function: JobFunction) -> JobFunction:
            check_parameters(function, "a job", "ctx")
            job = Job(name or name_of(function), function, cron, zone, place, idempotent, timeout)
            self._declare(job, function)
            return function

        return register

    def subscriber(self, pattern: str) -> Callable[[EventFunction], EventFunction]:
        """Calls `(event)` for each event whose type fits, as `ci.*`: in order, at least once."""
        return self._reaction("subscriber", pattern)

    def reducer(self, pattern: str) -> Callable[[EventFunction], EventFunction]:
        """Turns `(event)` into an `Update` of the world model, several, or None."""
        return self._reaction("reducer", pattern)

    def attention(self, pattern: str) -> Callable[[EventFunction], EventFunction]:
        """Answers `(event)` with `Ignore()`, `Record()`, `Raise(...)`, or None to pass."""
        return self._reaction("attention rule", pattern)

    def _handler(
        self,
        kind: str,
        name: str,
        parameter: str,
        idempotent: bool,
        description: Localized = "",
        when: Filter | None = None,
    ) -> Callable[[AnyFunction], AnyFunction]:
        def register(function: AnyFunction) -> AnyFunction:
            check_parameters(
                function, f"the {kind} {name!r}", "ctx", parameter, may_flow=kind != "update"
            )
            about = description or (function.__doc__ or "").strip().partition("\n")[0]
            handler = Handler(
                f"{kind}:{name}",
                function,
                about or name,
                idempotent,
                is_flow=is_flow(function),
                when=when,
            )
            self._declare(handler, function)
            return function

        return register

    def _hook(
        self, point: Literal["before_turn", "after_turn", "on_error"], hook: AnyFunction, what: str
    ) -> AnyFunction:
        check_parameters(hook, point, "ctx", what)
        self._declare(Hook(point, hook))
        return hook

    def _reaction(
        self, role: Literal["subscriber", "reducer", "attention rule"], pattern: str
    ) -> Callable[[AnyFunction], AnyFunction]:
        if not isinstance(pattern, str):
            raise ConfigError(f'Say which events it is for, as in @bot.{role.split()[0]}("ci.*").')

        def register(function: AnyFunction) -> AnyFunction:
            check_parameters(function, f"the {role}", "event", may_yield=role == "reducer")
            self._declare(Reaction(role, name_of(function), pattern, function), function)
            return function

        return register

    def _declare(self, what: Declared, function: Function | None = None) -> None:
        declaration = Declaration(what, self, function)
        self._names.claim(declaration)
        self._add(declaration)

    def _add(self, entry: "Declaration | Feature") -> None:
        self._entries.append(entry)


def walk(
    entry: Declaration | Feature, seen: set[Feature] | None = None
) -> Iterator[Declaration | Feature]:
    """A feature, and all that it declares and includes, in order. Those `seen` are left out."""
    seen = set() if seen is None else seen
    if isinstance(entry, Declaration):
        yield entry
    elif entry not in seen:
        seen.add(entry)
        yield entry
        for inner in entry._entries:
            yield from walk(inner, seen)


def _named(name: object, decorator: str) -> str:
    if not isinstance(name, str):
        raise ConfigError(f'@bot.{decorator} needs a name. Write @bot.{decorator}("NAME").')
    return name
