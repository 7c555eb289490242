"""Turns a sender's queued messages into the one that the model reads."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain

from proteus_bot.agent.history import Turn, request_tokens
from proteus_bot.conversation.turn_execution import TurnExecution
from proteus_bot.documents.files import Unreadable
from proteus_bot.documents.loading import Shown
from proteus_bot.llm import ContextOverflowError, Media, Message
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Attachment, Incoming
from proteus_bot.messaging.headers import escape_headers, past_headers, unescape_headers, when

_QUOTED_CHARS = 300
_PENDING_NOTES = 20  # in a group, everyone's open cards add up
_FILES_SHARE, _KNOWLEDGE_SHARE = 0.5, 0.25
_TOO_LARGE = "The message and its files exceed PROTEUS_CONTEXT_TOKENS."


class Prompt:
    """One turn's message in the making: `listen` first, and then `compose`.

    Both raise `ContextOverflowError` as soon as they have read more than the budget takes.
    """

    def __init__(
        self, messages: Sequence[Incoming], execution: TurnExecution, heard: dict[str, str]
    ) -> None:
        """`heard` has transcripts by file. It adds those that it makes."""
        self.problems: dict[str, str] = {}
        """By file, for the sender: why it was left out."""
        self.is_empty = True
        self._messages, self._execution, self._heard = messages, execution, heard
        self._room, self._said = execution.budget.most, ""
        self._lines: list[str] = []
        self._media: list[Media] = []
        self._attached: set[str] = set()
        self._file_tokens = 0

    async def listen(self) -> str:
        """What the sender has written and spoken, with no formatting that could hide a word."""
        said = []
        for message in self._messages:
            for file in message.attachments:
                if file.is_speech and await self._read(message, file):
                    said.append(self._heard[file.ref])
                    if sum(map(text_tokens, self._heard.values())) > self._room:
                        raise ContextOverflowError(_TOO_LARGE)
            said.append(unescape_headers(message.text))
        self._said = "\n".join(filter(None, said))
        return self._said

    async def compose(
        self, history: Sequence[Turn], zone: str | None, notes: Iterable[str]
    ) -> Message:
        """`history` is for finding the message that an edit changed. `notes` go at the end."""
        heading, continues = "", False
        places: dict[str, int] = {}
        for message in self._messages:
            if not continues and heading != (heading := _heading(message, zone)):
                self._lines.append(heading)
            continues = bool(message.settle)
            for file in message.attachments:
                await self._attach(message, file)
            if message.edits:
                past = chain(*history, [self._message(places)])
                self._lines.append(_edit_note(message, past))
            elif message.text:
                places[_name_of(message)] = len(self._lines)
            if message.text:
                self._add(Shown(message.formatted or message.text))
        self._lines += notes
        if (sources := self._execution.loan.sources) and not self.is_empty:
            room = await self._spare_tokens() * _KNOWLEDGE_SHARE
            if found := await sources.for_message(self._said, chain(*history), room):
                self._lines.append(found)
        return self._message(places)

    def _message(self, places: dict[str, int]) -> Message:
        starts = [0]
        for line in self._lines:
            starts.append(starts[-1] + len(line) + 1)
        sources = tuple((name, starts[n], starts[n + 1] - 1) for name, n in places.items())
        return Message("user", "\n".join(self._lines), tuple(self._media), sources=sources)

    def _add(self, shown: Shown) -> None:
        self.is_empty = False
        self._media += shown.media
        if shown.text:
            self._lines.append(shown.text)
        self._room -= shown.tokens
        if self._room < 0:
            raise ContextOverflowError(_TOO_LARGE)

    async def _spare_tokens(self) -> float:
        """What is left of the budget beside the instructions, the tools and this message so far."""
        budget, prefix = self._execution.budget, await self._execution.prefix()
        taken = budget.most - self._room + request_tokens(prefix)
        return max(budget.tokens / max(budget.scale, 1) - taken, 0)

    async def _attach(self, message: Incoming, file: Attachment) -> None:
        if file.ref in self._attached:  # each part of an album carries what the album replies to
            return
        self._attached.add(file.ref)
        shown = await self._read(message, file)
        if file.is_optional and (shown is None or shown.tokens > self._room / 2):
            self.problems.pop(file.ref, None)
        elif shown is None:
            self._lines.append("[An attached file could not be read. The user has been told.]")
        else:
            self._add(shown)
            self._file_tokens += shown.tokens

    async def _read(self, message: Incoming, file: Attachment) -> Shown | None:
        if file.ref in self.problems:  # a second try could bring words that no guard has seen
            return None
        channel, attachments = message.origin.chat.channel, self._execution.attachments
        try:
            if not file.is_speech:
                room = (await self._spare_tokens() + self._file_tokens) * _FILES_SHARE
                room = max(room - self._file_tokens, 0)
                return await attachments.show(channel, file, self._media, room)
            if file.ref not in self._heard:
                meter = self._execution.listen
                self._heard[file.ref] = await attachments.files.transcribe(channel, file, meter)
        except Unreadable as problem:
            self.problems[file.ref] = str(problem)
            return None
        return Shown(f"[Transcript of audio] {escape_headers(self._heard[file.ref])}")


def _heading(message: Incoming, zone: str | None) -> str:
    """The time goes here, as a clock in the system prompt would spoil the host's cache."""
    user, parts = message.origin.user, [when(message.sent_at)]
    is_group = message.origin.chat.is_group
    if zone and zone != "UTC":
        local = when(message.sent_at, zone)
        # A zone's name says where someone lives, which they may have told only the bot.
        parts.append(f"their time {local.removesuffix(f' {zone}') if is_group else local}")
    if is_group:
        parts += [f"from {json.dumps(user.name, ensure_ascii=False)}", f"id {user.id}"]
    return f"[{', '.join(parts)}]"


def _name_of(message: Incoming) -> str:
    """With its time, since a group's numbers begin again when it gets a new id."""
    return f"{message.origin.message_id}@{message.edits or message.sent_at:.0f}"


def _edit_note(edit: Incoming, past: Iterable[Message]) -> str:
    name, sent = _name_of(edit), when(edit.edits)
    for message in past:
        for source, start, end in message.sources:
            if source == name:
                words = past_headers(message.text[start:end])[:_QUOTED_CHARS]
                quoted = json.dumps(words, ensure_ascii=False)
                return f"[About their message of {sent}, which first read {quoted}]"
    return f"[About their message of {sent}]"


def pending_notes(pending: Sequence[Approval]) -> list[str]:
    return [
        f"[An earlier call by user {approval.asker.id} still waits for approval. "
        f"Do not make it again: {approval.call.tool} "
        f"{json.dumps(approval.call.arguments, ensure_ascii=False)[:_QUOTED_CHARS]}]"
        for approval in pending[-_PENDING_NOTES:]
    ]
