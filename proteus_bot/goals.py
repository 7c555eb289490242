"""The public names for events, the world model, attention and goals."""

from proteus_bot.features.facts import Fact
from proteus_bot.features.goals.attention import GoalLimits, Ignore, Raise, Record
from proteus_bot.features.goals.events import BacklogFull, Event
from proteus_bot.features.goals.planner import Plan, Task
from proteus_bot.features.goals.world import Object, World
from proteus_bot.features.goals.world_changes import Update

__all__ = [
    "BacklogFull",
    "Event",
    "Fact",
    "GoalLimits",
    "Ignore",
    "Object",
    "Plan",
    "Raise",
    "Record",
    "Task",
    "Update",
    "World",
]
