"""A Bot API server on loopback, with people to talk to the bot."""

from proteus_bot.testing.telegram.chats import Chat, Group, PrivateChat, Topic
from proteus_bot.testing.telegram.faults import Fault, Stall
from proteus_bot.testing.telegram.records import Button, Call, ChatMessage, Draft, File, User
from proteus_bot.testing.telegram.simulator import TelegramSimulator
from proteus_bot.testing.telegram.world import Press

__all__ = [
    "Button",
    "Call",
    "Chat",
    "ChatMessage",
    "Draft",
    "Fault",
    "File",
    "Group",
    "Press",
    "PrivateChat",
    "Stall",
    "TelegramSimulator",
    "Topic",
    "User",
]
