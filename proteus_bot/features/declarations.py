"""What a feature can declare, and the names that no two declarations may share."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from proteus_bot.agent.annotations import layers_of
from proteus_bot.agent.calling import name_of
from proteus_bot.agent.tools import Tool, Toolset
from proteus_bot.chat import Chat
from proteus_bot.errors import ConfigError
from proteus_bot.messaging.entries import ControlAction
from proteus_bot.runs.hooks import Handler
from proteus_bot.texts import Texts

Function = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Hook:
    """A function that is called at a certain point. Any number can share one."""

    point: Literal["rule", "before_turn", "after_turn", "on_error", "on_forget", "profile"]
    function: Function


@dataclass(frozen=True, slots=True)
class Lifespan:
    """Entered before the bot takes work, and left after it has stopped."""

    enter: Callable[[], AbstractAsyncContextManager[Any]]


@dataclass(frozen=True, slots=True)
class Job:
    """A function that is called on a timetable."""

    name: str
    function: Function
    cron: str
    zone: str
    chat: Chat | None
    idempotent: bool
    timeout: float | None


@dataclass(frozen=True, slots=True)
class Reaction:
    """A function for the events whose type fits a shell-style pattern."""

    role: Literal["subscriber", "reducer", "attention rule"]
    name: str
    """It names a mailbox and a budget, so it must outlast a restart."""
    pattern: str
    function: Function


@dataclass(frozen=True, slots=True)
class BuiltInCommand:
    """A command of the framework's. An author's command of the same name takes its place."""

    name: str
    function: Function
    about: Callable[[Texts], str] | None
    control: ControlAction | None

    def handler(self) -> Handler:
        return Handler(
            f"command:{self.name}",
            self.function,
            self.about or "",
            idempotent=True,
            is_built_in=True,
            control=self.control,
        )


Declared = Tool | Toolset | Handler | BuiltInCommand | Hook | Lifespan | Job | Reaction


@dataclass(frozen=True, slots=True)
class Declaration:
    """One thing that was declared, and by whom."""

    what: Declared
    owner: object
    """The feature or the bot."""
    function: Function | None = None

    def __str__(self) -> str:
        if self.function is None:
            return f"one of {self.owner}"
        *_, source = layers_of(self.function)
        code = getattr(source, "__code__", None)
        place = f" ({Path(code.co_filename).name}, line {code.co_firstlineno})" if code else ""
        return f"{name_of(source)}{place} of {self.owner}"


class Names:
    """The names that are taken, each with the declaration that took it."""

    def __init__(self) -> None:
        self._taken: dict[object, Declaration] = {}

    def copy(self) -> "Names":
        twin = Names()
        twin._taken = dict(self._taken)
        return twin

    def claim(self, declaration: Declaration) -> None:
        """Raises a `ConfigError` that names both, if another has the name."""
        key: tuple[object, ...]
        match what := declaration.what:
            case Tool():
                key, fault = ("tool", what.name), f"Two tools are named {what.name!r}"
            case Handler(when=None):
                key, fault = (what.name,), f"Two functions handle the {what.name.replace(':', ' ')}"
            case Job():
                key, fault = (what.name, what.cron, what.zone), f"Two jobs are named {what.name!r}"
            case Reaction():
                key, fault = (what.role, what.name), f"Two {what.role}s are named {what.name!r}"
            case Hook("profile"):
                key, fault = ("profile",), "Two functions give a user's profile"
            case _:
                return
        remedy = "Give one a name=." if isinstance(what, Tool | Job) else "Rename or remove one."
        first = self._taken.setdefault(key, declaration)
        has_many_patterns = isinstance(what, Reaction) and first.function == what.function
        if first.what is not what and not has_many_patterns:
            raise ConfigError(f"{fault}: {first}, and {declaration}. {remedy}")
