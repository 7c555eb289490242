"""Turns a sender's queued messages into the one that the model reads."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from proteus_bot.llm import Media, Message
from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.files import Files, Unreadable
from proteus_bot.runtime.inbox import Incoming

_PENDING_CHARS = 300


@dataclass(frozen=True, slots=True)
class Prompt:
    message: Message
    problems: list[str]
    """For the sender: why a file was left out."""
    is_empty: bool


async def compose(
    messages: Sequence[Incoming], pending: Sequence[Approval], files: Files
) -> Prompt:
    lines: list[str] = []
    media: list[Media] = []
    problems: list[str] = []
    heading, is_empty, continues = "", True, False
    for message in messages:
        if not continues and heading != (heading := _heading(message)):
            lines.append(heading)
        continues = bool(message.settle)
        for attachment in message.attachments:
            try:
                content = await files.read(message.origin.chat.channel, attachment)
            except Unreadable as problem:
                problems.append(str(problem))
                lines.append("[An attached file could not be read. The user has been told.]")
                continue
            is_empty = False
            if isinstance(content, Media):
                media.append(content)
            else:
                lines.append(content)
        if message.text:
            is_empty = False
            lines.append(message.text)
    lines += map(_pending_note, pending)
    return Prompt(Message.user("\n".join(lines), *media), list(dict.fromkeys(problems)), is_empty)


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
