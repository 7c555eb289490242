"""What the bot measures."""

from collections.abc import Sequence
from typing import Any

from proteus_bot.agent import Context
from proteus_bot.agent.state import CallState
from proteus_bot.llm import Provider, Usage
from proteus_bot.messaging.flows import Start
from proteus_bot.sessions.lanes import LaneObserver
from proteus_bot.tracing import Tracer, find_tracer


class Observer(LaneObserver):
    """Hears of turns, tools and sends. This one drops it all, and `web.metrics` counts it."""

    traces_content = False

    @property
    def tracer(self) -> Tracer:
        return find_tracer(self.traces_content)

    def model(self, provider: Provider) -> Provider:
        """What is asked in its place. It gets each request with its files filled in."""
        return provider

    def call_moved(self, context: Context, call: CallState) -> None:
        """As it begins and as it ends, which the audit may show only at a later commit."""

    def flow_ended(self, start: Start, how: str, journal: Sequence[Any]) -> None: ...

    def first_text(self, seconds: float) -> None: ...

    def turn(self, stop_reason: str, seconds: float) -> None: ...

    def tokens(self, usage: Usage) -> None: ...

    def tool(self, name: str, outcome: str) -> None: ...

    def delivery_failed(self, is_final: bool) -> None: ...
