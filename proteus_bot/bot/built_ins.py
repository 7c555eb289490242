"""Which of the framework's own features a bot has.

Each is imported only by a bot that uses it, to keep start-up short.
"""

from proteus_bot.features import broadcasts, commands, flows
from proteus_bot.features.definition import Definition
from proteus_bot.features.feature import Feature
from proteus_bot.features.memory.service import write_only

COMMANDS = (
    *("start", "help", "new", "stop", "forget", "usage"),
    *("allow", "remove", "invite", "memory", "goals", "flows", "cancel", "human"),
)
"""Also those of the features that are not imported yet."""


def chosen(*, has_memory: bool, has_reminders: bool) -> list[Feature]:
    """By the arguments of `Bot`."""
    features: list[Feature] = [commands.feature]
    if has_memory:
        from proteus_bot.features.memory import tools as memory

        features.append(memory.feature)
    else:
        features.append(write_only)
    if has_reminders:
        from proteus_bot.features import reminders

        features.append(reminders.feature)
    return features


def needed(
    definition: Definition, *, runs_jobs: bool, has_goals: bool, has_hand_offs: bool
) -> list[Feature]:
    """By what is declared, and by what an earlier deploy has left in the store."""
    features: list[Feature] = [broadcasts.feature, flows.feature]
    if definition.has_flows():
        features.append(flows.commands)
    if definition.jobs and runs_jobs:
        from proteus_bot.features import jobs

        features.append(jobs.feature)
    if definition.reactions or has_goals:
        from proteus_bot.features.goals.feature import needed_by

        features += needed_by(definition, has_goals)
    if has_hand_offs:
        from proteus_bot.features.hand_off import HandOff, winding_down

        if not any(isinstance(feature, HandOff) for feature in definition.features):
            features.append(winding_down())
    return features
