"""The referee of each wait for a verdict: one session for each call that needs approval.

Presses, a withdrawal and the expiry queue up in it, so the first valid one wins on any number of
replicas, and none waits behind a busy chat.
"""

import asyncio
import logging
import secrets

from proteus_bot.agent import Approvers, PendingCall
from proteus_bot.chat import NOWHERE, Chat, User, as_chat
from proteus_bot.messaging import cards
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.cards import PRESS, Approval, Card, Press, PressOutcome
from proteus_bot.messaging.channel import Channel, Channels
from proteus_bot.messaging.chat_data import ChatProcessor
from proteus_bot.messaging.entries import ENTRY, Origin, Wake
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Item, Post, Release, SessionStore

log = logging.getLogger(__name__)


class Approvals(ChatProcessor):
    """Puts calls to their approvers as cards, and wakes the parked run with the verdict."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        outbox: Outbox,
        access: Access,
        lifetime: float,
    ) -> None:
        self._store, self._channels, self._outbox, self._access = store, channels, outbox, access
        self._lifetime = lifetime

    async def draft(
        self, session: HeldSession, call: PendingCall, asker: User, chat: Chat
    ) -> Approval | None:
        """The approval that a call needs, or None if nobody could give it."""
        places = await self._places(call.approvers, asker, chat)
        places = [one for one in places if one.channel in self._channels and one != NOWHERE]
        expires_at = session.now() + self._lifetime
        approval = Approval(
            secrets.token_hex(16), call, asker, chat, session.id, places, expires_at
        )
        return approval if places else None

    def open(self, session: HeldSession, approval: Approval) -> None:
        """Stages it, to be committed together with the parked run."""
        session.stage(nudge(f"{cards.LANE}:{approval.id}"))  # makes it set its timer
        self._show(session, Card(approval))

    def chat_of(self, session: HeldSession, item: Item) -> Chat:
        return PRESS.decode(item.body).origin.chat

    async def process(self, session: HeldSession) -> Release:
        found = await cards.find_approval(self._store, session.id.partition(":")[2])
        approval = found if isinstance(found, Approval) else None
        outcomes: list[tuple[Press, PressOutcome]] = []
        for item in (item for item in session.items if item.body):
            press = PRESS.decode(item.body)
            if approval is None or item.at >= approval.expires_at:
                outcomes.append((press, "closed"))
            elif press.ruling == "withdrawn" or await self._may_decide(press, approval):
                caller = press.origin if press.origin.receipt else None
                self._close(session, Card(approval, press.ruling, press.origin.user), caller)
                approval = None
                outcomes.append((press, "accepted"))
            else:
                outcomes.append((press, "forbidden"))
        # As of the claim: a press that has come since then may still be in time.
        if approval and approval.expires_at <= session.claimed_at:
            self._close(session, Card(approval, "expired"))
            approval = None
        session.consume(session.items)
        if outcomes := [(press, o) for press, o in outcomes if press.ruling != "withdrawn"]:
            await session.commit()  # the decision stands, whatever becomes of the answers
            await asyncio.gather(*(self._channel_of(p).acknowledge(p, o) for p, o in outcomes))
        return Release(approval.expires_at if approval else None)

    def _close(self, session: HeldSession, card: Card, caller: Origin | None = None) -> None:
        approval, verdict = card.approval, card.verdict
        by = f" by {card.by.id}" if card.by else ""
        log.info("The call to %s is %s%s", approval.call.tool, verdict, by)
        if verdict in ("expired", "withdrawn"):
            wake = Wake(approval.id, verdict)
        else:
            value = {"approved": verdict == "approved"}
            wake = Wake(approval.id, "answered", value, card.by, caller)
        session.stage(Post(approval.session, ENTRY.encode(wake)))
        self._show(session, card)

    def _show(self, session: HeldSession, card: Card) -> None:
        session.stage(cards.put_for(card))
        for place in card.approval.places:
            self._outbox.say(session, place, card)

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
