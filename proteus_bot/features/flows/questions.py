"""A flow's questions: how one is shown, and which of the flow's mail answers it."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from proteus_bot.answers import Ambiguous, Invalid, Question, Reader, takes_any_text
from proteus_bot.answers.choices import matching
from proteus_bot.chat import NOWHERE, TELEGRAM, Button, has_group_limits, is_person
from proteus_bot.features.flows.held import Asked, HeldFlow, Waits
from proteus_bot.features.flows.journal import Ending, Entry, Unfit, mark_of
from proteus_bot.features.flows.mailbox import acknowledge
from proteus_bot.messaging import flows, take_overs
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Asking, Incoming
from proteus_bot.sent import UserMessage
from proteus_bot.store import Item

KEPT_CHARS = 300
MAX_FILES = 100
_SHORT_LABEL = 12
_MOST_TIDIED = 10
_PAUSED_SECONDS = 600.0  # between looks, in case the news of a hand-back is lost


class Unanswered(TimeoutError):
    pass


class Cancelled(Waits):
    """By the key under a question."""


class Questions:
    """`mail` is what may bear on the open question. What is used is taken out of it."""

    def __init__(self, flow: HeldFlow, mail: list[tuple[Item, flows.Mail]]) -> None:
        self._flow, self._journal, self._mail = flow, flow.journal, mail

    async def ask(self, text: str, question: Question, problem: str = "", *, seconds: float) -> Any:
        flow = self._flow
        if not is_person(flow.user) or flow.chat == NOWHERE:
            raise RuntimeError("This flow has nobody to ask, as no person has begun it.")
        async with flow.operation():
            options, mark = question.options(flow.texts), mark_of(text, question.name)
            entry = self._journal.replay("ask", mark)
            if entry is None:
                until, flow.state.showing = flow.session.now() + seconds, 0
                lacks_zone = bool(question.zone_decides and not await flow.parts.zone_of(flow.user))
                flow.state.asked = Asked(lacks_zone=lacks_zone)
                await flow.check_rights()
                self._show(text, question, problem, len(self._journal.entries))
                self._journal.begin(Entry("ask", mark, text[:KEPT_CHARS], until, mark_of(*options)))
                raise Waits
            if entry.ending is None and (
                entry.options != mark_of(*options) or self._journal.is_replaying
            ):
                raise Unfit(f"Its open question {entry.name!r} has other choices.")
            ending = entry.ending or await self._read_mail(text, question, entry, seconds)
            if ending.outcome != "option":
                return flow.result_of(ending)
            if ending.value not in options:
                raise Unfit(f"Its question {entry.name!r} lacks the choice that was made.")
            return options[ending.value]

    async def _read_mail(
        self, text: str, question: Question, entry: Entry, seconds: float
    ) -> Ending:
        flow, asked, problem = self._flow, self._flow.state.asked, None
        number, now = self._journal.position - 1, flow.session.now()
        is_staffs = flow.until(entry) <= now and await flow.parts.take_overs.of(flow.chat)
        is_timeless = is_staffs or asked.is_paused
        is_anew = any(isinstance(mail, flows.AskAgain) for _, mail in self._mail)
        while self._mail and (is_timeless or _given_at(*self._mail[0]) < flow.until(entry)):
            item, mail = self._mail.pop(0)
            flow.session.consume([item])
            if isinstance(mail, flows.AskAgain) and mail.was_paused:
                asked.until, asked.is_paused = now + seconds, False
            files, caller, refusal = len(asked.files), flow.state.caller, None
            try:
                if isinstance(mail, flows.Closed) and asked.files:
                    return await self._accept_files(question)
                if isinstance(mail, flows.Chosen | flows.Typed) and (
                    ending := await self._accept(mail, text, question)
                ):
                    self._close_for_staff(mail, ending, entry, question)
                    return ending
            except Invalid as reason:
                refusal = reason
            if isinstance(mail, flows.Typed) and mail.is_with_staff and files == len(asked.files):
                flow.state.caller = caller
                if not (_is_reply(mail) or isinstance(refusal, Ambiguous)):
                    flow.session.stage(*mail.sent_back())
                    continue  # it was no attempt at an answer
                self._show_staff(mail, entry)
                for origin in (one.origin for one in mail.messages if one.origin.receipt):
                    flow.parts.outbox.say(flow.session, flow.chat, Reply("", to=origin))
            problem = str(refusal) if refusal else problem or ""
        if flow.until(entry) <= now:
            if is_staffs:
                asked.until, asked.is_paused = now + _PAUSED_SECONDS, True
                raise Waits
            if not asked.is_paused:
                return await self._run_out(question)
            asked.until, asked.is_paused, problem = now + seconds, False, problem or ""
            is_anew = True
        if problem is not None:
            flow.state.showing += 1
            self._show(text, question, problem, number, is_repeat=not is_anew)
        raise Waits

    def _close_for_staff(
        self, mail: flows.Chosen | flows.Typed, ending: Ending, entry: Entry, question: Question
    ) -> None:
        """During a hand-off. Words that any message would pass for are shown to staff as well."""
        if not (isinstance(mail, flows.Typed) and mail.is_with_staff):
            return
        self._flow.announce("working")
        if ending.outcome == "value" and takes_any_text(question) and not _is_reply(mail):
            self._show_staff(mail, entry)

    def _show_staff(self, typed: flows.Typed, entry: Entry) -> None:
        """As an answer, which neither a filter nor the model gets."""
        copies = (take_overs.Unanswered(message, entry.name) for message in typed.messages)
        self._flow.session.stage(*(take_overs.divert(self._flow.chat, copy) for copy in copies))

    async def _run_out(self, question: Question) -> Ending:
        """Files that have come count, though nobody has said that they are all."""
        flow = self._flow
        flow.announce("working")
        with suppress(Invalid):
            if flow.state.asked.files:
                return await self._accept_files(question)
        return self._journal.end("error", flow.values.write_error(Unanswered("No answer came.")))

    async def _accept(
        self, mail: flows.Chosen | flows.Typed, text: str, question: Question
    ) -> Ending | None:
        """None while more files may come. Raises `Invalid`."""
        flow, options = self._flow, question.options(self._flow.texts)
        if isinstance(mail, flows.Chosen):
            await acknowledge(flow.parts, mail, "accepted")
            label = list(options)[mail.choice]
            flow.announce("working")
        else:
            message = self._as_one(mail.messages)
            flow.take(mail.messages)
            if message.text == flow.texts.flow_cancel:
                raise Cancelled
            if question.takes_many and (message.files or flow.state.asked.files):
                return await self._gather(mail.messages, question)
            value = await self._read(mail.messages, question, text)
            label = next((label for label, one in options.items() if one is value), "")
            if not label:
                return self._end_with(value, message, question)
            if question.takes_many:  # its conversation is still passing messages on
                flow.announce("working")
        if flow.chat.channel == TELEGRAM and not self._has_keyboard(question):
            key = flows.question_key(flow.id, self._journal.position - 1, flow.state.showing)
            flow.afterwards.append(
                Reply(f"{text}\n\n→ {_as_text(label)}", is_markdown=True, key=key)
            )
        return self._journal.end("option", label, label)

    async def _gather(self, messages: list[Incoming], question: Question) -> Ending | None:
        """Nothing marks the last file: an app sends ten to an album, each once it is uploaded."""
        flow, message = self._flow, self._as_one(messages)
        if message.files:
            flow.state.asked.files += messages
        done = [flow.texts.flow_done_button]
        is_done = not message.files and matching(message.text, done, loosely=True)
        is_full = len(flow.state.asked.files) >= MAX_FILES
        return await self._accept_files(question) if is_done or is_full else None

    async def _accept_files(self, question: Question) -> Ending:
        """If they are `Invalid`, the person begins afresh."""
        messages, self._flow.state.asked.files = self._flow.state.asked.files, []
        return self._end_with(
            await self._read(messages, question), self._as_one(messages), question
        )

    async def _read(self, messages: list[Incoming], question: Question, text: str = "") -> Any:
        """In UTC if the question said so, though a zone may have become known since."""
        flow = self._flow
        zone = None if flow.state.asked.lacks_zone else await flow.parts.zone_of(flow.user)
        return question.read(self._as_one(messages), self._reader(messages[0].sent_at, zone, text))

    def _reader(self, at: float, zone: str | None, text: str) -> Reader:
        now = datetime.fromtimestamp(at, ZoneInfo(zone or "UTC"))
        return Reader(self._flow.texts, self._flow.user.language, now, bool(zone), text)

    def _end_with(self, value: Any, message: UserMessage, question: Question) -> Ending:
        if question.takes_many:  # its conversation is still passing messages on
            self._flow.announce("working")
        files = ", ".join(f"{file.name} ({file.mime_type})" for file in message.files)
        shown = (message.text or files)[:KEPT_CHARS] or question.name
        return self._journal.end("value", self._flow.values.write(value), shown)

    def _as_one(self, sent: list[Incoming]) -> UserMessage:
        parts = self._flow.parts
        messages = [parts.contexts.originals.message_of(one) or UserMessage() for one in sent]
        text = "\n".join(message.text for message in messages if message.text)
        if self._flow.chat.is_group:
            text = re.sub(rf"(?i)@{re.escape(parts.username)}\b", "", text)
        files = tuple(file for message in messages for file in message.files)
        return replace(messages[0], text=text.strip(), files=files)

    def _has_keyboard(self, question: Question) -> bool:
        chat = self._flow.chat
        return bool(question.request) and chat.channel == TELEGRAM and not has_group_limits(chat)

    def _show(
        self, text: str, question: Question, problem: str, number: int, *, is_repeat: bool = False
    ) -> None:
        flow, texts = self._flow, self._flow.texts
        labels = dict(enumerate(question.options(texts)))
        if files := flow.state.asked.files:
            text = _as_text(texts.flow_more_files.format(count=len(self._as_one(files).files)))
            labels = {flows.DONE: texts.flow_done_button}
        is_unprompted = flow.chat.channel != TELEGRAM and not flow.state.caller
        hint = texts.flow_reply if flow.chat.is_group and question.parsers else ""
        in_utc = self._reader(flow.session.now(), None, text)
        zone = question.note_on_zone(in_utc) if flow.state.asked.lacks_zone else ""
        reply = Reply(
            "\n\n".join(filter(None, [_as_text(problem), text, zone, hint])),
            is_markdown=True,
            key=flows.question_key(flow.id, number, flow.state.showing),
            asks=Asking(
                flow.id,
                str(flow.user.id),
                "asking",
                number,
                is_unprompted,
                question.takes_many,
                is_repeat,
            ),
        )
        if self._has_keyboard(question):
            share = {
                "text": getattr(texts, f"share_{question.request}"),
                f"request_{question.request}": True,
            }
            flow.say(replace(reply, keyboard=[share, [*labels.values(), texts.flow_cancel]]))
            return
        choices = [
            Button(label, flows.BUTTON, flows.button_data(flow.id, number, n))
            for n, label in labels.items()
        ]
        if flow.chat.channel != TELEGRAM:  # its caller types a label, or /cancel
            flow.say(replace(reply, buttons=choices))
            return
        width = 2 if all(len(label) <= _SHORT_LABEL for label in labels.values()) else 1
        rows = [choices[at : at + width] for at in range(0, len(choices), width)]
        cancel = Button(
            texts.flow_cancel, flows.BUTTON, flows.button_data(flow.id, number, flows.CANCEL)
        )
        flow.say(replace(reply, buttons=[*rows, cancel]))
        shown = [*flow.state.with_buttons, (number, flow.state.showing)]
        flow.state.with_buttons = shown[-_MOST_TIDIED:]


def _is_reply(typed: flows.Typed) -> bool:
    return typed.messages[0].answers is not None


def _given_at(item: Item, mail: flows.Mail) -> float:
    if isinstance(mail, flows.AskAgain) and mail.was_paused:
        return 0.0  # it is never too late
    return min(item.at, mail.messages[0].sent_at) if isinstance(mail, flows.Typed) else item.at


def _as_text(words: str) -> str:
    """Within Markdown."""
    return re.sub(r"([\\`*_\[\]<>|~$#&])", r"\\\1", words)
