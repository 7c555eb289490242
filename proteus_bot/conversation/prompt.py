"""Turns a sender's queued messages into the one that the model reads."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from proteus_bot.documents.files import AudioMeter, Files, Unreadable
from proteus_bot.llm import ContextOverflowError, Media, Message
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Attachment, Incoming

_PENDING_CHARS = 300
_PENDING_NOTES = 20  # in a group, everyone's open cards add up


@dataclass(frozen=True, slots=True)
class Prompt:
    message: Message
    problems: list[str]
    """For the sender: why a file was left out."""
    is_empty: bool


async def compose(
    messages: Sequence[Incoming],
    pending: Sequence[Approval],
    files: Files,
    meter: AudioMeter,
    room: float,
    heard: dict[str, str],
) -> Prompt:
    """Raises `ContextOverflowError` as soon as it has read more than `room` tokens.

    It takes transcripts from `heard`, and adds to it those that it makes.
    """
    draft = _Draft(files, meter, room, heard)
    heading, continues = "", False
    for message in messages:
        if not continues and heading != (heading := _heading(message)):
            draft.lines.append(heading)
        continues = bool(message.settle)
        for attachment in message.attachments:
            await draft.attach(message.origin.chat.channel, attachment)
        if message.text:
            draft.add(message.text)
    text = "\n".join([*draft.lines, *map(_pending_note, pending[-_PENDING_NOTES:])])
    problems = list(dict.fromkeys(draft.problems))
    return Prompt(Message.user(text, *draft.media), problems, draft.is_empty)


@dataclass(slots=True)
class _Draft:
    files: Files
    meter: AudioMeter
    room: float
    heard: dict[str, str]
    lines: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    refs: set[str] = field(default_factory=set)
    is_empty: bool = True

    def add(self, content: Media | str) -> None:
        self.is_empty = False
        if isinstance(content, Media):
            self.media.append(content)
            self.room -= content.tokens
        else:
            self.lines.append(content)
            self.room -= text_tokens(content)
        if self.room < 0:
            raise ContextOverflowError("The message and its files exceed PROTEUS_CONTEXT_TOKENS.")

    async def attach(self, channel: str, attachment: Attachment) -> None:
        if attachment.ref in self.refs:  # each part of an album carries what the album replies to
            return
        self.refs.add(attachment.ref)
        try:
            content = self.heard.get(attachment.ref) or await self.files.read(
                channel, attachment, self.media, self.meter
            )
            if attachment.is_speech and isinstance(content, str):
                self.heard[attachment.ref] = content
            self.add(content)
        except Unreadable as problem:
            self.problems.append(str(problem))
            self.lines.append("[An attached file could not be read. The user has been told.]")


def _heading(message: Incoming) -> str:
    """The time goes here, as a clock in the system prompt would spoil the host's cache."""
    user = message.origin.user
    when = time.strftime("%a %Y-%m-%d %H:%M UTC", time.gmtime(message.sent_at))
    if not message.origin.chat.is_group:
        return f"[{when}]"
    return f"[{when}, from {json.dumps(user.name, ensure_ascii=False)}, id {user.id}]"


def _pending_note(approval: Approval) -> str:
    arguments = json.dumps(approval.call.arguments, ensure_ascii=False)[:_PENDING_CHARS]
    return (
        f"[An earlier call by user {approval.asker.id} still waits for approval. "
        f"Do not make it again: {approval.call.tool} {arguments}]"
    )
