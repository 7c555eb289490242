"""A flow's questions: how one is shown, and which of the flow's mail answers it."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from proteus_bot.answers import Invalid, Question, Reader
from proteus_bot.chat import NOWHERE, TELEGRAM, Button, has_group_limits, is_person
from proteus_bot.features.flows.held import HeldFlow, Waits
from proteus_bot.features.flows.journal import Ending, Entry, Unfit, mark_of
from proteus_bot.messaging import flows
from proteus_bot.messaging.cards import Press
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Asking
from proteus_bot.sent import UserMessage
from proteus_bot.store import Item

KEPT_CHARS = 300
_SHORT_LABEL = 12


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
                await flow.check_rights()
                self._show(text, question, problem, len(self._journal.entries))
                self._journal.begin(Entry("ask", mark, text[:KEPT_CHARS], until, mark_of(*options)))
                raise Waits
            if entry.ending is None and (
                entry.options != mark_of(*options) or self._journal.is_replaying
            ):
                raise Unfit(f"Its open question {entry.name!r} has other choices.")
            ending = entry.ending or await self._read_mail(text, question, entry)
            if ending.outcome != "option":
                return flow.result_of(ending)
            if ending.value not in options:
                raise Unfit(f"Its question {entry.name!r} lacks the choice that was made.")
            return options[ending.value]

    async def _read_mail(self, text: str, question: Question, entry: Entry) -> Ending:
        flow, number, problem = self._flow, self._journal.position - 1, None
        while self._mail and _given_at(*self._mail[0]) < entry.until:
            item, mail = self._mail.pop(0)
            flow.session.consume([item])
            try:
                if isinstance(mail, flows.Chosen | flows.Typed):
                    return await self._accept(mail, text, question)
                problem = problem or ""
            except Invalid as reason:
                problem = str(reason)
        if entry.until <= flow.session.now():
            flow.announce("working")
            return self._journal.end(
                "error", flow.values.write_error(Unanswered("No answer came."))
            )
        if problem is not None:
            flow.state.showing += 1
            self._show(text, question, problem, number)
        raise Waits

    async def _accept(
        self, mail: flows.Chosen | flows.Typed, text: str, question: Question
    ) -> Ending:
        flow, options = self._flow, question.options(self._flow.texts)
        if isinstance(mail, flows.Chosen):
            label = list(options)[mail.choice]
            flow.announce("working")
            press = Press(mail.origin, "approved", mail.press)
            await flow.parts.channels[flow.chat.channel].acknowledge(press, "accepted")
        else:
            origin, message = mail.messages[-1].origin, self._as_one(mail)
            flow.state.caller = origin if origin.receipt else flow.state.caller
            if message.text == flow.texts.flow_cancel:
                raise Cancelled
            zone = ZoneInfo(await flow.parts.zone_of(flow.user) or "UTC")
            written_at = datetime.fromtimestamp(mail.messages[0].sent_at, zone)
            value = question.read(message, Reader(flow.texts, flow.user.language, written_at))
            label = next((label for label, one in options.items() if one is value), "")
            if not label:
                files = ", ".join(f"{file.name} ({file.mime_type})" for file in message.files)
                shown = (message.text or files)[:KEPT_CHARS] or question.name
                return self._journal.end("value", flow.values.write(value), shown)
        if flow.chat.channel == TELEGRAM and not self._has_keyboard(question):
            key = flows.question_key(flow.id, self._journal.position - 1, flow.state.showing)
            flow.afterwards.append(
                Reply(f"{text}\n\n→ {_as_text(label)}", is_markdown=True, key=key)
            )
        return self._journal.end("option", label, label)

    def _as_one(self, typed: flows.Typed) -> UserMessage:
        parts = self._flow.parts
        messages = [
            parts.contexts.originals.message_of(one) or UserMessage() for one in typed.messages
        ]
        text = "\n".join(message.text for message in messages if message.text)
        if self._flow.chat.is_group:
            text = re.sub(rf"(?i)@{re.escape(parts.username)}\b", "", text)
        files = tuple(file for message in messages for file in message.files)
        return replace(messages[0], text=text.strip(), files=files)

    def _has_keyboard(self, question: Question) -> bool:
        chat = self._flow.chat
        return bool(question.request) and chat.channel == TELEGRAM and not has_group_limits(chat)

    def _show(self, text: str, question: Question, problem: str, number: int) -> None:
        flow, texts = self._flow, self._flow.texts
        labels = list(question.options(texts))
        is_unprompted = flow.chat.channel != TELEGRAM and not flow.state.caller
        hint = texts.flow_reply if flow.chat.is_group and not labels else ""
        reply = Reply(
            "\n\n".join(filter(None, [_as_text(problem), text, hint])),
            is_markdown=True,
            key=flows.question_key(flow.id, number, flow.state.showing),
            asks=Asking(flow.id, str(flow.user.id), "asking", number, is_unprompted),
        )
        if self._has_keyboard(question):
            share = {
                "text": getattr(texts, f"share_{question.request}"),
                f"request_{question.request}": True,
            }
            flow.say(replace(reply, keyboard=[share, [*labels, texts.flow_cancel]]))
            return
        choices = [
            Button(label, flows.BUTTON, flows.button_data(flow.id, number, n))
            for n, label in enumerate(labels)
        ]
        if flow.chat.channel != TELEGRAM:  # its caller types a label, or /cancel
            flow.say(replace(reply, buttons=choices))
            return
        width = 2 if all(len(label) <= _SHORT_LABEL for label in labels) else 1
        rows = [choices[at : at + width] for at in range(0, len(choices), width)]
        cancel = Button(
            texts.flow_cancel, flows.BUTTON, flows.button_data(flow.id, number, flows.CANCEL)
        )
        flow.say(replace(reply, buttons=[*rows, cancel]))


def _given_at(item: Item, mail: flows.Mail) -> float:
    return min(item.at, mail.messages[0].sent_at) if isinstance(mail, flows.Typed) else item.at


def _as_text(words: str) -> str:
    """Within Markdown."""
    return re.sub(r"([\\`*_\[\]<>|~$#&])", r"\\\1", words)
