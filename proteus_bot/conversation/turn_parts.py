"""The parts of a running bot that turns use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from proteus_bot.chat import User
from proteus_bot.conversation.lending import Lender
from proteus_bot.conversation.thinning import Thinning
from proteus_bot.conversation.tool_names import ToolNames
from proteus_bot.documents.files import Files
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.stops import Stops
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Executor
from proteus_bot.runs.hooks import Hooks
from proteus_bot.store import SessionStore


@dataclass(frozen=True)
class TurnParts:
    """What a turn uses besides its conversation."""

    store: SessionStore
    executor: Executor
    contexts: Contexts
    channels: Channels
    outbox: Outbox
    access: Access
    stops: Stops
    take_overs: TakeOvers
    files: Files
    lender: Lender
    thinning: Thinning
    hooks: Hooks
    observer: Observer
    languages: Languages
    tool_names: ToolNames
    zone_of: Callable[[User], Awaitable[str | None]]
    may_take_messages: bool
