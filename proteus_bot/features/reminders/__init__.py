"""Reminders: `tools.py` declares the feature, and `service.py` keeps and fires them."""

from proteus_bot.features.reminders.tools import feature

__all__ = ["feature"]
