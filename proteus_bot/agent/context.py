"""What a tool or a handler knows of who is asking, and what it can do besides return."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, cast

from typing_extensions import TypeVar

from proteus_bot.agent.concurrency import wait_from_thread
from proteus_bot.errors import ConfigError

Deps = TypeVar("Deps", default=Any)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class User:
    """Telegram's ids are numbers. Other channels' are text, such as `http:SESSION`."""

    id: int | str
    name: str = ""
    username: str | None = None
    language: str | None = None
    is_owner: bool = False
    is_anonymous: bool = False
    """Writes as a group or a channel, so the person is unknown."""


@dataclass(frozen=True, slots=True)
class Chat:
    id: int | str
    topic: int | None = None
    channel: str = "telegram"
    is_group: bool = False

    @property
    def key(self) -> str:
        """Names the chat among all channels. Its topics share it."""
        return f"{self.channel}:{self.id}"


@dataclass(frozen=True, slots=True)
class Button:
    """A press goes to the `@bot.button(name)` handler, with `data`."""

    label: str
    name: str
    data: str = ""


@dataclass(frozen=True, slots=True)
class File:
    name: str
    data: bytes = field(repr=False)
    is_photo: bool = False


class Services(Protocol):
    """What the runtime does for a `Context`, always within the context's own chat."""

    async def send(self, text: str, buttons: Sequence[Button], file: File | None) -> None: ...

    async def remember(self, text: str) -> str: ...

    async def remind(self, text: str, at: datetime, key: str) -> str: ...


@dataclass(frozen=True, slots=True)
class Context(Generic[Deps]):
    """Annotate a tool's parameter with this to receive it. The model never sees it."""

    user: User = User("local")
    chat: Chat = Chat("local", channel="local")
    deps: Deps = field(default=cast(Any, None), repr=False)
    idempotency_key: str = ""
    """The same each time this very call is tried, and for no other call."""
    services: Services | None = field(default=None, repr=False)

    async def send(self, text: str, *, buttons: Sequence[Button] = ()) -> None:
        """Sends Markdown to this chat, through its durable outbox."""
        await self._services().send(text, buttons, None)

    async def send_photo(self, data: bytes, *, caption: str = "") -> None:
        await self._services().send(caption, (), File("photo.jpg", data, is_photo=True))

    async def send_document(self, name: str, data: bytes, *, caption: str = "") -> None:
        await self._services().send(caption, (), File(name, data))

    async def remember(self, text: str) -> str:
        """Keeps a note in this chat's long-term memory, and returns its id."""
        return await self._services().remember(text)

    async def remind(self, text: str, at: datetime) -> str:
        """Sets a reminder in this chat, and returns its id."""
        return await self._services().remind(text, at, self.idempotency_key)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """What `await` is to a sync tool: `ctx.wait(ctx.send("Working on it"))`."""
        return wait_from_thread(coroutine)

    def _services(self) -> Services:
        if self.services is None:
            raise ConfigError("This Context has no chat behind it. Run the agent inside a Bot.")
        return self.services
