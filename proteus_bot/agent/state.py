"""A run as data. Whatever the loop needs in order to go on, after a pause or a crash, is here.

A call moves through its stages in one direction:

    new ──────────────────────▶ started ─▶ done
     └─▶ asking ─▶ approved ──────┘

A flow's call goes through `due` and `flowing` in place of `started`.
From any stage it may go straight to `done`, with an error as its result.
"""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter, with_config
from pydantic_core import from_json, to_json

from proteus_bot.agent import format1
from proteus_bot.agent.edits import Edit, Editable, note_of
from proteus_bot.agent.pictures import with_newest_pictures
from proteus_bot.agent.policy import Approvers
from proteus_bot.chat import Chat
from proteus_bot.languages import Localized
from proteus_bot.llm import Media, Message, ToolCall, ToolResult, Usage
from proteus_bot.tracing import Traceparent

StopReason = Literal[
    "done", "pending", "iteration_limit", "truncated", "refused", "failed", "stopped"
]
Outcome = Literal["ok", "error", "invalid", "forbidden", "denied", "unknown", "not_run"]

WAITING = ("asking", "due", "flowing")

UNKNOWN_OUTCOME = (
    "The outcome is unknown: the call was cut off, and may or may not have taken effect. "
    "Tell the user, and check before you repeat it."
)


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A call that waits for a decision. If approved, it runs with exactly these arguments."""

    id: str
    tool: str
    arguments: dict[str, Any]
    approvers: Approvers = field(default_factory=Approvers)
    summary: str = ""
    is_repeat: bool = False
    """The same call was cut off earlier, with its outcome unknown."""
    title: Localized = ""
    labels: dict[str, str] = field(default_factory=dict)
    """For a card: the titles that arguments have in the schema."""
    values: dict[str, str] = field(default_factory=dict)
    """For a card: how an argument reads, where its type says more than its JSON does."""
    editable: list[Editable] = field(default_factory=list)
    """For a card: what its approvers may change."""
    editor: str = ""
    """For a card: the name of whoever has changed it last."""


@dataclass(slots=True)
class CallState:
    """One tool call on its way from the model's response to its result."""

    id: str
    """From the run's id and the call's position. Hosts' own ids repeat."""
    call: ToolCall
    stage: Literal["new", "asking", "approved", "started", "due", "flowing", "done"] = "new"
    policy: str = ""
    request: PendingCall | None = None
    decided_by: str | None = None
    outcome: Outcome | None = None
    result: str = ""
    effects: list[str] = field(default_factory=list)
    """Its tool's, once it has reached the policy."""
    pictures: list[Media] = field(default_factory=list)
    part: str = ""
    """As in `ToolResult`."""
    approved_in: list[tuple[Chat, str | None]] = field(default_factory=list)
    """Where others have approved it, each with its language. They are told if it then fails."""
    reason: str = ""
    """In the words of whoever has denied it."""
    edits: list[Edit] = field(default_factory=list)
    """What approvers have changed. `call` has the arguments as they now are."""
    proposed: Edit | None = None
    """A change that is still to be validated and put to the policy."""
    proposer: str = ""
    """The name of whoever wants that change."""

    @property
    def arguments(self) -> dict[str, Any]:
        return self.request.arguments if self.request else self.call.arguments

    def end(self, outcome: Outcome, result: str) -> None:
        self.stage, self.outcome, self.result = "done", outcome, result

    def as_result(self) -> ToolResult:
        is_error, is_unknown = self.outcome != "ok", self.outcome == "unknown"
        text = (
            f"{note_of(self.edits, self.arguments)}\n{self.result}" if self.edits else self.result
        )
        ran_with = json.dumps(self.call.arguments) if self.edits and is_unknown else ""
        return ToolResult(
            self.call.id, self.call.name, text, is_error, is_unknown, self.part, ran_with
        )

    def abandon(self, because: str) -> None:
        if self.stage in ("started", "flowing"):
            self.end("unknown", UNKNOWN_OUTCOME)
        else:
            self.end("not_run", f"The call was not run, because {because}.")

    def decide(self, approved: bool, by: str | None = None, reason: str = "It was denied.") -> None:
        self.decided_by = by
        if approved:
            self.stage = "approved"
        else:
            self.end("denied", f"The call was not run. {reason}")


@with_config(ser_json_bytes="base64", val_json_bytes="base64")
@dataclass(slots=True)
class RunState:
    """An agent's work on one message, so far."""

    messages: list[Message]
    """This turn so far, from the user's message on."""
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    calls: list[CallState] = field(default_factory=list)
    """The calls of the last message, until all of them have results."""
    steps: dict[str, "RunState"] = field(default_factory=dict)
    """Runs within this one, such as a specialist's."""
    notes: dict[str, str] = field(default_factory=dict)
    """Results of finished steps that are no runs, such as a routing."""
    remarks: list[str] = field(default_factory=list)
    """What the model said beside its calls."""
    usage: Usage = field(default_factory=Usage)
    iterations: int = 0
    slips: int = 0
    stop_reason: StopReason | None = None
    text: str = ""
    repeats: int = 0
    """The latest responses in a row that held nothing but calls which keep failing."""
    traceparent: Traceparent = ""

    def step(self, name: str, messages: list[Message]) -> "RunState":
        """The step of that name, begun on `messages` if it is new."""
        return self.steps.setdefault(name, RunState(messages, f"{self.id}.{len(self.steps)}"))

    def open_calls(self) -> Iterator[CallState]:
        yield from (call for call in self.calls if call.stage != "done")
        for step in self.steps.values():
            yield from step.open_calls()

    def pending(self) -> list[PendingCall]:
        return [c.request for c in self.open_calls() if c.request and c.stage == "asking"]

    @property
    def is_waiting(self) -> bool:
        return any(call.stage in WAITING for call in self.open_calls())

    def total_usage(self) -> Usage:
        return sum((step.total_usage() for step in self.steps.values()), self.usage)

    def collect_results(self) -> None:
        results = (call.as_result() for call in self.calls)
        pictures = tuple(picture for call in self.calls for picture in call.pictures)
        self.messages.append(Message("tool", media=pictures, results=tuple(results)))
        if pictures:
            self.messages = with_newest_pictures(self.messages)
        self.calls = []

    def finish(self, reason: StopReason, text: str, message: Message | None = None) -> None:
        """Ends the run as a whole turn: every call has a result, and an answer comes last."""
        for call in list(self.open_calls()):
            call.abandon("the turn ended first")
        self.gather_exchanges()
        self.drop_pictures()
        self.messages.append(message or Message.assistant(text))
        self.stop_reason, self.text = reason, text

    def drop_pictures(self) -> None:
        self.messages = with_newest_pictures(self.messages, 0)
        for step in self.steps.values():
            step.drop_pictures()

    def gather_exchanges(self) -> None:
        """Later turns should know what the steps did, so their calls join this transcript."""
        if self.calls:
            self.collect_results()
        for step in self.steps.values():
            if step.stop_reason is None:
                step.gather_exchanges()
            self.messages += [m for m in step.messages if m.tool_calls or m.results]


@with_config(ser_json_bytes="base64", val_json_bytes="base64")
@dataclass(frozen=True, slots=True)
class SavedRun:
    """A pending run with the history that it began on: all that `resume` needs."""

    history: list[Message]
    run: RunState

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "SavedRun":
        return _adapter().validate_json(to_json(format1.with_tags(from_json(text))))


@cache
def _adapter() -> TypeAdapter[SavedRun]:
    return TypeAdapter(SavedRun)
