"""The bot acting on its own: events, the world model, attention and goals."""

from proteus_bot.goals.attention import GoalLimits, Ignore, Raise, Record
from proteus_bot.goals.events import BacklogFull, Event
from proteus_bot.goals.planner import Plan, Task
from proteus_bot.goals.world import Object, Update, World
from proteus_bot.runtime.facts import Fact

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
