"""`Bot`: puts the parts together."""

from proteus_bot.bot.app import Bot

__all__ = ["Bot"]
