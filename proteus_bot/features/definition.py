"""All that a bot and its features declare, gathered for one life of the bot."""

from proteus_bot.agent.policy import Rule
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.tools import Tool, Toolset
from proteus_bot.features.declarations import (
    BuiltInCommand,
    Declaration,
    Hook,
    Job,
    Names,
    Reaction,
)
from proteus_bot.features.feature import Feature, walk
from proteus_bot.runs.hooks import Handler, Hooks
from proteus_bot.texts import Texts


class Definition:
    """Declarations sorted by their kind. `agent` is a copy, with the declared tools added."""

    def __init__(self, agent: Runnable, texts: Texts) -> None:
        self.agent = agent.copy()
        self.features: list[Feature] = []
        self.rules: list[Rule] = []
        self.hooks = Hooks()
        self.handlers: dict[str, Handler] = {}
        self.jobs: list[Job] = []
        self.reactions: list[Reaction] = []
        self.texts, self._names = texts, names_of(agent)

    def add(self, entry: Declaration | Feature) -> None:
        """Raises `ConfigError` if two claim one name."""
        for one in walk(entry, set(self.features)):
            if isinstance(one, Feature):
                self.features.append(one)
            else:
                self._names.claim(one)
                self._sort(one)

    def menu(self) -> dict[str, str]:
        """The commands that have a description, the author's first."""
        listed = [
            h for h in self.handlers.values() if h.name.startswith("command:") and h.description
        ]
        listed.sort(key=lambda handler: handler.is_built_in)
        return {handler.name.removeprefix("command:"): handler.description for handler in listed}

    def reactions_as(self, role: str) -> list[Reaction]:
        return [reaction for reaction in self.reactions if reaction.role == role]

    def _sort(self, declaration: Declaration) -> None:
        match what := declaration.what:
            case Tool() | Toolset():
                self.agent.add_tool(what)
            case Handler():
                self.handlers.pop(what.name, None)  # a built-in one
                self.handlers[what.name] = what
            case BuiltInCommand():
                handler = what.handler(self.texts)
                self.handlers.setdefault(handler.name, handler)
            case Hook("rule", function):
                self.rules.append(function)
            case Hook(point, function):
                getattr(self.hooks, point).append(function)
            case Job():
                self.jobs.append(what)
            case Reaction():
                self.reactions.append(what)


def names_of(agent: Runnable) -> Names:
    """Those that the agent's own tools have taken."""
    names = Names()
    for tool in agent.tools:
        names.claim(Declaration(tool, "the agent"))
    return names
