"""The parts of a running bot that flows use."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Self

from proteus_bot.chat import User
from proteus_bot.features.builtin import Core
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Executor
from proteus_bot.runs.hooks import Handler, Hooks
from proteus_bot.sessions.records import DAY
from proteus_bot.store import SessionStore


@dataclass(frozen=True)
class FlowParts:
    store: SessionStore
    channels: Channels
    outbox: Outbox
    access: Access
    executor: Executor
    contexts: Contexts
    handlers: Mapping[str, Handler]
    hooks: Hooks
    languages: Languages
    take_overs: TakeOvers
    zone_of: Callable[[User], Awaitable[str | None]]
    username: str
    lifetime: float

    @classmethod
    def of(cls, core: Core) -> Self:
        return cls(
            core.store,
            core.channels,
            core.outbox,
            core.access,
            core.executor,
            core.contexts,
            core.definition.handlers,
            core.definition.hooks,
            core.languages,
            core.announcer.take_overs,
            core.zone_of,
            core.username,
            core.settings.flow_days * DAY,
        )
