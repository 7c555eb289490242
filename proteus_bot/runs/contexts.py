"""Makes the `Context` that the author's code is given."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from proteus_bot.agent import Context
from proteus_bot.chat import NOWHERE, Button, Chat, File, User
from proteus_bot.errors import ConfigError
from proteus_bot.messaging.channel import ChannelMissing, Rank, Reply
from proteus_bot.messaging.entries import session_of
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs.retried_sends import dedupe_key
from proteus_bot.sessions.held import HeldSession


@dataclass(frozen=True)
class Contexts:
    """The maker of one running bot's contexts."""

    outbox: Outbox
    services: Mapping[str, object]
    """What each built-in feature runs, by the feature's name."""
    deps: Any = field(repr=False)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def make(self, session: HeldSession, user: User, chat: Chat | None, key: str = "") -> Context:
        return Context(user, chat or NOWHERE, self.deps, key, _Link(self, session, user))


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class _Link:
    contexts: Contexts
    session: HeldSession
    user: User

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return self.contexts.loop

    async def send(
        self, chat: Chat, text: str, buttons: Sequence[Button], file: File | None
    ) -> None:
        reply = Reply(text, is_markdown=True, buttons=buttons, file=file)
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
