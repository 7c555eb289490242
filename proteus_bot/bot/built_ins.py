"""Which of the framework's own features a bot has.

The larger ones are imported only by a bot that uses them, to keep start-up short.
"""

from proteus_bot.features import commands, jobs, memory
from proteus_bot.features.definition import Definition
from proteus_bot.features.feature import Feature


def chosen(*, has_memory: bool, has_reminders: bool) -> list[Feature]:
    """By the arguments of `Bot`."""
    features: list[Feature] = [
        commands.feature,
        memory.feature if has_memory else memory.write_only,
    ]
    if has_reminders:
        from proteus_bot.features import reminders

        features.append(reminders.feature)
    return features


def needed(definition: Definition, *, runs_jobs: bool, has_goals: bool) -> list[Feature]:
    """By what is declared, and by what an earlier deploy has left in the store."""
    features: list[Feature] = [jobs.feature] if definition.jobs and runs_jobs else []
    if definition.reactions or has_goals:
        from proteus_bot.features.goals.feature import needed_by

        features += needed_by(definition, has_goals)
    return features
