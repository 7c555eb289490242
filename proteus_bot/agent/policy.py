"""The one check between a model's call and its execution. It does no I/O and asks no model."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proteus_bot.agent.context import Chat, User

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Approvers:
    """Who may decide. `owners`, `users` and `admins` add up.

    With none of the three, it is anyone in `chat` if that is given, anyone who may use the bot if
    `exclude_asker` is set, and otherwise the asker alone.
    """

    owners: bool = False
    users: Sequence[int] = ()
    admins: bool = False
    """The admins, at the time of the press, of the chat that the card is in."""
    exclude_asker: bool = False
    chat: int | None = None
    """A Telegram chat that gets the card, in place of the asker's own."""
    topic: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "users", tuple(self.users))  # the same after storage as before

    @property
    def are_named(self) -> bool:
        return self.owners or self.admins or bool(self.users)

    @property
    def asker_alone(self) -> bool:
        return not (self.are_named or self.exclude_asker or self.chat is not None)


@dataclass(frozen=True, slots=True)
class Action:
    """A call as a rule sees it. The arguments are validated, with their defaults filled in."""

    tool: str
    arguments: Mapping[str, Any]
    effects: frozenset[str]
    user: User
    chat: Chat


@dataclass(frozen=True, slots=True)
class Allow:
    pass


@dataclass(frozen=True, slots=True)
class Deny:
    reason: str


@dataclass(frozen=True, slots=True)
class Ask:
    approvers: Approvers | None = None
    """None leaves it to the tool's own approvers."""


Decision = Allow | Deny | Ask
Rule = Callable[[Action], Decision | None]


def decide(action: Action, rules: Iterable[Rule]) -> Decision:
    """The strictest answer wins, so no rule can lift another's. A broken rule denies."""
    decision: Decision = Allow()
    for rule in rules:
        try:
            answer = rule(action)
            if not isinstance(answer, Decision | None):
                raise TypeError(f"A rule returns Allow, Deny, Ask or None, not {answer!r}.")
        except Exception:
            log.exception("A policy rule failed, so the call to %s is denied", action.tool)
            return Deny("The policy could not be checked.")
        if isinstance(answer, Deny):
            return answer
        if isinstance(answer, Ask) and not (isinstance(decision, Ask) and decision.approvers):
            decision = answer
    return decision
