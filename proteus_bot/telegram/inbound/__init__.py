"""Turns updates into mailbox items. Access is checked first, and a batch is stored in one step."""

from proteus_bot.telegram.inbound.updates import Inbound

__all__ = ["Inbound"]
