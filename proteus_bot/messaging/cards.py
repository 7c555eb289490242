"""Approval cards as channels see them: what one shows, and how a press reaches its approval."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from proteus_bot.agent import PendingCall
from proteus_bot.agent.edits import Objection
from proteus_bot.chat import NOBODY, Chat, User
from proteus_bot.messaging.entries import Origin
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Post, Put, SessionStore
from proteus_bot.tracing import Traceparent

LANE = "approval"
ID_PATTERN = re.compile(r"[0-9a-f]{32}")
_SCOPE = "approvals"
_SPENT, _PASSED_ON = b"-", b">"
_PRESSES_EACH = 5
MAX_REASON = 4096

Verdict = Literal["approved", "denied", "expired", "withdrawn"]
Wish = Literal["reason", "edit"]
"""A press that asks for a prompt."""
PressOutcome = Literal["accepted", "forbidden", "closed", "outdated"]


@dataclass(frozen=True, slots=True)
class Approval:
    """The question whether one call may run."""

    id: str
    call: PendingCall
    asker: User
    chat: Chat
    session: str
    """Where the run is parked."""
    places: list[Chat]
    """The chats that get its card. A press counts only there."""
    expires_at: float
    slot: str | None = None
    """Among its asker's open cards."""
    unreached: list[Chat] = field(default_factory=list)
    """The places where its card could not be delivered."""
    languages: dict[str, str | None] = field(default_factory=dict)
    """Of those who read it in each place, by the place's key."""
    traceparent: Traceparent = ""
    revision: int = 0
    """How often its card has been edited. A press counts only for the revision that it names."""
    follows: str = ""
    """The id of the approval that an edit has passed on to this one."""
    passed_from: list[tuple[Chat, str | None]] = field(default_factory=list)
    """That one's places, each with its language. They are told if this card reaches nobody."""

    @property
    def readers(self) -> list[tuple[Chat, str | None]]:
        """Each of its places, with the language that is read there."""
        return [(place, self.languages.get(place.key)) for place in self.places]

    def revised(self, call: PendingCall) -> "Approval | None":
        """For the call as an edit has left it. None if that needs other approvers."""
        if not call.approvers.are_same_as(self.call.approvers):
            return None
        return replace(self, call=call, revision=self.revision + 1, unreached=[])


@dataclass(frozen=True, slots=True)
class Card:
    """An approval as a message. With a verdict, it replaces the open card of that approval."""

    approval: Approval
    verdict: Verdict | Literal["passed_on"] | None = None
    """The last is for a call that an edit has given other approvers."""
    by: User | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Press:
    """What someone has pressed on a card or typed for its prompt, not yet checked."""

    origin: Origin
    ruling: Verdict | Wish | Literal["typed", "cancelled", "judged", "undelivered", "moved"]
    """The last three are the bot's own news: of an edit, and of the chat in `origin`."""
    id: str = ""
    has_access: bool = True
    revision: int = 0
    argument: int = 0
    """For `edit`: its place among the call's editable ones."""
    prompt: str = ""
    text: str = ""
    """What was typed, or the reason that comes with a denial."""
    judgement: PendingCall | Objection | None = None


PRESS: Codec[Press] = Codec(Press)
_APPROVAL: Codec[Approval] = Codec(Approval)


def press_post(approval_id: str, press: Press, dedupe: str | None = None) -> Post:
    sender = str(press.origin.user.id)
    return Post(f"{LANE}:{approval_id}", PRESS.encode(press), dedupe, sender, _PRESSES_EACH)


def withdrawal_post(approval: Approval) -> Post:
    press = Press(Origin(approval.asker, approval.chat), "withdrawn")
    return Post(f"{LANE}:{approval.id}", PRESS.encode(press))


def news_post(approval_id: str, chat: Chat, news: Literal["undelivered", "moved"]) -> Post:
    return Post(f"{LANE}:{approval_id}", PRESS.encode(Press(Origin(NOBODY, chat), news)))


def judgement_post(approval: Approval, judgement: PendingCall | Objection) -> Post:
    press = Press(Origin(NOBODY, approval.chat), "judged", judgement=judgement)
    return Post(f"{LANE}:{approval.id}", PRESS.encode(press))


def kept(approval: Approval) -> Put:
    """Its record, while it is open."""
    return Put(_SCOPE, approval.id, _APPROVAL.encode(approval))


def spent(approval: Approval, *, is_passed_on: bool = False) -> Put:
    """What takes the record's place for a day, once it has ended."""
    return Put(_SCOPE, approval.id, _PASSED_ON if is_passed_on else _SPENT, DAY)


async def fate_of(store: SessionStore, earlier: str) -> Literal["open", "ended", "passed_on"]:
    """Of an approval that the run has passed on. A denial may have reached its referee first."""
    [value] = await store.get(_SCOPE, earlier)
    return "passed_on" if value in (None, _PASSED_ON) else "ended" if value == _SPENT else "open"


async def open_approvals(
    store: SessionStore, after: str | None, limit: int
) -> tuple[list[Approval], str | None]:
    """Those among the next `limit` records, and the next `after` if there may be more."""
    page, found = await store.scan(_SCOPE, after=after, limit=limit), []
    for _, value in page:
        if value not in (_SPENT, _PASSED_ON):
            with suppress(ValueError):
                found.append(_APPROVAL.decode(value))
    return found, page[-1][0] if len(page) == limit else None


async def find_approval(
    store: SessionStore, approval_id: str
) -> Approval | Literal["spent"] | None:
    if not ID_PATTERN.fullmatch(approval_id):
        return None
    [value] = await store.get(_SCOPE, approval_id)
    if value is None:
        return None
    return "spent" if value in (_SPENT, _PASSED_ON) else _APPROVAL.decode(value)
