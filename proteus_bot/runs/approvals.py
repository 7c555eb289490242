"""The referee of each wait for a verdict: one session for each call that needs approval.

Presses, a withdrawal and the expiry queue up in it, so the first valid one wins on any number of
replicas, and none waits behind a busy chat. When an edit passes a call on to other approvers, their
presses wait until the first referee has let go, since it may still have a denial.
"""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from proteus_bot.agent import Approvers, Context, PendingCall
from proteus_bot.agent.edits import Objection
from proteus_bot.agent.state import CallState
from proteus_bot.chat import NOWHERE, Chat, User, as_chat, is_person
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging import cards, staff_talk
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.card_lines import name_on_card
from proteus_bot.messaging.cards import PRESS, Approval, Card, Press, PressOutcome
from proteus_bot.messaging.channel import Channel, Channels, Reply
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper, ChatProcessor
from proteus_bot.messaging.entries import ENTRY, Origin, Wake, in_language
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.readers import language_in
from proteus_bot.runs.card_prompts import CardPrompts
from proteus_bot.runs.card_slots import CardSlots
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Item, Post, Put, Release, SessionStore, Writes
from proteus_bot.tracing import find_tracer

log = get_logger(__name__)

_OPEN_CARDS = "card/"
"""Among a staff group's data, so that its cards follow it to a new id."""
_PASSING_ON_SECONDS = 0.25
TOO_MANY = "It needs approval, and too many requests are already waiting."
_NOBODY_TO_ASK = "It needs approval, and nobody who may give that can be asked from here."
_UNDELIVERED = "It needs approval, and its card could not be delivered to anyone."

_Notice = Literal["card_unknown", "card_unfulfilled", "card_not_run", "card_not_passed_on"]


class Approvals(ChatProcessor, ChatKeeper):
    """Puts calls to their approvers as cards, and wakes the parked run with the verdict."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        outbox: Outbox,
        access: Access,
        alerts: Alerts,
        languages: Languages,
        lifetime: float,
    ) -> None:
        self._store, self._channels, self._outbox, self._access = store, channels, outbox, access
        self._alerts, self._languages, self._lifetime = alerts, languages, lifetime

    async def draft(
        self, session: HeldSession, call: PendingCall, asker: User, chat: Chat
    ) -> Approval | str:
        """The approval that a call needs, or for the model, why it cannot have one."""
        places = await self._places(call.approvers, asker, chat)
        places = [one for one in places if one.channel in self._channels and one != NOWHERE]
        if not places:
            return _NOBODY_TO_ASK
        slot = None
        if is_person(asker) and not (
            slot := await CardSlots(self._store, asker).take(session, call.id)
        ):
            return TOO_MANY
        expires_at = session.now() + self._lifetime
        approval = Approval(
            secrets.token_hex(16), call, asker, chat, session.id, places, expires_at, slot
        )
        for place in places:
            is_askers = place.key == chat.key
            language = asker.language if is_askers else await language_in(self._store, place)
            approval.languages[place.key] = language
        return replace(approval, traceparent=find_tracer().traceparent())

    def open(self, session: HeldSession, approval: Approval) -> None:
        """Stages it, to be committed together with the parked run."""
        session.stage(nudge(f"{cards.LANE}:{approval.id}"))  # makes it set its timer
        if approval.slot:
            slots = CardSlots(self._store, approval.asker)
            session.stage(slots.hold(approval.slot, approval.call.id, self._lifetime))
        self._show(session, Card(approval))

    def follow_up(self, session: HeldSession, context: Context, call: CallState) -> None:
        """A card that says "Approved" must not be the last that its readers hear of a failure."""
        if call.outcome in (None, "ok") or not call.request:
            return
        notice: _Notice = "card_unknown" if call.outcome == "unknown" else "card_unfulfilled"
        self._notify(session, call.approved_in, notice, call.request, context.user, context.chat)

    def say_not_run(self, session: HeldSession, approval: Approval) -> None:
        """To those who have just approved a call whose asker has lost access."""
        self._notify(
            session, approval.readers, "card_not_run", approval.call, approval.asker, approval.chat
        )

    def _notify(
        self,
        session: HeldSession,
        places: Sequence[tuple[Chat, str | None]],
        notice: _Notice,
        call: PendingCall,
        asker: User,
        asked_in: Chat,
    ) -> None:
        """Tells a card's readers, each in their language. Their replies to that are talk."""
        name = name_on_card(asker)
        for place, language in places:
            title = self._languages.pick(call.title, language) or call.tool
            words = getattr(self._languages.texts(language), notice).format(tool=title, name=name)
            self._outbox.say(session, place, Reply(words), "notice", asker)
            session.stage(staff_talk.mark(words))
            if place.key == asked_in.key:
                session.stage(staff_talk.mark_for_asker(words, asker))

    def chat_of(self, session: HeldSession, item: Item) -> Chat:
        return PRESS.decode(item.body).origin.chat

    async def process(self, session: HeldSession) -> Release:
        found = await cards.find_approval(self._store, session.id.partition(":")[2])
        approval = found if isinstance(found, Approval) else None
        presses = [(item, PRESS.decode(item.body)) for item in session.items if item.body]
        if approval and approval.follows and presses:
            fate = await cards.fate_of(self._store, approval.follows)
            if fate == "ended":
                self._close(session, Card(approval, "withdrawn"))
                approval = None
            elif fate == "open" and all(press.ruling != "withdrawn" for _, press in presses):
                return Release(session.now() + _PASSING_ON_SECONDS, waiting=True)
        outcomes: list[tuple[Press, PressOutcome]] = []
        prompts = CardPrompts(session, self._outbox, self._languages)
        for item, press in presses:
            in_time = approval if approval and item.at < approval.expires_at else None
            if press.ruling in ("undelivered", "moved"):
                if press.ruling == "moved":
                    prompts.lapse_all()
                approval = approval and await self._hear(session, approval, press)
            elif press.judgement:
                approval = approval and self._revise(session, prompts, approval, press.judgement)
            elif press.ruling in ("typed", "cancelled"):
                may_decide = bool(in_time and await self._may_decide(press, in_time))
                reason = prompts.hear(in_time, await self._in_own_language(press), may_decide)
                if reason and in_time:
                    self._close(session, Card(in_time, "denied", press.origin.user, reason))
                    approval = None
            elif in_time is None:
                outcomes.append((press, "closed"))
            elif refusal := await self._refusal(press, in_time, prompts):
                outcomes.append((press, refusal))
            else:
                approval = await self._obey(session, prompts, in_time, press)
                outcomes.append((press, "accepted"))
        # As of the claim: a press that has come since then may still be in time.
        if approval and approval.expires_at <= session.claimed_at:
            self._close(session, Card(approval, "expired"))
            approval = None
        if approval is None:
            prompts.end()
        prompts.stage()
        session.consume(session.items)
        if outcomes := [(press, o) for press, o in outcomes if press.ruling != "withdrawn"]:
            await session.commit()  # the decision stands, whatever becomes of the answers
            await asyncio.gather(*(self._acknowledge(*outcome) for outcome in outcomes))
        return Release(approval.expires_at if approval else None)

    async def _refusal(
        self, press: Press, approval: Approval, prompts: CardPrompts
    ) -> PressOutcome | None:
        if press.ruling == "withdrawn":
            return None
        if not await self._may_decide(press, approval):
            return "forbidden"
        is_refusal = press.ruling in ("denied", "reason")
        if not prompts.is_current(approval, press.revision, is_refusal=is_refusal):
            return "outdated"
        if press.ruling == "reason" and approval.call.approvers.asker_alone:
            return "forbidden"
        if press.ruling == "edit" and press.argument >= len(approval.call.editable):
            return "forbidden"
        return None

    async def _obey(
        self, session: HeldSession, prompts: CardPrompts, approval: Approval, press: Press
    ) -> Approval | None:
        """The approval as it is after a press that counts. None if that ends it."""
        match press.ruling:
            case "approved" | "denied" | "withdrawn" as verdict:
                caller = press.origin if press.origin.receipt else None
                self._close(session, Card(approval, verdict, press.origin.user, press.text), caller)
                if verdict != "withdrawn":
                    prompts.drop_own(press.origin.user)
                return None
        argument = approval.call.editable[press.argument] if press.ruling == "edit" else None
        prompts.begin(approval, (await self._in_own_language(press)).origin, argument)
        return approval

    def _revise(
        self,
        session: HeldSession,
        prompts: CardPrompts,
        approval: Approval,
        judgement: PendingCall | Objection,
    ) -> Approval | None:
        """The approval as it is once the run has judged an edit. None if others must now decide."""
        if isinstance(judgement, Objection):
            prompts.conclude(approval, judgement, is_kept=True)
            return approval
        if revised := approval.revised(judgement):
            self._show(session, Card(revised))
        else:  # the run has left this wait, and its slot is the next card's
            session.stage(cards.spent(approval, is_passed_on=True), *self._listings(approval, None))
            call = replace(judgement, approvers=approval.call.approvers)
            passed = replace(approval, call=call, revision=approval.revision + 1)
            self._show(session, Card(passed, "passed_on"))
        prompts.conclude(approval, None, is_kept=revised is not None)
        return revised

    async def _acknowledge(self, press: Press, outcome: PressOutcome) -> None:
        if outcome != "accepted":  # only a refusal has words
            press = await self._in_own_language(press)
        await self._channel_of(press).acknowledge(press, outcome)

    async def _in_own_language(self, press: Press) -> Press:
        user = press.origin.user
        language = await language_in(self._store, Chat(user.id)) or user.language
        return replace(press, origin=in_language(press.origin, language))

    async def move(self, old: Chat, new: Chat) -> Writes:
        cards_there = ChatData(self._store, old).scan(_OPEN_CARDS)
        ids = [key.removeprefix(_OPEN_CARDS) async for key, _ in cards_there]
        return Writes.of(*(cards.news_post(one, new, "moved") for one in ids))

    async def _hear(self, session: HeldSession, approval: Approval, news: Press) -> Approval | None:
        """The approval as it is after that news of one of its places. None if that ends it."""
        chat = news.origin.chat
        if news.ruling == "moved":  # a card in the old chat can no longer be pressed
            session.stage(*self._listings(approval, None))
            approval = replace(approval, places=[chat])
            self._show(session, Card(approval))
            return approval
        approval = replace(approval, unreached=[*{*approval.unreached, chat}])
        if len(approval.unreached) < len(approval.places):
            session.stage(cards.kept(approval))
            return approval
        tool, chats = approval.call.tool, ", ".join(str(place.id) for place in approval.places)
        log.warning("The call to %s is denied, as its card could not be sent to %s", tool, chats)
        wake = Wake(approval.id, "answered", {"approved": False, "reason": _UNDELIVERED})
        self._end(session, approval, wake)
        call, asker = approval.call, approval.asker
        self._notify(
            session, approval.passed_from, "card_not_passed_on", call, asker, approval.chat
        )
        if approval.places != [approval.chat]:  # an asker who blocks the bot is nobody's trouble
            await self._alerts.tell(
                session,
                f"card:{chats}",
                lambda t: t.card_undelivered.format(tool=tool, chats=chats),
            )
        return None

    def _listings(self, approval: Approval, value: bytes | None) -> list[Put]:
        """The asker's own group needs none, since its move withdraws the card."""
        groups = [one for one in approval.places if one.is_group and one.key != approval.chat.key]
        return [ChatData(self._store, one).put(_OPEN_CARDS + approval.id, value) for one in groups]

    def _close(self, session: HeldSession, card: Card, caller: Origin | None = None) -> None:
        approval, verdict = card.approval, card.verdict
        by = f" by {card.by.id}" if card.by else ""
        log.info("The call to %s is %s%s", approval.call.tool, verdict, by)
        if verdict in ("expired", "withdrawn"):
            wake = Wake(approval.id, verdict)
        else:
            value = {"approved": verdict == "approved", "reason": card.reason}
            wake = Wake(approval.id, "answered", value, card.by, caller)
        self._end(session, approval, wake)
        self._show(session, card)

    def _end(self, session: HeldSession, approval: Approval, wake: Wake) -> None:
        session.stage(Post(approval.session, ENTRY.encode(wake)), cards.spent(approval))
        session.stage(*self._listings(approval, None))
        if approval.slot and session.now() < approval.expires_at:  # later it may be another's
            session.stage(CardSlots(self._store, approval.asker).free(approval.slot))

    def _show(self, session: HeldSession, card: Card) -> None:
        if not card.verdict:
            session.stage(cards.kept(card.approval), *self._listings(card.approval, b"1"))
        with find_tracer().under(card.approval.traceparent):
            for place in card.approval.places:
                self._outbox.say(session, place, card)
                session.stage(*self._marks(place, card))

    def _marks(self, place: Chat, card: Card) -> list[Put]:
        """So that replies to it are known as staff's talk. The asker's own are never that."""
        approval = card.approval
        is_askers = place.key == approval.chat.key
        if approval.call.approvers.asker_alone or (is_askers and not place.is_group):
            return []
        each = self._channels[place.channel].words_of(place, card)
        own = [staff_talk.mark_for_asker(words, approval.asker) for words in each if is_askers]
        return [*map(staff_talk.mark, each), *own]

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
        if user.is_anonymous or not await self._is_a_place(chat, approval):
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

    async def _is_a_place(self, chat: Chat, approval: Approval) -> bool:
        """A card for a group's old id goes to its new one."""
        if any(place.key == chat.key for place in approval.places):
            return True
        former = await self._access.former(chat)
        return former is not None and any(place.key == former.key for place in approval.places)


def _is_listed(user: User, approvers: Approvers) -> bool:
    return user.id in approvers.users or (approvers.owners and user.is_owner)
