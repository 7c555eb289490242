"""One session for each gated call. Presses, a withdrawal and the expiry queue up in it, so the
first valid one wins on any number of replicas, and none waits behind a busy chat."""

import asyncio
import logging
import re
import secrets
from collections.abc import Mapping

from proteus_bot.agent import Approvers, Chat, PendingCall, User
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.channel import Approval, Card, Channel, Press, PressOutcome
from proteus_bot.runtime.chats import as_chat
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import ENTRY, Origin, Verdict
from proteus_bot.runtime.outbox import Outbox
from proteus_bot.runtime.records import DAY
from proteus_bot.runtime.runner import Handler
from proteus_bot.store import Post, Put, Release, SessionStore

log = logging.getLogger(__name__)

LANE = "approval"
ID_PATTERN = re.compile(r"[0-9a-f]{32}")
_SCOPE = "approvals"
_SPENT = b"-"
_PRESSES_EACH = 5

_APPROVAL: Codec[Approval] = Codec(Approval)
_PRESS: Codec[Press] = Codec(Press)


def press_post(approval_id: str, press: Press, dedupe: str | None = None) -> Post:
    sender = str(press.origin.user.id)
    return Post(f"{LANE}:{approval_id}", _PRESS.encode(press), dedupe, sender, _PRESSES_EACH)


def withdrawal_post(approval: Approval) -> Post:
    press = Press(Origin(approval.asker, approval.chat), "withdrawn")
    return Post(f"{LANE}:{approval.id}", _PRESS.encode(press))


class Approvals(Handler):
    def __init__(
        self,
        store: SessionStore,
        channels: Mapping[str, Channel],
        outbox: Outbox,
        access: Access,
        lifetime: float,
    ) -> None:
        self._store, self._channels, self._outbox, self._access = store, channels, outbox, access
        self._lifetime = lifetime

    async def draft(
        self, hold: Hold, call: PendingCall, asker: User, chat: Chat
    ) -> Approval | None:
        """The approval that a call needs, or None if nobody could give it."""
        places = await self._places(call.approvers, asker, chat)
        places = [place for place in places if place.channel in self._channels]
        expires_at = hold.now() + self._lifetime
        approval = Approval(
            secrets.token_hex(16), call, asker, chat, hold.session, places, expires_at
        )
        return approval if places else None

    def open(self, hold: Hold, approval: Approval) -> None:
        """Stages it, to be committed together with the suspended run."""
        hold.staged.puts.append(Put(_SCOPE, approval.id, _APPROVAL.encode(approval)))
        hold.staged.posts.append(Post(f"{LANE}:{approval.id}", b""))  # makes it set its timer
        self._show(hold, Card(approval))

    async def find(self, approval_id: str) -> Approval | None:
        """The approval, while it is open."""
        [value] = await self._store.get(_SCOPE, approval_id)
        return None if value is None or value == _SPENT else _APPROVAL.decode(value)

    async def is_spent(self, approval_id: str) -> bool:
        return await self._store.get(_SCOPE, approval_id) == [_SPENT]

    async def handle(self, hold: Hold) -> Release:
        approval = await self.find(hold.session.removeprefix(f"{LANE}:"))
        outcomes: list[tuple[Press, PressOutcome]] = []
        for item in (item for item in hold.items if item.body):
            press = _PRESS.decode(item.body)
            if approval is None or item.at >= approval.expires_at:
                outcomes.append((press, "closed"))
            elif press.ruling == "withdrawn" or await self._may_decide(press, approval):
                by, caller = press.origin.user, press.origin if press.origin.receipt else None
                self._close(hold, approval, Verdict(approval.id, press.ruling, by, caller))
                approval = None
                outcomes.append((press, "accepted"))
            else:
                outcomes.append((press, "forbidden"))
        # As of the claim: a press that has come since then may still be in time.
        if approval and approval.expires_at <= hold.claimed_at:
            self._close(hold, approval, Verdict(approval.id, "expired"))
            approval = None
        hold.consume(hold.items)
        if outcomes := [(press, o) for press, o in outcomes if press.ruling != "withdrawn"]:
            await hold.commit()  # the decision stands, whatever becomes of the answers
            await asyncio.gather(*(self._channel_of(p).acknowledge(p, o) for p, o in outcomes))
        return Release(approval.expires_at if approval else None)

    def _close(self, hold: Hold, approval: Approval, verdict: Verdict) -> None:
        by = f" by {verdict.by.id}" if verdict.by else ""
        log.info("The call to %s is %s%s", approval.call.tool, verdict.ruling, by)
        hold.staged.puts.append(Put(_SCOPE, approval.id, _SPENT, DAY))
        hold.staged.posts.append(Post(approval.session, ENTRY.encode(verdict)))
        self._show(hold, Card(approval, verdict))

    def _show(self, hold: Hold, card: Card) -> None:
        for place in card.approval.places:
            hold.staged.posts += self._outbox.posts(place, card)

    def _channel_of(self, press: Press) -> Channel:
        return self._channels[press.origin.chat.channel]

    async def _places(self, approvers: Approvers, asker: User, chat: Chat) -> list[Chat]:
        # An anonymous admin presses under a real id, which no check could tie to the question.
        if asker.is_anonymous and (approvers.asker_alone or approvers.exclude_asker):
            return []
        if approvers.chat is not None:
            return [as_chat(approvers.chat, approvers.topic)]
        if chat.is_group or approvers.asker_alone:
            return [chat]
        if _is_listed(asker, approvers) and not approvers.exclude_asker:
            return [chat]
        # Nobody else can see a private chat, so the card goes to the approvers' own.
        people = {*approvers.users, *(await self._access.owners() if approvers.owners else ())}
        return [Chat(person) for person in sorted(people) if person != asker.id]

    async def _may_decide(self, press: Press, approval: Approval) -> bool:
        approvers, user, chat = approval.call.approvers, press.origin.user, press.origin.chat
        is_asker = user.id == approval.asker.id
        if user.is_anonymous or all(place.key != chat.key for place in approval.places):
            return False
        if is_asker and approvers.exclude_asker:
            return False
        if approvers.are_named:
            return _is_listed(user, approvers) or (
                approvers.admins and await self._channel_of(press).is_admin(chat, user)
            )
        if approvers.chat is not None:
            return True
        return press.has_access and (is_asker or approvers.exclude_asker)


def _is_listed(user: User, approvers: Approvers) -> bool:
    return user.id in approvers.users or (approvers.owners and user.is_owner)
