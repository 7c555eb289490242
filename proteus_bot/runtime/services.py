"""The parts that sessions share, put together once by the `Bot`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from proteus_bot.agent import Button, Chat, Context, User
from proteus_bot.agent.context import File
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.approvals import Approvals
from proteus_bot.runtime.budgets import Budgets
from proteus_bot.runtime.channel import Channels, Reply
from proteus_bot.runtime.chats import NOWHERE
from proteus_bot.runtime.files import Files
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.hooks import Hooks
from proteus_bot.runtime.inbox import Origin
from proteus_bot.runtime.memory import Memory
from proteus_bot.runtime.models import Models
from proteus_bot.runtime.observer import Observer
from proteus_bot.runtime.outbox import Outbox
from proteus_bot.runtime.stops import Stops
from proteus_bot.store import SessionStore
from proteus_bot.texts import Texts


@dataclass(frozen=True)
class Limits:
    context_tokens: int
    mailbox_items: int
    audit_seconds: float
    idle_seconds: float | None
    reminders: int | None = None
    """For each user. None turns them off."""


@dataclass(frozen=True)
class Runtime:
    store: SessionStore
    channels: Channels
    outbox: Outbox
    approvals: Approvals
    access: Access
    budgets: Budgets
    memory: Memory
    files: Files
    stops: Stops
    models: Models
    observer: Observer
    hooks: Hooks
    texts: Texts
    limits: Limits
    deps: Any = field(repr=False)

    def context(self, hold: Hold, user: User, chat: Chat | None, key: str = "") -> Context:
        if chat is None:
            return Context(user, NOWHERE, self.deps, key)
        return Context(user, chat, self.deps, key, _ChatServices(self, hold, user, chat))

    def say(self, hold: Hold, chat: Chat, reply: Reply) -> None:
        """Stages a message, to be sent once the hold commits."""
        hold.staged.posts += self.outbox.posts(chat, reply)

    def turn_away(self, hold: Hold, caller: Origin | None) -> None:
        """Answers a caller who decided a call of a run that is gone."""
        if caller:
            reply = Reply(self.texts.approval_closed, to=caller, failure="closed")
            self.say(hold, caller.chat, reply)


@dataclass(frozen=True, slots=True)
class _ChatServices:
    runtime: Runtime
    hold: Hold
    user: User
    chat: Chat
    reminded: Counter[tuple[str, str]] = field(default_factory=Counter)

    async def send(self, text: str, buttons: Sequence[Button], file: File | None) -> None:
        self.runtime.say(self.hold, self.chat, Reply(text, True, buttons=buttons, file=file))
        await self.hold.commit()

    async def remember(self, text: str) -> str:
        return await self.runtime.memory.remember(self.chat, self.user, text)

    async def remind(self, text: str, at: datetime, key: str) -> str:
        from proteus_bot.runtime.reminders import Reminders

        if at.utcoffset() is None:
            raise ValueError("Give the reminder's time a zone, as datetime.now(UTC) has.")
        # Numbered, and not told apart by time: a call that is repeated works out later times.
        self.reminded[key, text] += 1
        key = key and f"{key}:{self.reminded[key, text]}"
        reminders = Reminders(self.runtime)
        return (await reminders.add(self.user, self.chat, text, at.timestamp(), key)).id
