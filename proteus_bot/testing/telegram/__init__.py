"""A Bot API server on loopback, with people to talk to the bot."""

from proteus_bot.testing.telegram.chats import Chat, DirectMessages, PrivateChat, Topic
from proteus_bot.testing.telegram.faults import Fault, Stall
from proteus_bot.testing.telegram.groups import Group, Thread
from proteus_bot.testing.telegram.payments.checkout import Payment
from proteus_bot.testing.telegram.privacy import PrivacyModeWarning
from proteus_bot.testing.telegram.records import Button, Call, ChatMessage, Draft, File, User
from proteus_bot.testing.telegram.simulator import TelegramSimulator
from proteus_bot.testing.telegram.world import Press

__all__ = [
    "Button",
    "Call",
    "Chat",
    "ChatMessage",
    "DirectMessages",
    "Draft",
    "Fault",
    "File",
    "Group",
    "Payment",
    "Press",
    "PrivacyModeWarning",
    "PrivateChat",
    "Stall",
    "TelegramSimulator",
    "Thread",
    "Topic",
    "User",
]
