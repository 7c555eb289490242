"""`Flow`: what a durable tool, command or button gets in place of a `Context`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Protocol, TypeVar, cast, overload

from proteus_bot.agent.context import Context, Deps

T = TypeVar("T")


class Journaled(Protocol):
    """What a flow's link does besides a `BotLink`'s."""

    async def ask(self, text: str, kind: Any, choices: Any, seconds: float) -> Any: ...

    async def step(
        self,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        idempotent: bool,
        timeout: float | None,
    ) -> Any: ...

    async def sleep(self, length: float | datetime) -> None: ...

    async def progress(self, text: str) -> None: ...


class Flow(Context[Deps]):
    """Work that outlasts a turn, a restart and a deploy.

    Its function is run again from the top after each wait. What it has done through this object is
    not done again, but comes back from a journal. So all its other effects belong in a `step`.
    """

    __slots__ = ()

    @overload
    async def ask(self, text: str, *, timeout: timedelta | float = ...) -> str: ...
    @overload
    async def ask(self, text: str, kind: type[T], *, timeout: timedelta | float = ...) -> T: ...
    @overload
    async def ask(self, text: str, kind: Any, *, timeout: timedelta | float = ...) -> Any: ...
    @overload
    async def ask(
        self, text: str, *, choices: Mapping[str, T], timeout: timedelta | float = ...
    ) -> T: ...
    @overload
    async def ask(
        self, text: str, *, choices: Iterable[T], timeout: timedelta | float = ...
    ) -> T: ...
    async def ask(
        self,
        text: str,
        kind: Any = str,
        *,
        choices: Any = None,
        timeout: timedelta | float = timedelta(days=1),
    ) -> Any:
        """The answer of whoever began the flow. Raises `TimeoutError` if none comes in time."""
        return await self._journal.ask(text, kind, choices, _seconds(timeout))

    @overload
    async def step(
        self,
        function: Callable[..., Awaitable[T]],
        /,
        *args: Any,
        idempotent: bool = ...,
        timeout: float | None = ...,
        **kwargs: Any,
    ) -> T: ...
    @overload
    async def step(
        self,
        function: Callable[..., T],
        /,
        *args: Any,
        idempotent: bool = ...,
        timeout: float | None = ...,
        **kwargs: Any,
    ) -> T: ...
    async def step(
        self,
        function: Any,
        /,
        *args: Any,
        idempotent: bool = False,
        timeout: float | None = 60,
        **kwargs: Any,
    ) -> Any:
        """Calls it at most once, or raises `OutcomeUnknown`. A tool crosses the policy first."""
        return await self._journal.step(function, args, kwargs, idempotent, timeout)

    async def sleep(self, length: timedelta | float | datetime) -> None:
        """For that long, or until that time."""
        await self._journal.sleep(length if isinstance(length, datetime) else _seconds(length))

    async def progress(self, text: str) -> None:
        """Shows Markdown in one message, which each later call changes."""
        await self._journal.progress(text)

    async def remember(self, text: str) -> str:
        return await self.step(Context.remember, self, text, idempotent=True)

    async def remind(self, text: str, at: datetime | timedelta) -> str:
        return await self.step(lambda ctx: Context.remind(ctx, text, at), self, idempotent=True)

    @property
    def _journal(self) -> Journaled:
        return cast(Journaled, self.link)


def _seconds(length: timedelta | float) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else float(length)
