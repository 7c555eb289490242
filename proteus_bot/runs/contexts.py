"""Makes the `Context` that the author's code is given."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from proteus_bot.agent import Context, ToolError
from proteus_bot.agent.context import ChatValues
from proteus_bot.chat import NOWHERE, TELEGRAM, Buttons, Chat, File, Keyboard, User
from proteus_bot.documents.originals import Originals
from proteus_bot.errors import ConfigError
from proteus_bot.messaging.channel import ChannelMissing, MethodCall, Rank, Reply
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Incoming, Invocation, session_of
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs.retried_sends import dedupe_key
from proteus_bot.runs.values import Values
from proteus_bot.sent import Attachment, UserMessage
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore

Causes = Callable[[], Sequence[Incoming | Invocation]]
"""Gives what the work is for. Most work never asks, and so does not pay for reading it."""


@dataclass(frozen=True)
class Contexts:
    """The maker of one running bot's contexts."""

    store: SessionStore
    outbox: Outbox
    originals: Originals
    services: Mapping[str, object]
    """What each built-in feature runs, by the feature's name."""
    deps: Any = field(repr=False)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def make(
        self,
        session: HeldSession,
        user: User,
        chat: Chat | None,
        key: str = "",
        causes: Causes = tuple,
    ) -> Context:
        return Context(user, chat or NOWHERE, self.deps, key, Link(self, session, user, causes))


@dataclass(frozen=True, eq=False)
class Link:
    """What a `Context` reaches the running bot through."""

    contexts: Contexts
    session: HeldSession
    user: User
    causes: Causes

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return self.contexts.loop

    @cached_property
    def messages(self) -> Sequence[UserMessage]:
        return tuple(filter(None, map(self.contexts.originals.message_of, self.causes())))

    async def files_named(self, chat: Chat, names: Sequence[str]) -> Mapping[str, Attachment]:
        return await self.contexts.originals.named(chat, names)

    def data(self, chat: Chat) -> ChatValues:
        return Values(ChatData(self.contexts.store, chat), self.session)

    async def send(
        self,
        chat: Chat,
        text: str,
        *,
        buttons: Buttons = (),
        keyboard: Keyboard | None = None,
        file: File | None = None,
    ) -> None:
        reply = Reply(text, is_markdown=True, buttons=buttons, keyboard=keyboard, file=file)
        await self._post(chat, reply)

    async def edit(self, chat: Chat, text: str, buttons: Buttons) -> None:
        presses = (c for c in self.causes() if isinstance(c, Invocation) and c.origin.chat == chat)
        pressed = next((press.pressed for press in presses), None)
        await self._post(chat, Reply(text, is_markdown=True, buttons=buttons, edits=pressed))

    async def call(self, chat: Chat, method: str, params: dict[str, Any]) -> None:
        if chat.channel != TELEGRAM:
            raise ToolError(f"Nothing was sent: {method} works only in a Telegram chat.")
        await self._post(chat, Reply("", call=MethodCall(method, params)))

    async def _post(self, chat: Chat, reply: Reply) -> None:
        rank: Rank = "live" if self.session.id == session_of(chat) else "notice"
        try:
            dedupe = dedupe_key(chat, reply)
            await self.contexts.outbox.send(
                self.session.write, chat, reply, rank, self.user, dedupe
            )
        except ChannelMissing:  # as for a job, which no replica leaves to another
            raise ConfigError(f"Cannot send to {chat.key}: {chat.channel} is not set up.") from None

    def service(self, feature: str) -> Any:
        if feature not in self.contexts.services:
            raise ConfigError(f"The bot has no {feature}. Make it with Bot({feature}=True).")
        return self.contexts.services[feature]
