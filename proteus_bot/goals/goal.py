"""A goal as data: all that it needs to go on after a crash, and the path that it has taken."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Literal

from proteus_bot.agent import Approvers, Chat
from proteus_bot.agent.state import RunState
from proteus_bot.goals.attention import GoalLimits
from proteus_bot.goals.planner import Task
from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.followers import OwnRecord
from proteus_bot.runtime.inbox import Origin
from proteus_bot.runtime.records import scan_all
from proteus_bot.store import Conflict, Post, SessionStore, Writes

LANE = "goal"
_SCOPE = "goals"

Ending = Literal["done", "failed", "cancelled", "dismissed"]
Stage = Literal[
    "event", "world", "attention", "goal", "task", "context", "policy", "execution", "result"
]


@dataclass(frozen=True, slots=True)
class Step:
    at: float
    stage: Stage
    text: str


@dataclass(slots=True)
class Goal:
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
    waiting: list[Approval] = field(default_factory=list)
    caller: Origin | None = None
    """An HTTP caller who has decided a call, and waits for what comes of it."""
    steps: int = 0
    tokens: int = 0
    outages: int = 0
    cancelled_by: str | None = None
    ending: Ending | None = None
    ended_at: float = 0.0
    path: list[Step] = field(default_factory=list)

    @property
    def status(self) -> str:
        return self.ending or ("waiting" if self.waiting else "working")

    def absorbs_events(self, now: float) -> bool:
        is_cooling = self.ending != "dismissed" and now < self.ended_at + self.cooldown
        return self.ending is None or is_cooling


GOAL: Codec[Goal] = Codec(Goal)


def record_of(goal_id: str) -> OwnRecord:
    return OwnRecord(f"{LANE}:{goal_id}", _SCOPE, goal_id)


def merged_key(goal_id: str) -> str:
    """Counts the later events that the goal absorbed."""
    return f"merged:{goal_id}"


async def find_goal(store: SessionStore, goal_id: str) -> Goal | None:
    value = await record_of(goal_id).load(store)
    return GOAL.decode(value) if value else None


async def all_goals(store: SessionStore) -> AsyncIterator[Goal]:
    """The newest first."""
    async for _, value in scan_all(store, _SCOPE, reverse=True):
        yield GOAL.decode(value)


async def cancel_goal(store: SessionStore, goal_id: str, by: str) -> bool:
    """From now on it starts no call, since the commit that must come first would conflict."""
    record = record_of(goal_id)
    while (value := await record.load(store)) and (goal := GOAL.decode(value)).ending is None:
        goal.cancelled_by = by
        writes = Writes([Post(record.session, b"")])
        record.keep(writes, goal.chat, GOAL.encode(goal))
        with contextlib.suppress(Conflict):
            await store.write(writes)
            return True
    return False
