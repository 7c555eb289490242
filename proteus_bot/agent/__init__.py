"""The agent: tools, policy, the loop, history and orchestration. No storage and no channel."""

from typing import TYPE_CHECKING

from proteus_bot.agent.context import Context
from proteus_bot.agent.events import (
    AgentEvent,
    Finished,
    Result,
    TextRetracted,
    ToolFinished,
    ToolStarted,
)
from proteus_bot.agent.flow import Flow
from proteus_bot.agent.history import HistoryBudget
from proteus_bot.agent.loop import Agent
from proteus_bot.agent.policy import Action, Allow, Approvers, Ask, Deny
from proteus_bot.agent.state import PendingCall, SavedRun
from proteus_bot.agent.tools import Denied, OutcomeUnknown, Tool, ToolError, tool
from proteus_bot.chat import Button, Chat, File, User
from proteus_bot.exports import on_first_use
from proteus_bot.llm import TextDelta

if TYPE_CHECKING:
    from proteus_bot.agent.mcp import MCPTools
    from proteus_bot.agent.orchestration import Evaluator, Orchestrator, Specialist
else:
    __getattr__ = on_first_use(
        __name__,
        Evaluator="orchestration",
        MCPTools="mcp",
        Orchestrator="orchestration",
        Specialist="orchestration",
    )

__all__ = [
    "Action",
    "Agent",
    "AgentEvent",
    "Allow",
    "Approvers",
    "Ask",
    "Button",
    "Chat",
    "Context",
    "Denied",
    "Deny",
    "Evaluator",
    "File",
    "Finished",
    "Flow",
    "HistoryBudget",
    "MCPTools",
    "Orchestrator",
    "OutcomeUnknown",
    "PendingCall",
    "Result",
    "SavedRun",
    "Specialist",
    "TextDelta",
    "TextRetracted",
    "Tool",
    "ToolError",
    "ToolFinished",
    "ToolStarted",
    "User",
    "tool",
]
