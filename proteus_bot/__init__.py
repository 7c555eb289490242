"""Telegram bots driven by an LLM agent, which ask before they act and survive a crash."""

from typing import TYPE_CHECKING

from proteus_bot.exports import on_first_use

if TYPE_CHECKING:
    from proteus_bot.agent import (
        Action,
        Agent,
        Allow,
        Approvers,
        Ask,
        Context,
        Denied,
        Deny,
        Evaluator,
        Flow,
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
    from proteus_bot.documents.knowledge import Knowledge, Passage
    from proteus_bot.errors import ConfigError
    from proteus_bot.features.broadcasts.handle import Broadcast, BroadcastCounts
    from proteus_bot.features.feature import Feature
    from proteus_bot.features.hand_off import HandOff
    from proteus_bot.goals import Event
    from proteus_bot.runs.hooks import TurnReport
    from proteus_bot.runs.prices import Prices
    from proteus_bot.runs.profiles import Profile
    from proteus_bot.sent import Attachment, Contact, Location, UserMessage
    from proteus_bot.settings import Settings
    from proteus_bot.telegram.api import TelegramError
    from proteus_bot.texts import Texts
else:
    __getattr__ = on_first_use(
        __name__,
        Action="agent",
        Agent="agent",
        Allow="agent",
        Approvers="agent",
        Ask="agent",
        Attachment="sent",
        Bot="bot",
        Broadcast="features.broadcasts.handle",
        BroadcastCounts="features.broadcasts.handle",
        Button="chat",
        Chat="chat",
        ConfigError="errors",
        Contact="sent",
        Context="agent",
        Denied="agent",
        Deny="agent",
        Evaluator="agent",
        Event="goals",
        Feature="features.feature",
        File="chat",
        Flow="agent",
        HandOff="features.hand_off",
        Knowledge="documents.knowledge",
        Location="sent",
        MCPTools="agent",
        Orchestrator="agent",
        OutcomeUnknown="agent",
        Passage="documents.knowledge",
        Prices="runs.prices",
        Profile="runs.profiles",
        Settings="settings",
        Specialist="agent",
        TelegramError="telegram.api",
        Texts="texts",
        Tool="agent",
        ToolError="agent",
        TurnReport="runs.hooks",
        User="chat",
        UserMessage="sent",
        provider_from_env="bot.factories",
        tool="agent",
    )

__all__ = [
    "Action",
    "Agent",
    "Allow",
    "Approvers",
    "Ask",
    "Attachment",
    "Bot",
    "Broadcast",
    "BroadcastCounts",
    "Button",
    "Chat",
    "ConfigError",
    "Contact",
    "Context",
    "Denied",
    "Deny",
    "Evaluator",
    "Event",
    "Feature",
    "File",
    "Flow",
    "HandOff",
    "Knowledge",
    "Location",
    "MCPTools",
    "Orchestrator",
    "OutcomeUnknown",
    "Passage",
    "Prices",
    "Profile",
    "Settings",
    "Specialist",
    "TelegramError",
    "Texts",
    "Tool",
    "ToolError",
    "TurnReport",
    "User",
    "UserMessage",
    "provider_from_env",
    "tool",
]
