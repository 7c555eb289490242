"""The one way to wait.

Work that cannot go on is parked as data, and holds no slot and no coroutine. It has one `Wait` for
each thing that it waits for, and each has a deadline. However a wait ends, by an answer, its
deadline or a withdrawal, the parked session gets one `Wake`, which carries the value.

A wait that people can answer has a referee: a session of its own, in which answers, the withdrawal
and the deadline queue up, so that the first wins. A wait for a recovery needs none.
"""

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from proteus_bot.agent.edits import Edit
from proteus_bot.agent.state import CallState, RunState
from proteus_bot.messaging import flows
from proteus_bot.messaging.cards import Approval, Verdict, withdrawal_post
from proteus_bot.messaging.entries import ENTRY, Wake
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Post, Writes

_DENIALS = {
    "answered": "It was denied. Do not try it again unless you are asked to.",
    "expired": "Nobody approved it in time.",
    "withdrawn": "The request was withdrawn.",
}
_WITH_REASON = "It was denied, with the reason {}. Do not try it again unless you are asked to."
_DECIDERS = {"expired": "expiry", "withdrawn": "withdrawal"}


@dataclass(frozen=True, slots=True)
class ForVerdict:
    """A wait for a decision on one call. Its value has `approved`, and may have a `reason`.

    Before that, each edit wakes the run to have it judged, and leaves the wait as it is.
    """

    approval: Approval
    kind: Literal["verdict"] = "verdict"

    @property
    def id(self) -> str:
        return self.approval.id

    @property
    def own_deadline(self) -> None:
        """Its referee keeps the deadline, since a press may have come in time."""

    def yields_to_asker(self, order: str | None) -> bool:
        """Whether it is withdrawn when the asker gives that order, or with None writes again."""
        return self.approval.call.approvers.asker_alone

    def withdrawal(self, session_id: str) -> Post:
        return withdrawal_post(self.approval)

    @staticmethod
    def verdict(wake: Wake) -> Verdict | Literal["edited"]:
        if wake.ending != "answered":
            return wake.ending
        if "edit" in wake.value:
            return "edited"
        return "approved" if wake.value["approved"] is True else "denied"

    def hand_over(self, wake: Wake, run: RunState) -> CallState | None:
        """Gives the run what the wait ended with, and returns the call that this changed."""
        asking = (call for call in run.open_calls() if call.stage == "asking")
        call = next((call for call in asking if call.id == self.approval.call.id), None)
        by = _DECIDERS.get(wake.ending) or (str(wake.by.id) if wake.by else None)
        if call and self.verdict(wake) == "edited":
            name = wake.value["edit"]
            call.proposed = Edit(name, call.arguments.get(name), wake.value["to"], str(by))
            call.proposer = (wake.by and wake.by.name) or str(by)
        elif call:
            reason, call.proposed = (wake.value or {}).get("reason", ""), None
            if reason and wake.by:  # or it is the bot's own
                call.reason = reason
                reason = _WITH_REASON.format(json.dumps(reason, ensure_ascii=False))
            reason = reason or _DENIALS[wake.ending]
            call.decide(self.verdict(wake) == "approved", by, reason)
            approval = self.approval
            others = [reader for reader in approval.readers if reader[0].key != approval.chat.key]
            call.approved_in = [] if call.outcome else others
        return call


@dataclass(frozen=True, slots=True)
class ForRecovery:
    """A wait until a passing failure is worth looking at again. It ends as `expired`."""

    own_deadline: float
    is_hosts: bool
    """The model's host has failed, and not the author's code."""
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    tier: str = ""
    """The model that a profile has picked. Its outages are not those of the usual one."""
    kind: Literal["recovery"] = "recovery"

    def yields_to_asker(self, order: str | None) -> bool:
        return order is not None

    def withdrawal(self, session_id: str) -> Post:
        return Post(session_id, ENTRY.encode(Wake(self.id, "withdrawn")))

    def hand_over(self, wake: Wake, run: RunState) -> None:
        """The run just goes on."""


@dataclass(frozen=True, slots=True)
class ForFlow:
    """A wait for the end of a flow that a call has begun. Its value has `outcome` and `text`."""

    id: str
    call: str
    tool: str
    kind: Literal["flow"] = "flow"

    @property
    def own_deadline(self) -> None:
        """The flow keeps its own."""

    def yields_to_asker(self, order: str | None) -> bool:
        """A `/stop` goes to the flow itself, if that is talking to them (`dialogues.py`)."""
        return False

    def withdrawal(self, session_id: str) -> Writes:
        return flows.cancelling(self.id)

    def hand_over(self, wake: Wake, run: RunState) -> CallState | None:
        if call := next((call for call in run.open_calls() if call.id == self.call), None):
            call.end(wake.value["outcome"], wake.value["text"])
        return call


Wait = Annotated[ForVerdict | ForRecovery | ForFlow, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class Outage:
    """A row of passing failures that one run has met."""

    since: float
    billed: int = 0
    """The tries that cost tokens."""
    alone: int = 0
    """The tries that got a 500 while the host was answering others."""
    failed_at: float = 0.0
    authors_since: float | None = None
    """Since when it is the author's code that fails."""
    may_be_own: bool = False
    """The last was a 500, with which some hosts refuse one request every time."""


@dataclass(slots=True)
class Waiting:
    """All that one parked run waits for. It is stored in the state of the run's session."""

    waits: list[Wait] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)
    """The waits that we have asked to end, whose wakes are on their way."""
    outage: Outage | None = None

    @property
    def recoveries(self) -> list[ForRecovery]:
        return [wait for wait in self.waits if isinstance(wait, ForRecovery)]

    @property
    def approvals(self) -> list[Approval]:
        return [wait.approval for wait in self.waits if isinstance(wait, ForVerdict)]

    @property
    def flows(self) -> list[ForFlow]:
        return [wait for wait in self.waits if isinstance(wait, ForFlow)]

    def find(self, wake: Wake) -> Wait | None:
        """The wait that this ends. None if it was abandoned, or is another run's.

        A card may have been denied just as it was passed on. That ends the one which follows it.
        """
        heirs = (ForVerdict(one) for one in self.approvals if one.follows == wake.wait)
        return next((wait for wait in self.waits if wait.id == wake.wait), next(heirs, None))

    def is_ended_by(self, wake: Wake) -> bool:
        """False for an edit, after which its wait goes on."""
        wait = self.find(wake)
        return not (isinstance(wait, ForVerdict) and wait.verdict(wake) == "edited")

    def remove(self, wait: Wait) -> None:
        self.waits.remove(wait)
        self.closing = [other for other in self.closing if other != wait.id]

    def withdraw(self, session: HeldSession, waits: Iterable[Wait]) -> None:
        """Asks for their end. Each still gets its wake, which may be an answer that came first."""
        for wait in waits:
            if wait in self.waits and wait.id not in self.closing:
                self.closing.append(wait.id)
                session.stage(wait.withdrawal(session.id))

    def abandon(self, session: HeldSession) -> None:
        """Withdraws them all, for a run that will not go on whatever their wakes say."""
        self.withdraw(session, self.waits)
        self.waits, self.closing = [], []

    def drop_recoveries(self) -> None:
        """For a run that is trying again anyway. A wake that is on its way will find no wait."""
        for wait in self.recoveries:
            self.remove(wait)

    def keep_deadlines(self, session: HeldSession) -> float | None:
        """Wakes the waits whose own time has come, and says when the next one's will."""
        later = []
        for wait in self.waits:
            if wait.own_deadline is None or wait.id in self.closing:
                continue
            if wait.own_deadline > session.now():
                later.append(wait.own_deadline)
            else:
                self.closing.append(wait.id)
                session.stage(Post(session.id, ENTRY.encode(Wake(wait.id, "expired"))))
        return min(later, default=None)
