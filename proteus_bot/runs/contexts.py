"""Makes the `Context` that the author's code is given."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from proteus_bot.agent import Context
from proteus_bot.chat import NOWHERE, Button, Chat, File, User
from proteus_bot.errors import ConfigError
from proteus_bot.messaging.channel import ChannelMissing, Reply
from proteus_bot.messaging.entries import session_of
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.sessions.held import HeldSession


@dataclass(frozen=True)
class Contexts:
    """The maker of one running bot's contexts."""

    outbox: Outbox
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
        *,
        is_retried: bool = False,
    ) -> Context:
        """With `is_retried`, what an earlier try with that key has sent is not sent again."""
        link = _Link(self, session, key if is_retried else None)
        return Context(user, chat or NOWHERE, self.deps, key, link)


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class _Link:
    contexts: Contexts
    session: HeldSession
    retried_key: str | None
    _times_sent: Counter[str] = field(default_factory=Counter)

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return self.contexts.loop

    async def send(
        self, chat: Chat, text: str, buttons: Sequence[Button], file: File | None
    ) -> None:
        reply = Reply(text, is_markdown=True, buttons=buttons, file=file)
        is_awaited = self.session.id == session_of(chat)
        try:
            posts = self.contexts.outbox.posts(chat, reply, rank="live" if is_awaited else "bulk")
        except ChannelMissing:  # as for a job, which no replica leaves to another
            raise ConfigError(f"Cannot send to {chat.key}: {chat.channel} is not set up.") from None
        if self.retried_key:
            what = repr((self.retried_key, chat.key, text, buttons, file and file.name))
            digest = hashlib.sha256(what.encode(errors="replace")).hexdigest()[:32]
            self._times_sent[digest] += 1
            name = f"sent:{digest}:{self._times_sent[digest]}"
            posts = [replace(post, dedupe=f"{name}:{n}") for n, post in enumerate(posts)]
        await self.session.write(*posts)

    def service(self, feature: str) -> Any:
        if feature not in self.contexts.services:
            raise ConfigError(f"The bot has no {feature}. Make it with Bot({feature}=True).")
        return self.contexts.services[feature]
