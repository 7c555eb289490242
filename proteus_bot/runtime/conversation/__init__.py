"""One session for each chat and topic: its history, its suspended runs and its turns."""

from proteus_bot.runtime.conversation.handler import Conversations

__all__ = ["Conversations"]
