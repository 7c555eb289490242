"""What a run reports while it goes on, and what it ends with."""

from dataclasses import dataclass
from typing import Any

from proteus_bot.agent.state import Outcome, PendingCall, SavedRun, StopReason
from proteus_bot.llm import Message, TextDelta, Usage


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    stop_reason: StopReason
    messages: list[Message]
    """The whole turn, to add to the history. Empty while the run is pending."""
    usage: Usage
    pending: list[PendingCall]
    state: SavedRun | None
    """Set when the run is pending. Give it to `resume`."""


@dataclass(frozen=True, slots=True)
class TextRetracted:
    """Drop this many characters from the end of the text: they are being written again."""

    length: int


@dataclass(frozen=True, slots=True)
class ToolStarted:
    id: str
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolFinished:
    """Also for a call that never started, such as a forbidden one."""

    id: str
    tool: str
    outcome: Outcome
    result: str


@dataclass(frozen=True, slots=True)
class Finished:
    result: Result


Progress = TextDelta | TextRetracted | ToolStarted | ToolFinished
AgentEvent = Progress | Finished
