"""Asks an approver for a reason or for a new value, and reads what they type.

It is part of an approval's referee, so all that is typed and pressed comes in one order. A new
value goes to the parked run, which alone has the tool and the policy. Until that has judged it,
only a refusal counts.
"""

import re
import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from pydantic import NaiveDatetime
from pydantic_core import to_jsonable_python

from proteus_bot.agent.edits import Editable, Objection
from proteus_bot.chat import User
from proteus_bot.languages import Languages
from proteus_bot.messaging import staff_talk
from proteus_bot.messaging.card_lines import label_of, name_on_card
from proteus_bot.messaging.cards import Approval, Press
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import ENTRY, Origin, Wake
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.sent import UserMessage
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Post
from proteus_bot.texts import Texts
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.answers import Question, Reader

MAX_PROMPTS = 20
_LONGEST_PROBLEM = 1000  # with the question, a prompt stays one message
_STILL_TYPING_SECONDS = 600.0  # later, a plain message is more likely about something else
_TYPES: dict[str, Any] = {
    "boolean": bool,
    "integer": int,
    "number": float,
    "decimal": Decimal,
    "date": date,
    "time": time,
    "date-time": datetime,
}
_WITHOUT_ZONE = re.compile(r"[\d-]+[T ][\d:.]+")


@dataclass(frozen=True, slots=True)
class Prompt:
    """A question to one approver. `origin` is their latest press or message."""

    id: str
    origin: Origin
    revision: int
    argument: Editable | None
    """None asks for a reason."""
    asked_at: float = 0.0


@dataclass(slots=True)
class _State:
    prompts: list[Prompt] = field(default_factory=list)
    judging: Prompt | None = None
    """The one whose value is with the run."""


_STATE: Codec[_State] = Codec(_State)


class CardPrompts:
    """One approval's open prompts during one claim. They are its session's state."""

    def __init__(self, session: HeldSession, outbox: Outbox, languages: Languages) -> None:
        self._session, self._outbox, self._languages = session, outbox, languages
        self._id = session.id.partition(":")[2]
        self._state = _STATE.decode(session.state) if session.state else _State()

    def stage(self) -> None:
        state = self._state
        self._session.stage_state(_STATE.encode(state) if state.prompts or state.judging else b"")

    def is_current(self, approval: Approval, revision: int, *, is_refusal: bool) -> bool:
        """Whether the card that someone saw shows what would now run. A refusal runs nothing."""
        return revision == approval.revision and (is_refusal or self._state.judging is None)

    def begin(self, approval: Approval, origin: Origin, argument: Editable | None) -> None:
        """A person has one prompt on a card. Pressing twice repeats it, so either copy will do."""
        if origin.chat.topic is None:  # a press on an old card comes without it
            origin = replace(origin, chat=replace(origin.chat, topic=approval.places[0].topic))
        prompt = Prompt(secrets.token_hex(4), origin, approval.revision, argument)
        for own in self.drop_own(origin.user):
            if (own.revision, own.argument) == (prompt.revision, argument):
                prompt = replace(prompt, id=own.id)
        self._ask(approval, prompt)

    def hear(self, approval: Approval | None, press: Press, may_decide: bool) -> str | None:
        """Takes what was typed for a prompt. Returns it if it is a reason, which ends the card."""
        origin, texts = press.origin, self._languages.of(press.origin.user)
        own, judging = self._own(origin.user), self._state.judging
        if approval and judging and judging.id == press.prompt:
            self._tell(origin, judging.id, texts.edit_being_checked, approval)
            return None
        found = next((one for one in own if one.id == press.prompt), None)
        if found:
            self._drop(found)
        elif not own:  # it has lapsed, and now they know
            self._session.stage(_listening(origin).end(self._id))
        if not (approval and found):
            self._tell(origin, press.prompt, texts.prompt_closed, approval)
        elif press.ruling == "cancelled":
            self._tell(origin, found.id, texts.prompt_cancelled, approval)
        elif not may_decide:
            self._tell(origin, found.id, texts.not_your_decision, approval)
        elif not self.is_current(approval, found.revision, is_refusal=found.argument is None):
            self._tell(origin, found.id, texts.card_outdated, approval)
        else:
            return self._read(approval, replace(found, origin=origin), press.text)
        return None

    def _read(self, approval: Approval, prompt: Prompt, typed: str) -> str | None:
        from proteus_bot.answers import Invalid

        user, argument = prompt.origin.user, prompt.argument
        question, reader = self._question(approval, prompt)
        texts = reader.texts
        try:
            value = to_jsonable_python(question.read(UserMessage(typed), reader))
        except Invalid as problem:
            self._ask(approval, prompt, str(problem))
            return None
        if argument is None:
            self._tell(prompt.origin, prompt.id, texts.reason_taken, approval)
            return str(value)
        self._state.judging = prompt
        self._listen(prompt, approval.expires_at - self._session.now())
        wake = Wake(approval.id, "answered", {"edit": argument.name, "to": value}, user)
        self._session.stage(Post(approval.session, ENTRY.encode(wake)))
        return None

    def conclude(self, approval: Approval, objection: Objection | None, *, is_kept: bool) -> None:
        """Tells the editor what the run has made of their value."""
        prompt, self._state.judging = self._state.judging, None
        if prompt is None:
            return
        texts = self._languages.of(prompt.origin.user)
        if not self._own(prompt.origin.user):
            self._session.stage(_listening(prompt.origin).end(self._id))
        if objection and objection.cause == "invalid":
            self.drop_own(prompt.origin.user)
            self._ask(approval, prompt, _problem(objection, texts))
            return
        if objection is None:
            text = texts.edit_made if is_kept else texts.edit_passed_on
        elif objection.cause == "fixed":
            text = texts.edit_impossible
        elif objection.cause == "unreachable":
            text = texts.edit_nobody_to_ask
        else:
            text = texts.edit_forbidden.format(reason=objection.words[:_LONGEST_PROBLEM])
        self._tell(prompt.origin, prompt.id, text, approval)

    def drop_own(self, user: User) -> list[Prompt]:
        for prompt in (own := self._own(user)):
            self._drop(prompt)
        return own

    def lapse_all(self) -> None:
        for prompt in list(self._state.prompts):
            self._lapse(prompt)

    def end(self) -> None:
        prompt, self._state.judging = self._state.judging, None
        if prompt:
            self._session.stage(_listening(prompt.origin).end(self._id))
            texts = self._languages.of(prompt.origin.user)
            self._tell(prompt.origin, prompt.id, texts.prompt_closed, None)
        self.lapse_all()

    def _own(self, user: User) -> list[Prompt]:
        return [one for one in self._state.prompts if one.origin.user.id == user.id]

    def _question(self, approval: Approval, prompt: Prompt) -> tuple["Question", "Reader"]:
        from proteus_bot.answers import Reader, question_for  # it is slow to import

        user, argument = prompt.origin.user, prompt.argument
        texts, now = self._languages.of(user), datetime.fromtimestamp(self._session.now(), UTC)
        title = self._languages.pick(approval.call.title, user.language)[:200] or approval.call.tool
        if argument is None:
            asked, choices = texts.reason_prompt.format(tool=title), None
        else:
            asked = texts.edit_prompt.format(tool=title, argument=label_of(argument))
            choices = _choices(argument) or None
        reader = Reader(texts, user.language, now, has_zone=False, asked=asked)
        return question_for(_type_of(approval, argument), choices), reader

    def _ask(self, approval: Approval, prompt: Prompt, problem: str = "") -> None:
        origin, argument, user = prompt.origin, prompt.argument, prompt.origin.user
        question, reader = self._question(approval, prompt)
        choices = visible(" | ".join(_choices(argument)))[:_LONGEST_PROBLEM] if argument else ""
        zone, hint = question.note_on_zone(reader), reader.texts.prompt_hint
        lines = [problem[:_LONGEST_PROBLEM], reader.asked, choices, zone, hint]
        words = self._say(origin, prompt.id, "\n".join(filter(None, lines)), approval, asks=True)
        if len(self._state.prompts) >= MAX_PROMPTS:
            self._lapse(self._state.prompts[0])
        self._state.prompts.append(prompt := replace(prompt, asked_at=self._session.now()))
        self._listen(prompt, approval.expires_at - self._session.now())
        response = staff_talk.Response(approval.id, prompt.id)
        self._session.stage(staff_talk.mark_prompt(words, user, response))
        if origin.chat.key == approval.chat.key:
            self._session.stage(staff_talk.mark_for_asker(prompt.id, approval.asker))

    def _listen(self, prompt: Prompt, seconds: float) -> None:
        """A `/cancel` is taken for longer, as it would otherwise end a flow of theirs."""
        response = staff_talk.Response(self._id, prompt.id)
        until = self._session.now() + min(seconds, _STILL_TYPING_SECONDS)
        self._session.stage(
            _listening(prompt.origin).begin(response, prompt.asked_at, until, max(seconds, 0) + DAY)
        )

    def _drop(self, prompt: Prompt) -> None:
        self._state.prompts.remove(prompt)
        self._session.stage(_listening(prompt.origin).end(self._id))

    def _lapse(self, prompt: Prompt) -> None:
        """Its person does not know that it has ended, so their next word is still meant for it."""
        self._state.prompts.remove(prompt)
        self._listen(prompt, _STILL_TYPING_SECONDS)

    def _tell(self, origin: Origin, prompt_id: str, text: str, approval: Approval | None) -> None:
        self._say(origin, prompt_id, text, approval, asks=False)

    def _say(
        self, origin: Origin, prompt_id: str, text: str, approval: Approval | None, *, asks: bool
    ) -> str:
        """The prompt's id makes the words unlike any others. They take their turn with the card."""
        user = replace(origin.user, name=name_on_card(origin.user))
        words = f"{user.name}: {text} ({prompt_id})"
        reply = Reply(words, to=origin, notifies=user if asks else None, forces_reply=asks)
        asker = approval.asker if approval else None
        self._outbox.say(self._session, origin.chat, reply, asker=asker)
        self._session.stage(staff_talk.mark(words))
        return words


def _listening(origin: Origin) -> staff_talk.Listening:
    return staff_talk.Listening(origin.chat, origin.user.id)


def _choices(argument: Editable) -> dict[str, Any]:
    return {str(choice): choice for choice in argument.choices}


def _type_of(approval: Approval, argument: Editable | None) -> Any:
    """A moment that has no zone gets none."""
    if argument is None:
        return str
    present = str(approval.call.arguments.get(argument.name))
    if argument.kind == "date-time" and _WITHOUT_ZONE.fullmatch(present):
        return NaiveDatetime
    return _TYPES.get(argument.kind, str)


def _problem(objection: Objection, texts: Texts) -> str:
    from proteus_bot.answers.reasons import reason

    worded = reason(cast(Any, objection.errors), texts)
    return worded if worded != texts.answer_invalid else f"{worded} ({objection.words})"
