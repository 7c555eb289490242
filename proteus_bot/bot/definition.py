"""What a bot's author declares: its agent, tools, rules, handlers and hooks."""

import difflib
import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar, Unpack, overload

from proteus_bot.agent import Agent, Tool
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.runnable import Instructions, Runnable
from proteus_bot.agent.tools import ToolLike, ToolOptions, as_tool
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Provider, Transcriber
from proteus_bot.runtime.hooks import Callback, Hooks
from proteus_bot.telegram.types import UPDATE_TYPES
from proteus_bot.texts import Texts, check_texts

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound=Rule)
Lifespan = TypeVar("Lifespan", bound=Callable[[], AsyncIterator[Any]])


class Definition:
    def __init__(
        self,
        instructions: Instructions,
        agent: Runnable | None,
        tools: Iterable[ToolLike],
        provider: Provider | None,
        transcriber: Transcriber | None,
        deps: Any,
        texts: Texts,
    ) -> None:
        if agent and instructions:
            raise ConfigError("Pass the instructions to the agent, and not to the Bot as well.")
        if provider is not None and not hasattr(provider, "stream"):
            raise ConfigError(
                "provider= takes an object from proteus_bot.providers. "
                "To choose a host by name, leave it out and set LLM_PROVIDER."
            )
        check_texts(texts)
        self.agent = agent or Agent(instructions=instructions)
        self.provider = provider
        self.provider_override: Provider | None = None
        """Stands in for every model, specialists' own included. The test kit sets it."""
        self.transcriber = transcriber
        self.deps = deps
        self.texts = texts
        self.hooks = Hooks()
        self.has_reminders = False
        self.lifespans: list[Callable[[], AbstractAsyncContextManager[Any]]] = []
        for tool in tools:
            self.agent.add_tool(as_tool(tool))

    @overload
    def tool(self, function: F, /, **options: Unpack[ToolOptions]) -> F: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Offers a function to the model: `@bot.tool`, or `@bot.tool(confirm=True)`."""

        def register(function: F) -> F:
            self.agent.add_tool(Tool.of(function, **options))
            return function

        return register if function is None else register(function)

    def rule(self, rule: R) -> R:
        """Adds a policy rule, which sees every call from every channel."""
        self.hooks.rules.append(rule)
        return rule

    def command(
        self, name: str, description: str = "", *, idempotent: bool = False
    ) -> Callable[[F], F]:
        """Handles `/name` with `(ctx, argument)`. The docstring describes it in Telegram's menu."""
        name = _named(name, "command").removeprefix("/")
        if not re.fullmatch(r"[a-z0-9_]{1,32}", name):
            raise ConfigError(
                f"Telegram refuses the command {name!r}. Use up to 32 of a-z, 0-9 and _."
            )
        return self._callback(f"command:{name}", description, idempotent)

    def button(self, name: str, *, idempotent: bool = False) -> Callable[[F], F]:
        """Handles presses of `Button(label, name, data)` with `(ctx, data)`."""
        if not re.fullmatch(r"[\w-]+", _named(name, "button")):
            raise ConfigError(
                f"A button's name has only letters, digits, _ and -, unlike {name!r}."
            )
        return self._callback(f"button:{name}", "", idempotent)

    def on(self, update_type: str, *, idempotent: bool = False) -> Callable[[F], F]:
        """Handles with `(ctx, payload)` the updates of a type that the bot leaves alone."""
        # Telegram ignores a type that it does not know, and it keeps adding new ones.
        close = difflib.get_close_matches(_named(update_type, "on"), UPDATE_TYPES, 1, 0.9)
        if close and close[0] != update_type:
            raise ConfigError(f"Telegram has no update {update_type!r}. Write {close[0]!r}.")
        return self._callback(f"update:{update_type}", "", idempotent)

    def before_turn(self, hook: F) -> F:
        """Called with `(ctx, text)`. Text that it returns is the answer, and no model is asked."""
        self.hooks.before_turn.append(hook)
        return hook

    def after_turn(self, hook: F) -> F:
        """Called with `(ctx, report)` once the reply is stored."""
        self.hooks.after_turn.append(hook)
        return hook

    def on_error(self, hook: F) -> F:
        """Called with `(ctx, error)` when the model, a turn or a handler fails."""
        self.hooks.on_error.append(hook)
        return hook

    def lifespan(self, generator: Lifespan) -> Lifespan:
        """Runs up to its `yield` at the start, and on at the stop. What it yields is `ctx.deps`."""
        yields: bool = inspect.isasyncgenfunction(generator)
        if not yields:
            raise ConfigError("@bot.lifespan needs an `async def` with one `yield` in it.")
        self.lifespans.append(asynccontextmanager(generator))
        return generator

    def _callback(self, key: str, description: str, idempotent: bool) -> Callable[[F], F]:
        def register(function: F) -> F:
            if key in self.hooks.callbacks:
                raise ConfigError(f"Two functions handle the {key.replace(':', ' ')}. Remove one.")
            about = description or (function.__doc__ or "").strip().partition("\n")[0]
            self.hooks.callbacks[key] = Callback(
                function, about or key.partition(":")[2], idempotent
            )
            return function

        return register


def _named(name: object, decorator: str) -> str:
    if not isinstance(name, str):
        raise ConfigError(f'@bot.{decorator} needs a name. Write @bot.{decorator}("NAME").')
    return name
