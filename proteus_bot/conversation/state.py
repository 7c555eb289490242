"""What a conversation keeps between claims."""

from dataclasses import dataclass, field

from pydantic import with_config
from typing_extensions import TypedDict

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.chat import User
from proteus_bot.conversation import format1
from proteus_bot.conversation.recent_histories import RecentHistories
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Origin, Wake, chat_of
from proteus_bot.runs.audit import AuditEntry
from proteus_bot.runs.waiting import Waiting
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.fairness import Served
from proteus_bot.sessions.held import HeldSession


@dataclass(slots=True)
class ParkedTurn:
    """A turn that waits. Its run and its history are a record, to keep this state small."""

    run_id: str
    origin: Origin
    waiting: Waiting
    since: float = 0.0
    was_answered: bool = False
    """One of its latest waits has ended by more than a withdrawal, so the user is owed a reply."""
    unreported: list[AuditEntry] = field(default_factory=list)
    """As in `ActiveTurn`, from withdrawals that have not ended the turn yet."""


@dataclass(slots=True)
class ActiveTurn:
    """The turn under way. Its items stay in the mailbox until it ends or is parked."""

    run: RunState
    origin: Origin
    items: list[int]
    notices: list[str] = field(default_factory=list)
    unreported: list[AuditEntry] = field(default_factory=list)
    """For the `after_turn` hooks, if there are any. Stored, as the turn may outlive a restart."""


@dataclass(frozen=True, slots=True)
class ErasureWait:
    """How long a conversation will still wait for its chat's erasure."""

    until: float
    is_overdue: bool = False

    def is_over(self, now: float) -> bool:
        return self.is_overdue and self.until <= now


@dataclass(frozen=True, slots=True)
class HandlerRetry:
    """When a handler first failed, and when it is next tried."""

    since: float
    at: float


@dataclass(frozen=True, slots=True)
class SummaryPlan:
    """When to order a summary, and whom to charge. `surplus` is as in `Sitting`."""

    at: float
    user: User
    surplus: int = 0


@dataclass(slots=True)
class Sitting:
    """What `thinning.py` knows of a history. Its counts are of turns, from the first."""

    last_at: float = 0.0
    cache_key: str = ""
    is_warm: bool = False
    """The host read most of the last prompt from its cache, and should still have it."""
    is_return: bool = False
    """It began after a pause, and has ordered no summary yet."""
    covered: int = 0
    """By the summary that the history begins with."""
    ordered: int = 0
    """Covered by the one that has been ordered."""
    surplus: int = 0
    """Of those, how many must go as soon as it is written, since the history is nearly full."""
    plan: SummaryPlan | None = None

    def shift(self, by: int) -> None:
        """The turns have moved that many places toward the front."""
        counts = self.covered, self.ordered, self.surplus
        self.covered, self.ordered, self.surplus = (
            count and max(count - by, 0) for count in counts
        )


@dataclass(slots=True)
class Dialogue:
    """A flow that is at work for someone here, or is asking them."""

    flow: str
    user: str
    question: int | None = None
    """Its latest."""
    after: int | None = None
    """While that can be answered: the item that it came as, and when."""
    at: float = 0.0
    take_over: str | None = None
    """The one that the chat was under when that was asked."""
    is_paused: bool = False
    """Staff have taken over or written since, so only a reply to it answers it."""
    takes_many: bool = False
    sends: int = 1
    """Those of this asking that may have arrived. With none, only a reply answers it."""
    cuts_in: bool = False
    """It came in front of another flow by this asking."""

    @property
    def key(self) -> str:
        """As a reply to its question names it."""
        return f"{self.flow}:{self.question}"

    @property
    def is_gathering(self) -> bool:
        return bool(self.takes_many and self.after and self.sends)

    @property
    def is_in_line(self) -> bool:
        """One that has cut in unseen must not take the place of a question that is in sight."""
        return bool(self.sends) or not self.cuts_in

    def is_open_to(self, item: int, *, is_reply: bool) -> bool:
        """A reply to its question shows by itself what it is meant for."""
        if self.after is None:
            return False
        return is_reply or (item > self.after and self.sends > 0 and not self.is_paused)


@with_config(extra="forbid")
@dataclass(slots=True)
class ConversationState:
    """All of a conversation but its history and its mailbox."""

    active: ActiveTurn | None = None
    parked: list[ParkedTurn] = field(default_factory=list)
    invoking: int | None = None
    """The item whose handler has been started."""
    deferred: dict[str, float] = field(default_factory=dict)
    """Users over their rate, or `turns_of` them, and when to try them again."""
    dialogues: list[Dialogue] = field(default_factory=list)
    """The one that has asked last comes last."""
    was_stopped: bool = False
    is_delayed: bool = False
    """The chat has been told that answers must wait, and has had none since."""
    retries: dict[int, HandlerRetry] = field(default_factory=dict)
    """By item, the handlers that have failed and will be tried again."""
    routes: dict[int, str] = field(default_factory=dict)
    """By item, what the author's filters have made of it (`filters.py`)."""
    scale: float = 1.0
    idle_until: float | None = None
    erasure_wait: ErasureWait | None = None
    queued_at: float | None = None
    """Since when its next turn has waited for a slot."""
    live_locations: list[str] = field(default_factory=list)
    """The keys of those that people share."""
    served: Served = field(default_factory=dict)
    sitting: Sitting = field(default_factory=Sitting)

    def parked_run(self, run_id: str) -> ParkedTurn | None:
        return next((one for one in self.parked if one.run_id == run_id), None)

    def parked_for(self, wake: Wake) -> ParkedTurn | None:
        return next((one for one in self.parked if one.waiting.find(wake)), None)

    def open_approvals(self) -> list[Approval]:
        return [approval for one in self.parked for approval in one.waiting.approvals]


def turns_of(user: User) -> str:
    """Defers the user's messages, and not their commands."""
    return f"{user.id}/turns"


class _StoredTurn(TypedDict):
    messages: Turn


_STATE: Codec[ConversationState] = Codec(ConversationState, upgrade=format1.state)
_TURN: Codec[_StoredTurn] = Codec(_StoredTurn, sparse=True, upgrade=format1.turn)
_BLANK = ConversationState()


def state_from(stored: bytes) -> ConversationState:
    return _STATE.decode(stored) if stored else ConversationState()


def turn_from(stored: bytes) -> Turn:
    return _TURN.decode(stored)["messages"]


class Conversation:
    """A held conversation, decoded. Raises `ValueError` if its state cannot be read."""

    def __init__(
        self, session: HeldSession, recent: RecentHistories, state: ConversationState | None = None
    ) -> None:
        self.session, self.chat, self._recent = session, chat_of(session.id), recent
        self.state = state or state_from(session.state)
        self.is_cleared = False
        """During this claim, so its shelf is still to be emptied."""
        self._turns: list[Turn] | None = None

    @property
    def turns(self) -> list[Turn]:
        if self._turns is None:
            stored = self.session.history
            self._turns = self._recent.decoded(self.session.id, stored, turn_from)
            if stored and stored[0].startswith(b"["):  # version 1's, which is slow to read
                self.rewrite(self._turns)
        return self._turns

    @property
    def has_history(self) -> bool:
        return bool(self.session.history)

    def stage_state(self) -> None:
        self.session.stage_state(b"" if self.state == _BLANK else _STATE.encode(self.state))

    def forget_routes(self) -> None:
        """Those of the items that are done with."""
        if routes := self.state.routes:
            remaining = self.session.remaining()
            self.state.routes = {item: route for item, route in routes.items() if item in remaining}

    def append(self, turn: Turn) -> None:
        self.session.append_history(_TURN.encode({"messages": turn}))
        if self._turns is not None:
            self._turns = [*self._turns, turn]

    def replace(self, turns: list[Turn]) -> None:
        """With other turns, of which no summary knows."""
        sitting = self.state.sitting
        sitting.covered = sitting.ordered = sitting.surplus = 0
        self.rewrite(turns)

    def rewrite(self, turns: list[Turn]) -> None:
        """Leaves the sitting's counts to the caller."""
        self._turns = turns
        self._recent.drop(self.session.id)
        self.session.replace_history([_TURN.encode({"messages": turn}) for turn in turns])

    def clear(self) -> None:
        """Begins afresh. Turns that wait for other people's decisions go on waiting."""
        self.replace([])
        self.is_cleared = True
        kept = self.state
        self.state = ConversationState(
            parked=kept.parked,
            retries=kept.retries,
            routes=kept.routes,
            dialogues=kept.dialogues,
            served=kept.served,
        )
