"""What a run is given by whoever drives it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from proteus_bot.agent.context import Context
from proteus_bot.agent.events import Progress
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.state import CallState, PendingCall
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Message, Provider
from proteus_bot.texts import Texts

Confirm = Callable[[PendingCall], bool | Awaitable[bool]]


class Host:
    """The surroundings of an agent that runs alone. The runtime's are durable and metered."""

    async def save(self) -> None:
        """Returns once the run's state, as it is now, would survive a crash."""

    def record(self, call: CallState) -> None:
        """Notes in the audit trail that a call has ended or has begun to wait."""

    def provider(self, own: Provider | None) -> Provider:
        """The provider to use, for an agent that may have one of its own."""
        if own is None:
            raise ConfigError("This agent has no model. Pass it a provider, or give it to a Bot.")
        return own


@dataclass(frozen=True, slots=True)
class Scope:
    context: Context = field(default_factory=Context)
    history: Sequence[Message] = ()
    host: Host = field(default_factory=Host)
    emit: Callable[[Progress], None] = lambda event: None
    streams: bool = False
    confirm: Confirm | None = None
    rules: Sequence[Rule] = ()
    texts: Texts = field(default_factory=Texts)
