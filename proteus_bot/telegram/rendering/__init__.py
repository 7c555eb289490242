"""A model's Markdown as Telegram messages: plain text with entities, and nothing lost."""

from proteus_bot.telegram.rendering.formatted import Formatted, utf16_length
from proteus_bot.telegram.rendering.markdown import render
from proteus_bot.telegram.rendering.splitting import split

__all__ = ["Formatted", "render", "split", "utf16_length"]
