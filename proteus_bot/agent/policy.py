"""The one check between a model's call and its execution. It is code, and asks no model."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, cast

from proteus_bot.agent.calling import Failed, attempt
from proteus_bot.agent.context import Deps
from proteus_bot.chat import Chat, User
from proteus_bot.logs import get_logger

log = get_logger(__name__)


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

    def are_same_as(self, other: "Approvers") -> bool:
        return replace(self, users=sorted(self.users)) == replace(other, users=sorted(other.users))


@dataclass(frozen=True, slots=True)
class Action(Generic[Deps]):
    """A call as a rule sees it. The arguments are validated, with their defaults filled in."""

    tool: str
    arguments: Mapping[str, Any]
    effects: frozenset[str]
    user: User
    chat: Chat
    deps: Deps = field(default=cast(Any, None), repr=False)
    """As `ctx.deps`."""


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
Rule = Callable[[Action], Decision | Awaitable[Decision | None] | None]
Condition = Callable[[Action], bool | Awaitable[bool]]

_BROKEN = Deny("The policy could not be checked.")


@dataclass(frozen=True, slots=True)
class Policy:
    """Decides whether a call may run, and who is asked if it needs approval."""

    rules: Sequence[Rule] = ()
    for_the_asker: Approvers | None = None
    """Who decides in the asker's place, where the asker is no person or is not in the chat."""

    def with_rules(self, rules: Iterable[Rule]) -> "Policy":
        return replace(self, rules=(*self.rules, *rules))

    async def decide(
        self, action: Action, confirm: bool | Condition, approvers: Approvers
    ) -> Decision:
        """The strictest answer wins, so no rule can lift another's. A broken rule denies.

        `confirm` and `approvers` are the tool's own. The `Ask` that is returned names approvers.
        """
        asks: list[Ask] = []
        for rule in self.rules:
            answer = await _answer_of(rule, action)
            if isinstance(answer, Deny):
                return answer
            if isinstance(answer, Ask):
                asks.append(answer)
        needs_approval = await attempt(confirm, action) if callable(confirm) else confirm
        if isinstance(needs_approval, Failed):
            return _broken(action, needs_approval.error)
        if not (asks or needs_approval):
            return Allow()
        approvers = next((ask.approvers for ask in asks if ask.approvers), approvers)
        return Ask((self.for_the_asker or approvers) if approvers.asker_alone else approvers)


async def _answer_of(rule: Rule, action: Action) -> Decision | None:
    answer = await attempt(rule, action)
    if isinstance(answer, Decision | None):
        return answer
    if isinstance(answer, Failed):
        return _broken(action, answer.error)
    return _broken(action, TypeError(f"A rule returns Allow, Deny, Ask or None, not {answer!r}."))


def _broken(action: Action, error: Exception) -> Deny:
    log.error("A policy rule failed, so the call to %s is denied", action.tool, exc_info=error)
    return _BROKEN
