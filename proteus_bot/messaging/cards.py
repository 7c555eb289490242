"""Approval cards as channels see them: what one shows, and how a press reaches its approval."""

import re
from dataclasses import dataclass
from typing import Literal

from proteus_bot.agent import PendingCall
from proteus_bot.chat import Chat, User
from proteus_bot.messaging.entries import Origin
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Post, Put, SessionStore

LANE = "approval"
ID_PATTERN = re.compile(r"[0-9a-f]{32}")
_SCOPE = "approvals"
_SPENT = b"-"
_PRESSES_EACH = 5

Verdict = Literal["approved", "denied", "expired", "withdrawn"]
PressOutcome = Literal["accepted", "forbidden", "closed"]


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


@dataclass(frozen=True, slots=True)
class Card:
    """An approval as a message. With a verdict, it replaces the open card of that approval."""

    approval: Approval
    verdict: Verdict | None = None
    by: User | None = None


@dataclass(frozen=True, slots=True)
class Press:
    """Someone's decision on a card, not yet checked."""

    origin: Origin
    ruling: Verdict
    id: str = ""
    has_access: bool = True


PRESS: Codec[Press] = Codec(Press)
_APPROVAL: Codec[Approval] = Codec(Approval)


def press_post(approval_id: str, press: Press, dedupe: str | None = None) -> Post:
    sender = str(press.origin.user.id)
    return Post(f"{LANE}:{approval_id}", PRESS.encode(press), dedupe, sender, _PRESSES_EACH)


def withdrawal_post(approval: Approval) -> Post:
    press = Press(Origin(approval.asker, approval.chat), "withdrawn")
    return Post(f"{LANE}:{approval.id}", PRESS.encode(press))


def put_for(card: Card) -> Put:
    """The approval while it is open, and for a day after that a mark that it is spent."""
    if card.verdict:
        return Put(_SCOPE, card.approval.id, _SPENT, DAY)
    return Put(_SCOPE, card.approval.id, _APPROVAL.encode(card.approval))


async def find_approval(
    store: SessionStore, approval_id: str
) -> Approval | Literal["spent"] | None:
    if not ID_PATTERN.fullmatch(approval_id):
        return None
    [value] = await store.get(_SCOPE, approval_id)
    if value is None:
        return None
    return "spent" if value == _SPENT else _APPROVAL.decode(value)
