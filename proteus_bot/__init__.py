"""Telegram bots driven by an LLM agent, which ask before they act and survive a crash."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from proteus_bot.agent import (
        Action,
        Agent,
        Allow,
        Approvers,
        Ask,
        Context,
        Deny,
        Evaluator,
        MCPTools,
        Orchestrator,
        OutcomeUnknown,
        Specialist,
        Tool,
        ToolError,
        tool,
    )
    from proteus_bot.bot import Bot
    from proteus_bot.bot.factories import provider_from_env
    from proteus_bot.chat import Button, Chat, File, User
    from proteus_bot.errors import ConfigError
    from proteus_bot.features.feature import Feature
    from proteus_bot.goals import Event
    from proteus_bot.runs.hooks import TurnReport
    from proteus_bot.settings import Settings
    from proteus_bot.telegram.api import TelegramError
    from proteus_bot.texts import Texts
else:
    # Loaded on first use, so that `proteus-bot --help` does not pay for the whole framework.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'agent')}"), name)


_HOMES = {
    "Bot": "bot",
    "ConfigError": "errors",
    "Event": "goals",
    "Feature": "features.feature",
    "Settings": "settings",
    "TelegramError": "telegram.api",
    "Texts": "texts",
    "TurnReport": "runs.hooks",
    "provider_from_env": "bot.factories",
}

__all__ = [
    "Action",
    "Agent",
    "Allow",
    "Approvers",
    "Ask",
    "Bot",
    "Button",
    "Chat",
    "ConfigError",
    "Context",
    "Deny",
    "Evaluator",
    "Event",
    "Feature",
    "File",
    "MCPTools",
    "Orchestrator",
    "OutcomeUnknown",
    "Settings",
    "Specialist",
    "TelegramError",
    "Texts",
    "Tool",
    "ToolError",
    "TurnReport",
    "User",
    "provider_from_env",
    "tool",
]
