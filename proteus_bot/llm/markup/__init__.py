"""What models write into their text that is not meant for people, and the screen that stops it."""

from proteus_bot.llm.markup.screen import Screen, corrections

__all__ = ["Screen", "corrections"]
