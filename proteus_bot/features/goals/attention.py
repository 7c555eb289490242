"""What an attention rule can make of an event. Each is validated as it is made, in the rule."""

from collections.abc import Collection
from dataclasses import KW_ONLY, field
from typing import Annotated

from pydantic import ConfigDict, Field, PlainValidator
from pydantic.dataclasses import dataclass

from proteus_bot.agent import Approvers
from proteus_bot.agent.tools import effect_set
from proteus_bot.chat import Chat

_Names = Annotated[Collection[str], PlainValidator(effect_set)]
_BUILT_ON_FIRST_USE = ConfigDict(defer_build=True)


@dataclass(frozen=True, slots=True, config=_BUILT_ON_FIRST_USE)
class Ignore:
    """Keep no record of the event. Reducers and subscribers have it all the same."""


@dataclass(frozen=True, slots=True, config=_BUILT_ON_FIRST_USE)
class Record:
    """Keep the event, and do no more. This is what happens when no rule answers."""


@dataclass(frozen=True, slots=True, config=_BUILT_ON_FIRST_USE)
class GoalLimits:
    steps: int = 30
    """Model calls, the planner's included."""
    tokens: int = 200_000
    depth: int = 3
    """How long a chain of goals may be, each raised by an event of the one before."""
    per_hour: int = 60
    """Goals that one rule may raise."""


@dataclass(frozen=True, slots=True, config=_BUILT_ON_FIRST_USE)
class Raise:
    """Set a goal. The model takes `objective` as your order, so keep free text out of it."""

    objective: str
    _: KW_ONLY
    chat: Chat | int | None = None
    """Where cards and the report go. By default, the chat of whoever published the event."""
    topic: int | None = None
    grants: _Names = ()
    """A tool runs unasked only if it declares effects, and all of them are here."""
    approvers: Approvers | None = None
    """Who decides the calls that name no approvers of their own."""
    about: _Names = ()
    """Objects whose facts the goal needs, besides those that the event updated."""
    key: str | None = None
    """Events of one rule, chat and key share a goal. By default the key is the objective."""
    cooldown: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 600
    """For this many seconds after the goal has ended, they still raise no other."""
    only_if: str | None = None
    """A condition for the model to judge first. Without one, no model is asked."""
    limits: GoalLimits = field(default_factory=GoalLimits)


Attention = Ignore | Record | Raise
