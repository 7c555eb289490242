"""All that a bot and its features declare, gathered for one life of the bot."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from proteus_bot.agent.calling import name_of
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
from proteus_bot.languages import ENGLISH, SHIPPED, GivenTexts, Languages
from proteus_bot.messaging.entries import update_type_of
from proteus_bot.runs.hooks import Handler, Hooks


class Definition:
    """Declarations sorted by their kind. `agent` is a copy, with the declared tools added."""

    def __init__(self, agent: Runnable, texts: GivenTexts, removed: Collection[str] = ()) -> None:
        self.agent = agent.copy()
        self.features: list[Feature] = []
        self.rules: list[Rule] = []
        self.hooks = Hooks()
        self.handlers: dict[str, Handler] = {}
        self.jobs: list[Job] = []
        self.reactions: list[Reaction] = []
        self.texts, self._names, self._removed = texts, names_of(agent), removed

    def add(self, entry: Declaration | Feature) -> None:
        """Raises `ConfigError` if two claim one name."""
        for one in walk(entry, set(self.features)):
            if isinstance(one, Feature):
                self.features.append(one)
            else:
                self._names.claim(one)
                self._sort(one)

    def menu(self, languages: Languages, language: str | None) -> dict[str, str]:
        """The commands that have a description, the author's first."""
        texts, menu = languages.texts(language), {}
        for handler in sorted(self._listed(), key=lambda handler: handler.is_built_in):
            about = handler.description
            about = about(texts) if callable(about) else languages.pick(about, language)
            menu[handler.name.removeprefix("command:")] = about
        return menu

    def menu_languages(self, languages: Languages) -> list[str]:
        """Those that may need a menu of their own, or have had one."""
        descriptions = (handler.description for handler in self._listed())
        own = (tag for about in descriptions if isinstance(about, Mapping) for tag in about)
        return list(dict.fromkeys([ENGLISH, *SHIPPED, *languages.spoken, *own]))

    def has_flows(self) -> bool:
        return any(handler.is_flow for handler in self.handlers.values()) or self._has_flow_tools()

    def may_take_messages(self) -> bool:
        """Whether a filter, or a tool's flow, can keep what someone has written from the model."""
        filtered = {update_type_of(one.name) for one in self.handlers.values() if one.when}
        return bool(filtered & {"message", "edited_message"}) or self._has_flow_tools()

    def may_ask_others(self) -> bool:
        """False only if it can have no card that anyone but the asker decides.

        Rules, flows, goals and servers' tools name their approvers only once they run.
        """
        agent = self.agent
        return bool(
            self.rules
            or agent.rules
            or agent.toolsets
            or any(not tool.approvers.asker_alone for tool in agent.tools)
            or self.has_flows()
            or any(feature.name == "goals" for feature in self.features)
        )

    def is_built_in(self, command: str) -> bool:
        handler = self.handlers.get(f"command:{command}")
        return bool(handler and handler.is_built_in)

    def _has_flow_tools(self) -> bool:
        return any(tool.is_flow for tool in self.agent.tools)

    def _listed(self) -> list[Handler]:
        return [
            h for h in self.handlers.values() if h.name.startswith("command:") and h.description
        ]

    def reactions_as(self, role: str) -> list[Reaction]:
        return [reaction for reaction in self.reactions if reaction.role == role]

    def _sort(self, declaration: Declaration) -> None:
        match what := declaration.what:
            case Tool() | Toolset():
                self.agent.add_tool(what)
            case Handler(when=when) if when:
                name = f"{what.name}:{what.function.__module__}.{name_of(what.function)}"
                while name in self.handlers:
                    name += "+"
                self.handlers[name] = replace(what, name=name)
            case Handler():
                self.handlers.pop(what.name, None)  # a built-in one
                self.handlers[what.name] = what
            case BuiltInCommand(name) if name not in self._removed:
                handler = what.handler()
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
