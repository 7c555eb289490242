"""A model's Markdown as Telegram messages: plain text with entities, and nothing lost."""

from proteus_bot.telegram.rendering.formatted import Formatted, utf16_length
from proteus_bot.telegram.rendering.lifting import may_have_spoiler
from proteus_bot.telegram.rendering.markdown import render, render_cut_off
from proteus_bot.telegram.rendering.splitting import split

__all__ = ["Formatted", "may_have_spoiler", "render", "render_cut_off", "split", "utf16_length"]
