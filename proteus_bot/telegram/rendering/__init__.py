"""A model's Markdown as Telegram messages: plain text with entities, and nothing lost."""

from proteus_bot.telegram.rendering.formatted import Formatted, utf16_length
from proteus_bot.telegram.rendering.markdown import render
from proteus_bot.telegram.rendering.splitting import split
from proteus_bot.telegram.rendering.spoilers import may_have_spoiler

__all__ = ["Formatted", "may_have_spoiler", "render", "split", "utf16_length"]
