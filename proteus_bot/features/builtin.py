"""The framework's own features, which also keep data and run sessions.

One is declared like an author's. Besides, it has a `start` function, which picks from the `Core`
what its `Service` uses.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from proteus_bot.agent import Context
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.errors import ConfigError
from proteus_bot.features.declarations import BuiltInCommand
from proteus_bot.features.definition import Definition
from proteus_bot.features.feature import Feature, TextFunction
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatKeeper
from proteus_bot.messaging.entries import ControlAction
from proteus_bot.messaging.flows import Outline
from proteus_bot.messaging.inbox import Inbox
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs.budgets import Budgets
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Executor
from proteus_bot.sessions.lanes import Lane
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.texts import Texts


@dataclass(frozen=True)
class Core:
    """The parts of a running bot that a feature's `start` can pick from. Nothing keeps it."""

    definition: Definition
    settings: Settings
    languages: Languages
    store: SessionStore
    channels: Channels
    inbox: Inbox
    outbox: Outbox
    alerts: Alerts
    access: Access
    budgets: Budgets
    announcer: Announcer
    contexts: Contexts
    executor: Executor
    observer: Observer
    zone_of: Callable[[User], Awaitable[str | None]]
    flows_in: Callable[[Chat], Awaitable[list[Outline]]]
    username: str
    """The bot's own, in Telegram."""


class Service(ChatKeeper):
    """What a built-in feature runs in one life of one bot."""

    def lanes(self) -> Mapping[str, Lane]:
        return {}

    async def open(self) -> None:
        """The bot is about to begin work."""

    def close(self) -> None:
        """The bot has stopped."""

    async def zone_of(self, user: User) -> str | None:
        """The user's time zone, if this feature knows it."""
        return None

    async def flows_in(self, chat: Chat) -> list[Outline]:
        """Those that this feature has under way there. Raises `ValueError` if one is damaged."""
        return []


S = TypeVar("S", bound=Service)


class BuiltIn(Feature, Generic[S]):
    """A feature with a service. Its tools and commands find that through their `Context`."""

    def __init__(self, name: str, start: Callable[[Core], S]) -> None:
        super().__init__(name)
        self.start = start

    def service(self, ctx: Context) -> S:
        if ctx.link is None:
            raise ConfigError(f"The feature {self.name!r} works only inside a Bot.")
        service: S = ctx.link.service(self.name)
        return service


def own_command(
    feature: Feature,
    name: str,
    about: Callable[[Texts], str] | None = None,
    control: ControlAction | None = None,
) -> Callable[[TextFunction], TextFunction]:
    """Declares one that answers in plain text, is safe to repeat, and gives way to an author's."""

    def register(function: TextFunction) -> TextFunction:
        feature._declare(BuiltInCommand(name, function, about, control), function)
        return function

    return register
