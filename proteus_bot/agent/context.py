"""What the author's code knows of who is asking, and what it can do besides return."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, cast

from typing_extensions import TypeVar

from proteus_bot.agent.calling import wait_from_thread
from proteus_bot.chat import NOWHERE, Button, Chat, File, User
from proteus_bot.errors import ConfigError

Deps = TypeVar("Deps", default=Any)
T = TypeVar("T")


class BotLink(Protocol):
    """A `Context`'s way back into the running bot."""

    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...

    async def send(
        self, chat: Chat, text: str, buttons: Sequence[Button], file: File | None
    ) -> None: ...

    def service(self, feature: str) -> Any:
        """What the built-in feature of that name runs. Raises `ConfigError` if it is off."""


@dataclass(frozen=True, slots=True)
class Context(Generic[Deps]):
    """Who is asking and where, with the means to act in that chat. It may outlive its turn.

    Annotate a tool's parameter with this to receive it. The model never sees it.
    """

    user: User = field(default=User("local"))
    chat: Chat = field(default=Chat("local", channel="local"))
    deps: Deps = field(default=cast(Any, None), repr=False)
    idempotency_key: str = ""
    """The same each time this very call is tried, and for no other call."""
    link: BotLink | None = field(default=None, repr=False)

    async def send(self, text: str, *, buttons: Sequence[Button] = ()) -> None:
        """Sends Markdown to this chat, through its durable outbox."""
        await self._link().send(self.chat, text, buttons, None)

    async def send_photo(self, data: bytes, *, caption: str = "") -> None:
        await self._link().send(self.chat, caption, (), File("photo.jpg", data, is_photo=True))

    async def send_document(self, name: str, data: bytes, *, caption: str = "") -> None:
        await self._link().send(self.chat, caption, (), File(name, data))

    async def remember(self, text: str) -> str:
        """Keeps a note in this chat's long-term memory, and returns its id."""
        return cast(str, await self._link().service("memory").remember(self.chat, self.user, text))

    async def remind(self, text: str, at: datetime) -> str:
        """Sets a reminder in this chat, and returns its id."""
        return cast(str, await self._link().service("reminders").remind(self, text, at))

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """What `await` is to sync code: `ctx.wait(ctx.send("Working on it"))`."""
        return wait_from_thread(coroutine, self.link.loop if self.link else None)

    def _link(self) -> BotLink:
        if self.link is None:
            raise ConfigError("This Context has no chat behind it. Run the agent inside a Bot.")
        if self.chat == NOWHERE:
            raise ConfigError("This Context has no chat behind it. Name one: bot.send(chat, text).")
        return self.link
