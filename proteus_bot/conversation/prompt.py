"""Turns a sender's queued messages into the one that the model reads."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from proteus_bot.documents.files import Files, Unreadable
from proteus_bot.llm import ContextOverflowError, Media, Message
from proteus_bot.messaging.cards import Approval
from proteus_bot.messaging.entries import Attachment, Incoming

_PENDING_CHARS = 300
_PENDING_NOTES = 20  # in a group, everyone's open cards add up
_MOST_CHARS = 20_000_000  # bounds the memory that a queue of large documents can take


@dataclass(frozen=True, slots=True)
class Prompt:
    message: Message
    problems: list[str]
    """For the sender: why a file was left out."""
    is_empty: bool


async def compose(
    messages: Sequence[Incoming], pending: Sequence[Approval], files: Files
) -> Prompt:
    draft = _Draft()
    heading, continues = "", False
    for message in messages:
        if not continues and heading != (heading := _heading(message)):
            draft.lines.append(heading)
        continues = bool(message.settle)
        for attachment in message.attachments:
            await draft.attach(files, message.origin.chat.channel, attachment)
        if message.text:
            draft.add(message.text)
    text = "\n".join([*draft.lines, *map(_pending_note, pending[-_PENDING_NOTES:])])
    problems = list(dict.fromkeys(draft.problems))
    return Prompt(Message.user(text, *draft.media), problems, not (draft.length or draft.media))


@dataclass(slots=True)
class _Draft:
    lines: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    refs: set[str] = field(default_factory=set)
    length: int = 0

    def add(self, text: str) -> None:
        self.lines.append(text)
        self.length += len(text)
        if self.length > _MOST_CHARS:
            raise ContextOverflowError("The files hold more text than any model reads.")

    async def attach(self, files: Files, channel: str, attachment: Attachment) -> None:
        if attachment.ref in self.refs:  # each part of an album carries what the album replies to
            return
        self.refs.add(attachment.ref)
        try:
            content = await files.read(channel, attachment)
        except Unreadable as problem:
            self.problems.append(str(problem))
            self.lines.append("[An attached file could not be read. The user has been told.]")
            return
        if isinstance(content, Media):
            self.media.append(content)
        else:
            self.add(content)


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
