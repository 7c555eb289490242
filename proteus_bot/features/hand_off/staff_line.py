"""One customer's line to the staff group: finds it a place there, and sends its queue in order.

It has one send in the group's outbox at a time. So customers take turns, an erasure finds the rest
still in the queue, and a send that fails can go to a new topic or id ahead of those behind it.
"""

import secrets
from dataclasses import dataclass, replace

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.features.hand_off import sends
from proteus_bot.features.hand_off.case import Case, ForStaff, message_key, topic_key
from proteus_bot.features.hand_off.desk import Desk
from proteus_bot.logs import get_logger
from proteus_bot.messaging.chat_data import listed_in
from proteus_bot.messaging.deliveries import Delivery, ReportTo
from proteus_bot.messaging.outbox import has_waiting, post_of
from proteus_bot.messaging.take_overs import ROUTES, session_for
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Post, Put

log = get_logger(__name__)

_MOST_FAILURES = 3
_VANISHED = "It is no longer in the outbox."
REPORT_SECONDS = 600
"""How long a send's report is awaited before the outbox is looked at."""


def last_words(case: Case, remark: str) -> list[Post]:
    """Past the queue, for a place that the case will no longer have."""
    if case.place is None:
        return []
    last = [ForStaff("notice", f"{case.tag}\n{remark}")]
    last += [ForStaff("closeForumTopic")] if case.has_topic else []
    # Reported, so that no refusal is set aside and no new id gets them.
    report_to = ReportTo(session := session_for(case.chat), "last")
    parts = (sends.to_staff(case, case.place, send) for send in last)
    return [post_of(replace(part, report_to=report_to), sender=session) for part in parts]


@dataclass(frozen=True)
class StaffLine:
    desk: Desk
    session: HeldSession
    case: Case

    async def check(self) -> bool:
        """Frees the line if its send has vanished, as in the group's erasure. False after a day."""
        case = self.case
        age, place = self.session.now() - case.sending_since, case.place or case.making_topic_in
        if not (case.sending and place) or age < REPORT_SECONDS:
            return True
        if await has_waiting(self.desk.store, place):
            return age < DAY
        # Through the mailbox, where a true report that has just been posted is ahead of it.
        self.session.stage(ReportTo(self.session.id, case.sending).post(error=_VANISHED))
        return True

    async def send_next(self) -> None:
        case = self.case
        if case.sending or not (case.queue or case.deadline):
            return
        if (group := await self.desk.group()) is None:
            return
        if case.place and case.place.id != group.id:  # its message ids mean nothing there
            self._lose_place()
        if not (case.queue or (case.deadline and case.place is None)):
            return
        if case.place is None:
            channel = self.desk.channels[TELEGRAM]
            if not group.topic and await channel.may_have_topics(group):
                case.making_topic_in = group
            else:
                self._settle_in(group, has_topic=False)
        if case.place is None:
            part = sends.new_topic(case, group)
        else:
            part = sends.to_staff(case, case.place, case.queue[0])
        case.sending, case.sending_since = secrets.token_hex(8), self.session.now()
        part = replace(part, report_to=ReportTo(self.session.id, case.sending))
        self.session.stage(post_of(part, sender=self.session.id))

    async def take(self, delivery: Delivery) -> bool:
        """What became of the send. False if the group cannot be reached."""
        case, forum = self.case, self.case.making_topic_in
        case.sending, case.making_topic_in = "", None
        if delivery.error == _VANISHED:
            return True
        if delivery.moved_to:
            old = forum or case.place
            if old and old.id != delivery.moved_to.id:
                await self.session.write(await self.desk.access.move(old, delivery.moved_to))
        elif forum:
            if delivery.error:
                log.warning("A hand-off gets a reply chain, and no topic: %s", delivery.error)
            topic = int(delivery.made) if delivery.made else None
            self._settle_in(replace(forum, topic=topic), has_topic=bool(topic))
        elif delivery.error is None:
            self._note_sent(case.queue.pop(0), delivery.made)
        else:
            return self._mend(delivery.error.lower())
        return True

    def _note_sent(self, send: ForStaff, message_id: str) -> None:
        case = self.case
        if send.text:
            case.failures = 0
        if send == case.opening:
            case.root = int(message_id)
        if send.tag and case.place:
            key, kept = message_key(case.place, message_id), self.desk.kept_seconds
            self.session.stage(listed_in(case.chat, Put(ROUTES, key, send.tag.encode(), kept)))

    def _mend(self, error: str) -> bool:
        case, send = self.case, self.case.queue[0]
        if not (send.text or send.copies):  # the topic was open, closed or deleted already
            case.queue.pop(0)
        elif case.has_topic and any(one in error for one in ("thread not found", "topic_")):
            case.failures += 1
            if "topic_closed" in error and case.failures == 1:
                case.queue.insert(0, ForStaff("reopenForumTopic"))
            else:
                self._lose_place()
        elif send.copies:
            remark = self.desk.languages.texts(None).desk_file_lost
            caption = send.text.partition("\n")[2]
            case.queue[:1] = sends.notice(case, remark, caption)
        else:
            return False
        return case.failures <= _MOST_FAILURES

    def _lose_place(self) -> None:
        case = self.case
        if case.place and case.has_topic:
            self.session.stage(listed_in(case.chat, Put(ROUTES, topic_key(case.place), None)))
        case.place, case.has_topic, case.root = None, False, 0
        kept = ("words", "notice") if case.deadline else ("words",)
        case.queue = [send for send in case.queue if send.kind in kept]

    def _settle_in(self, place: Chat, *, has_topic: bool) -> None:
        case = self.case
        case.place, case.has_topic = place, has_topic
        if case.opening and case.opening not in case.queue:
            case.queue.insert(0, case.opening)
