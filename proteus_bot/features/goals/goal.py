"""A goal as data: all that it needs to go on after a crash, and the path that it has taken."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import with_config

from proteus_bot.agent import Approvers
from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat
from proteus_bot.features.goals import SCOPE, format1
from proteus_bot.features.goals.attention import GoalLimits
from proteus_bot.features.goals.planner import Task
from proteus_bot.messaging.attached import SessionRecord
from proteus_bot.messaging.entries import Origin
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import nudge, scan_all
from proteus_bot.store import Conflict, SessionStore, Writes
from proteus_bot.tracing import Traceparent

LANE = "goal"

Ending = Literal["done", "failed", "cancelled", "dismissed"]
Stage = Literal[
    "event", "world", "attention", "goal", "task", "context", "policy", "execution", "result"
]


@dataclass(frozen=True, slots=True)
class TraceLine:
    """One line of a goal's path, as `proteus-bot goals ID` shows it."""

    at: float
    stage: Stage
    text: str


@with_config(extra="forbid")
@dataclass(slots=True)
class Goal:
    """An objective that an attention rule has raised, and how far it has come."""

    id: str
    rule: str
    objective: str
    event: str
    """As the model is shown it."""
    about: list[str]
    chat: Chat | None
    creator: Origin | None
    """Without one, the goal acts as its rule."""
    grants: frozenset[str]
    approvers: Approvers | None
    only_if: str | None
    cooldown: float
    limits: GoalLimits
    depth: int
    title: str
    tasks: list[Task] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    """Of the tasks that are finished."""
    run: RunState | None = None
    """Of the task under way."""
    steps: int = 0
    """Model calls, as `GoalLimits` counts them."""
    tokens: int = 0
    cancelled_by: str | None = None
    ending: Ending | None = None
    ended_at: float = 0.0
    path: list[TraceLine] = field(default_factory=list)
    traceparent: Traceparent = ""

    @property
    def status(self) -> str:
        return self.ending or ("waiting" if self.run and self.run.pending() else "working")

    def absorbs_events(self, now: float) -> bool:
        is_cooling = self.ending != "dismissed" and now < self.ended_at + self.cooldown
        return self.ending is None or is_cooling


GOAL: Codec[Goal] = Codec(Goal, upgrade=format1.goal)


def record_of(store: SessionStore, goal_id: str) -> SessionRecord:
    return SessionRecord(store, f"{LANE}:{goal_id}", SCOPE, goal_id)


def merged_key(goal_id: str) -> str:
    """Counts the later events that the goal absorbed."""
    return f"merged:{goal_id}"


async def find_goal(store: SessionStore, goal_id: str) -> Goal | None:
    value = await record_of(store, goal_id).load()
    return GOAL.decode(value) if value else None


async def all_goals(store: SessionStore) -> AsyncIterator[Goal]:
    """The newest first."""
    async for _, value in scan_all(store, SCOPE, reverse=True):
        yield GOAL.decode(value)


async def cancel_goal(store: SessionStore, goal_id: str, by: str) -> bool:
    """From now on it starts no call, since the commit that must come first would conflict."""
    record = record_of(store, goal_id)
    while (value := await record.load()) and (goal := GOAL.decode(value)).ending is None:
        goal.cancelled_by = by
        writes = Writes.of(nudge(record.session), record.keep(goal.chat, GOAL.encode(goal)))
        with contextlib.suppress(Conflict):
            await store.write(writes)
            return True
    return False
