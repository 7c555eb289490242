"""Turns a sender's queued messages into the one that the model reads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from proteus_bot.agent.history import Turn
from proteus_bot.documents.files import AudioMeter, Files, Unreadable
from proteus_bot.llm import ContextOverflowError, Media, Message
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Attachment, Incoming
from proteus_bot.messaging.headers import escape_headers, past_headers, unescape_headers, when

_QUOTED_CHARS = 300
_PENDING_NOTES = 20  # in a group, everyone's open cards add up
_TOO_LARGE = "The message and its files exceed PROTEUS_CONTEXT_TOKENS."


@dataclass(slots=True)
class Prompt:
    """One turn's message in the making: `listen` first, and then `compose`.

    Both raise `ContextOverflowError` as soon as they have read more than `room` tokens.
    """

    messages: Sequence[Incoming]
    files: Files
    meter: AudioMeter
    room: float
    heard: dict[str, str]
    """Transcripts by file. It adds those that it makes."""
    problems: dict[str, str] = field(default_factory=dict)
    """By file, for the sender: why it was left out."""
    is_empty: bool = True
    _lines: list[str] = field(default_factory=list)
    _media: list[Media] = field(default_factory=list)
    _attached: set[str] = field(default_factory=set)

    async def listen(self) -> str:
        """What the sender has written and spoken, with no formatting that could hide a word."""
        said = []
        for message in self.messages:
            for file in message.attachments:
                if file.is_speech and (words := await self._read(message, file)):
                    said.append(self.heard.setdefault(file.ref, str(words)))
                    if sum(map(text_tokens, self.heard.values())) > self.room:
                        raise ContextOverflowError(_TOO_LARGE)
            said.append(unescape_headers(message.text))
        return "\n".join(filter(None, said))

    async def compose(
        self, history: Sequence[Turn], zone: str | None, notes: Iterable[str]
    ) -> Message:
        """`history` is for finding the message that an edit changed. `notes` go at the end."""
        heading, continues = "", False
        places: dict[str, int] = {}
        for message in self.messages:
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
                self._add(message.formatted or message.text)
        self._lines += notes
        return self._message(places)

    def _message(self, places: dict[str, int]) -> Message:
        starts = [0]
        for line in self._lines:
            starts.append(starts[-1] + len(line) + 1)
        sources = tuple((name, starts[n], starts[n + 1] - 1) for name, n in places.items())
        return Message("user", "\n".join(self._lines), tuple(self._media), sources=sources)

    def _add(self, content: Media | str) -> None:
        self.is_empty = False
        if isinstance(content, Media):
            self._media.append(content)
        else:
            self._lines.append(content)
        self.room -= _tokens(content)
        if self.room < 0:
            raise ContextOverflowError(_TOO_LARGE)

    async def _attach(self, message: Incoming, file: Attachment) -> None:
        if file.ref in self._attached:  # each part of an album carries what the album replies to
            return
        self._attached.add(file.ref)
        content = await self._read(message, file)
        if file.is_optional and (content is None or _tokens(content) > self.room / 2):
            self.problems.pop(file.ref, None)
        elif content is None:
            self._lines.append("[An attached file could not be read. The user has been told.]")
        elif file.is_speech:
            self._add(f"[Transcript of audio] {escape_headers(str(content))}")
        else:
            self._add(content)

    async def _read(self, message: Incoming, file: Attachment) -> Media | str | None:
        if file.ref in self.problems:  # a second try could bring words that no guard has seen
            return None
        try:
            return self.heard.get(file.ref) or await self.files.read(
                message.origin.chat.channel, file, self._media, self.meter, self.room
            )
        except Unreadable as problem:
            self.problems[file.ref] = str(problem)
            return None


def _tokens(content: Media | str) -> int:
    return content.tokens if isinstance(content, Media) else text_tokens(content)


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
