"""A stand-in for a model. It understands nothing: it knows a few phrases, and tools' names.

Each answer follows from the request alone, so no order of messages and no reload can confuse it.
"""

from proteus_bot.testing.playground.scripted.stand_in import StandIn

__all__ = ["StandIn"]
