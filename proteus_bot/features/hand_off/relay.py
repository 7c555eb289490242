"""One claim of a customer's hand-off session: takes in its mail, and commits what follows at once.

The case is a record among the chat's data, changed by compare-and-set, so an erasure ends it.
"""

import json
from dataclasses import replace
from typing import Literal

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.features.hand_off import briefings, sends
from proteus_bot.features.hand_off.case import (
    CASE,
    CASE_KEY,
    TOOL,
    Begin,
    Case,
    End,
    ForStaff,
    FromStaff,
    Line,
    Mail,
    topic_key,
)
from proteus_bot.features.hand_off.desk import Desk
from proteus_bot.features.hand_off.staff_line import REPORT_SECONDS, StaffLine, last_words
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.chat_data import ChatData, listed_in
from proteus_bot.messaging.deliveries import Delivery, ReportTo
from proteus_bot.messaging.entries import AddTurns, Asking, Incoming, chat_of, post_to, session_of
from proteus_bot.messaging.headers import unescape_headers
from proteus_bot.messaging.outbox import id_of_sent, post_of
from proteus_bot.messaging.take_overs import ROUTES, Unanswered, Untold, Withheld
from proteus_bot.messaging.topics import Topics, topics_in_use
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Put
from proteus_bot.telegram.rendering import Formatted
from proteus_bot.texts import Texts

log = get_logger(__name__)

MOST_WAITING = 100
MOST_WITHHELD = 20
_TO_CUSTOMER = "hand-off/"

Ending = Literal["done", "timeout", "unreachable", "deploy"]
_FOR_THE_MODEL: dict[Ending, str] = {
    "done": "They have handed it back.",
    "timeout": "It has come back because they were silent for too long.",
    "unreachable": "They could not be reached, and the user was told so.",
    "deploy": "It has come back before they had finished, and the user was told so.",
}


class Relay:
    def __init__(self, desk: Desk, session: HeldSession) -> None:
        self._desk, self._session, self._chat = desk, session, chat_of(session.id)
        self._data = ChatData(desk.store, self._chat)
        self._for_staff = desk.languages.texts(None)
        self._stored: bytes | None = None
        self._tag: str | None = None
        """Of the take-over, as it was read."""
        self._ended: str | None = None
        self._has_announced = False
        self.case: Case | None = None

    async def load(self) -> None:
        self._stored = await self._data.get(CASE_KEY)
        self._tag = await self._desk.take_overs.of(self._chat)
        case = self.case = CASE.decode(self._stored) if self._stored else None
        place = case and (case.place or case.making_topic_in)
        if case and place and await self._desk.has_left(place):
            await self._wind_down(case)

    def next_due(self) -> float | None:
        if (case := self.case) is None:
            return None
        check_at = self._session.now() + REPORT_SECONDS if case.sending else None
        return min(filter(None, [case.deadline, check_at]), default=None)

    async def take(self, mail: Mail) -> None:
        case = self.case
        match mail:
            case Begin() if mail.tag == self._tag:  # or it has been erased
                case = self._begin(mail)
                if self._desk.staff is None:
                    await self._wind_down(case)
            case FromStaff():
                await self._from_staff(mail)
            case _ if case is None:
                return
            case End(tag) if tag == case.tag:
                self.end(case, "done")
            case Unanswered(message, question) if question:
                self._show_answer(case, message, question)
            case Unanswered(message):
                await self._from_customer(case, message)
            case Untold(results) if lines := [f"{n}: {r}" for n, r in results if n != TOOL]:
                quote = briefings.clipped("\n".join(lines), briefings.SUMMARY_CHARS)
                self._tell_staff(case, self._for_staff.desk_calls, quote)
            case Withheld():
                self._withhold(case, mail)
            case Delivery(token) if token.startswith(_TO_CUSTOMER):
                self._note_refusal(case, mail)
            case Delivery(token) if token == case.sending:
                if not await StaffLine(self._desk, self._session, case).take(mail):
                    await self.fail(case, mail.error or "")

    async def go_on(self) -> None:
        if (case := self.case) is None:
            return
        if case.deadline and case.deadline <= self._session.now():
            if not (case.root or case.has_reply):
                await self._alert("Nothing has been delivered there in time.")
            self.end(case, "timeout")
        line = StaffLine(self._desk, self._session, case)
        if not await line.check():
            await self.fail(case, "A message has waited for a day to be delivered there.")
        await line.send_next()
        if self._ended:  # a flow's question may be paused in any topic
            topics = {None, *await topics_in_use(self._desk.store, self._chat)} - {case.chat.topic}
            others = (session_of(replace(self._chat, topic=topic)) for topic in topics)
            self._session.stage(*map(nudge, others))

    def stage(self) -> None:
        desk, session, case = self._desk, self._session, self.case
        if case is None:
            return
        if self._tag or self._has_announced:  # the model's words land only with no take-over
            left = None if self._ended == self._tag else self._tag
            session.stage(desk.take_overs.change(self._chat, self._tag, left))
        lifetime = desk.kept_seconds + (desk.timeout if case.deadline else 0)
        own = None if case.deadline else lifetime  # an open one must outlast any downtime
        session.stage(self._data.put(CASE_KEY, CASE.encode(case), own, self._stored))
        for key in (case.tag, *([topic_key(case.place)] if case.place and case.has_topic else [])):
            session.stage(listed_in(self._chat, Put(ROUTES, key, session.id.encode(), lifetime)))

    def _begin(self, order: Begin) -> Case:
        case = self.case = self.case or Case(order.tag, order.user, order.chat)
        case.tag, case.chat, case.root, case.failures = order.tag, order.chat, 0, 0
        case.user = order.user if order.user.name else replace(case.user, id=order.user.id)
        case.deadline, case.has_reply = self._session.now() + self._desk.timeout, False
        opening, *rest = sends.notice(case, self._for_staff.desk_opened, order.summary)
        case.opening = replace(opening, kind="opening")
        if case.has_topic:
            case.queue.append(ForStaff("reopenForumTopic"))
        elif not case.queue:
            case.place = None  # the group may have topics by now
        case.queue += [case.opening, *rest]
        early, case.withheld = case.withheld, []
        for words in early:
            self._withhold(case, words)
        return case

    async def _wind_down(self, case: Case) -> None:
        """A deploy has taken its staff away. What they have not got is the model's to answer."""
        waiting = [send.source for send in case.queue if send.source and case.deadline]
        if case.deadline or case.queue:
            self._session.stage(*last_words(case, self._for_staff.desk_done))
        briefings.take_back(case, len(waiting))
        self.end(case, "deploy")
        for message in waiting:
            await self._to_model(message)
        case.queue, case.sending, case.making_topic_in = [], "", None
        case.place, case.has_topic, case.root = None, False, 0

    async def _to_model(self, message: Incoming) -> None:
        topics = Topics(self._desk.store, chat := message.origin.chat)
        if not await topics.erasures():  # or it would come to lie behind their marks
            self._session.stage(post_to(chat, message), topics.listing())

    async def _from_customer(self, case: Case, message: Incoming) -> None:
        origin, outbox = message.origin, self._desk.outbox
        if not case.deadline:  # it was on its way here when the chat went back
            await self._to_model(message)
            return
        case.user, case.chat = origin.user, origin.chat
        if len(case.queue) >= MOST_WAITING:
            full = Reply(self._texts(case).mailbox_full, to=origin, failure="limit")
            minute = f"full:{self._session.id}:{self._session.now() // 60}"
            self._session.stage(
                *outbox.posts(origin.chat, full, None if origin.receipt else minute)
            )
            return
        outbox.say(self._session, origin.chat, Reply("", to=origin))  # a caller is owed an outcome
        text = self._pass_on(case, message)
        answered = replace(message, origin=replace(origin, receipt=None))
        case.queue[-1] = replace(case.queue[-1], source=answered)
        briefings.remember(case, Line("User", text))

    def _show_answer(self, case: Case, message: Incoming, question: str) -> None:
        """Only staff see it. What the model learns of an answer is for its flow to say."""
        if case.deadline and len(case.queue) < MOST_WAITING:
            self._pass_on(case, message)
            self._tell_staff(case, self._for_staff.desk_answered, question)

    def _pass_on(self, case: Case, message: Incoming) -> str:
        """Queues it for staff, and returns it in words."""
        if not message.raw:
            files = (f"({file.name})" for file in message.attachments)
            text = " ".join([*files, unescape_headers(message.text)])
            case.queue += sends.words(case, Formatted(text))
        elif message.edits:
            text = f"(edited) {sends.described(raw := json.loads(message.raw))}"
            case.queue += sends.words(case, sends.words_of(raw), self._for_staff.desk_edited)
        else:
            text = sends.described(raw := json.loads(message.raw))
            case.queue += sends.from_customer(case, raw)
        return text

    async def _from_staff(self, mail: FromStaff) -> None:
        desk, case, origin = self._desk, self.case, mail.origin
        texts, key = desk.languages.of(origin.user), f"{_TO_CUSTOMER}{origin.chat.id}/"
        key += str(origin.message_id)
        if mail.action == "note":
            return
        said = next((line.text for line in case.lines if line.key == key), None) if case else None
        if mail.action == "unsay":
            if said is not None or await id_of_sent(desk.store, self._chat, key):
                self._session.stage(desk.hint(origin, texts.desk_copy_stays))
        elif not (case and case.deadline and _is_for(case, mail)):
            self._session.stage(desk.hint(origin, texts.desk_not_open))
        elif mail.action == "done":
            self.end(case, "done")
        elif mail.action == "edit" and said is None:
            self._session.stage(desk.hint(origin, texts.desk_not_sent))
        elif mail.action == "edit" and not sends.words_of(mail.message).text:
            if said != sends.described(mail.message):  # or it never had a caption
                self._session.stage(desk.hint(origin, texts.desk_copy_stays))
        elif case.chat.channel != TELEGRAM and sends.kind_of(mail.message):
            self._tell_staff(case, self._for_staff.desk_text_only)
        else:
            self._to_customer(case, mail, key)

    def _to_customer(self, case: Case, mail: FromStaff, key: str) -> None:
        session, is_edit = self._session, mail.action == "edit"
        # From when it is sent, a "yes" is for staff, and not for a flow's question above it.
        asks = Asking("", "", "overtaken")
        if case.chat.channel == TELEGRAM:
            parts = sends.to_customer(case.chat, mail.message, key, is_edit=is_edit)
            if parts and not is_edit:
                parts[0] = replace(parts[0], asks=asks)
            report_to = ReportTo(session.id, key)
            session.stage(*(post_of(replace(part, report_to=report_to)) for part in parts))
        else:  # a caller gets an edit as a new message
            version = f"{key}@{mail.message.get('edit_date')}"
            reply = Reply(sends.words_of(mail.message).text, key=version, asks=asks)
            self._desk.outbox.say(session, case.chat, reply)
        briefings.remember(case, Line("Staff", sends.described(mail.message), key))
        case.deadline, case.has_reply = session.now() + self._desk.timeout, True

    def _note_refusal(self, case: Case, delivery: Delivery) -> None:
        if (error := delivery.error) is None:
            return
        lost = "\n".join(line.text for line in case.lines if line.key == delivery.token)
        case.lines = [line for line in case.lines if line.key != delivery.token]
        texts = self._for_staff
        remark = texts.desk_blocked if "blocked" in error else texts.desk_undelivered
        self._tell_staff(case, remark.format(reason=briefings.clipped(error, 200)), lost)

    def _withhold(self, case: Case, words: Withheld) -> None:
        if not case.deadline:
            if self._tag in (None, self._ended):
                self._announce(case, words)
            else:  # the next hand-off's `Begin` is behind it
                case.withheld.append(words)
            return
        has_room = len(case.withheld) < MOST_WITHHELD
        if has_room:
            case.withheld.append(words)
        remark = self._for_staff.desk_withheld if has_room else self._for_staff.desk_dropped
        self._tell_staff(case, remark, briefings.clipped(words.text, briefings.SUMMARY_CHARS))

    def _announce(self, case: Case, words: Withheld) -> None:
        reply, self._has_announced = Reply(words.text, is_markdown=True), True
        self._desk.announcer.announce(self._session, words.chat, reply, words.occasion, case.user)

    def end(self, case: Case, ending: Ending) -> None:
        if not case.deadline:
            return
        desk, session, texts = self._desk, self._session, self._texts(case)
        silence = texts.handed_back if case.has_reply else texts.staff_silent
        told = {"unreachable": texts.staff_unreachable, "timeout": silence}.get(
            ending, texts.handed_back
        )
        desk.outbox.say(session, case.chat, Reply(told))
        notes = briefings.notes_for(case, _FOR_THE_MODEL[ending], session.now())
        listing = Topics(desk.store, case.chat).listing()
        session.stage(post_to(case.chat, AddTurns(notes, is_next=True)), listing)
        for words in case.withheld:
            self._announce(case, words)
        staffs = self._for_staff
        case.queue += sends.notice(
            case, staffs.desk_done if ending == "done" else staffs.desk_timeout
        )
        if case.has_topic:
            case.queue.append(ForStaff("closeForumTopic"))
        case.deadline = case.opening = None
        case.lines, case.left_out, case.withheld, self._ended = [], 0, [], case.tag

    async def fail(self, case: Case, reason: str) -> None:
        if case.deadline:
            case.failed_at = self._session.now()
        self.end(case, "unreachable")
        case.queue, case.sending, case.making_topic_in = [], "", None
        await self._alert(reason)

    async def _alert(self, reason: str) -> None:
        group = self._desk.staff and self._desk.staff.id
        log.error("A hand-off could not reach the staff group %s: %s", group, reason)
        await self._desk.alerts.tell(
            self._session,
            f"staff:{group}",
            lambda texts: texts.staff_group_lost.format(chat=group, reason=reason),
        )

    def _tell_staff(self, case: Case, remark: str, quote: str = "") -> None:
        if len(case.queue) < 2 * MOST_WAITING:
            case.queue += sends.notice(case, remark, quote)

    def _texts(self, case: Case) -> Texts:
        return self._desk.languages.of(case.user)


def _is_for(case: Case, mail: FromStaff) -> bool:
    place: Chat | None = case.place if case.has_topic else None
    return mail.tag == case.tag if mail.tag else mail.origin.chat == place
