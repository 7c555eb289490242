"""What the author's code knows of who is asking, and what it can do besides return."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Generic, Protocol, cast, overload

from typing_extensions import TypeVar

from proteus_bot.agent.calling import wait_from_thread
from proteus_bot.chat import NOWHERE, TELEGRAM, Buttons, Chat, File, Keyboard, User, as_chat
from proteus_bot.errors import ConfigError
from proteus_bot.sent import Attachment, UserMessage

Deps = TypeVar("Deps", default=Any)
T = TypeVar("T")


class ChatValues(Protocol):
    """`ctx.data`: the author's own small values for one chat, kept as JSON."""

    @overload
    async def get(self, key: str, kind: type[T], /) -> T | None: ...
    @overload
    async def get(self, key: str, kind: Any = Any, /) -> Any: ...
    async def get(self, key: str, kind: Any = Any, /) -> Any:
        """The value as that type, or None if there is none."""

    async def set(self, key: str, value: object) -> None: ...

    async def delete(self, key: str) -> None: ...


class BotLink(Protocol):
    """A `Context`'s way back into the running bot."""

    @property
    def loop(self) -> asyncio.AbstractEventLoop: ...

    @property
    def messages(self) -> Sequence[UserMessage]: ...

    async def files_named(self, chat: Chat, names: Sequence[str]) -> Mapping[str, Attachment]: ...

    def data(self, chat: Chat) -> ChatValues: ...

    async def send(
        self,
        chat: Chat,
        text: str,
        *,
        buttons: Buttons = (),
        keyboard: Keyboard | None = None,
        file: File | None = None,
    ) -> None: ...

    async def edit(self, chat: Chat, text: str, buttons: Buttons) -> None: ...

    async def call(self, chat: Chat, method: str, params: dict[str, Any]) -> None: ...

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

    @property
    def messages(self) -> Sequence[UserMessage]:
        """What the person sent for this turn or this handler. Empty for a press or a job."""
        return self.link.messages if self.link else ()

    @property
    def files(self) -> Sequence[Attachment]:
        """Those of all of `messages`."""
        return [file for message in self.messages for file in message.files]

    @property
    def data(self) -> ChatValues:
        return self._link().data(self.chat)

    async def send(
        self, text: str, *, buttons: Buttons = (), keyboard: Keyboard | None = None
    ) -> None:
        """Sends Markdown to this chat, through its durable outbox."""
        await self._link().send(self.chat, text, buttons=buttons, keyboard=keyboard)

    async def send_photo(self, data: bytes, *, caption: str = "", buttons: Buttons = ()) -> None:
        file = File("photo.jpg", data, is_photo=True)
        await self._link().send(self.chat, caption, buttons=buttons, file=file)

    async def send_document(
        self, name: str, data: bytes, *, caption: str = "", buttons: Buttons = ()
    ) -> None:
        await self._link().send(self.chat, caption, buttons=buttons, file=File(name, data))

    async def edit(self, text: str, *, buttons: Buttons = ()) -> None:
        """Replaces the message whose button was pressed. Where there is none, it sends one."""
        await self._link().edit(self.chat, text, buttons)

    async def call(self, method: str, /, **params: Any) -> None:
        """Queues any method of the Bot API in this chat's outbox, or in that of `chat_id`."""
        chat_id, chat = params.get("chat_id"), self.chat
        if chat_id is None or (str(chat_id) == str(chat.id) and chat.channel == TELEGRAM):
            await self._link().call(chat, method, params)
        else:
            other = as_chat(int(chat_id)) if str(chat_id).lstrip("-").isdigit() else Chat(chat_id)
            await replace(self, chat=other)._link().call(other, method, params)

    async def remember(self, text: str) -> str:
        """Keeps a note in this chat's long-term memory, and returns its id."""
        return cast(str, await self._link().service("memory").remember(self.chat, self.user, text))

    async def remind(self, text: str, at: datetime | timedelta) -> str:
        """Sets a reminder in this chat, for that time or that long from now. Returns its id."""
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
