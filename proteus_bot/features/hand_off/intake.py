"""Reads the staff group. Nothing that is said there reaches the model.

A message is for a customer if it replies to one of ours that has their tag, or if it is in their
topic and replies to nothing. So no reply to a card or to a colleague is ever passed on.
"""

import zlib
from dataclasses import dataclass
from typing import Any, Literal

from proteus_bot.features.hand_off import sends
from proteus_bot.features.hand_off.case import (
    ROUTES,
    FromStaff,
    mail_to,
    message_key,
    tag_in,
    topic_key,
)
from proteus_bot.features.hand_off.desk import Desk
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.store import Writes
from proteus_bot.telegram import content
from proteus_bot.telegram.inbound.addressing import command_in
from proteus_bot.telegram.types import Me, Message


@dataclass(frozen=True)
class Intake:
    desk: Desk
    inbox: Inbox

    async def read(self, raw: dict[str, Any], batch: Batch, me: Me) -> bool | None:
        """A `GroupReader`. The bot's other commands pass, and need access as they do anywhere."""
        message = Message.model_validate(raw)
        if not await self.desk.is_group(message.place):
            return None
        author, text = message.author, content.words(message)
        if author is None or author.is_bot or message.is_automatic_forward:
            return False
        command = command_in(message, me)
        if not (text or sends.kind_of(raw)) or (command and command.names_another):
            return False
        name = command.name if command and not message.edit_date else ""
        is_known = self.inbox.has_handler(f"command:{name}")
        in_topic, tag, session = await self._route(message, me)
        if is_known and not (session and name in ("done", "note")):
            return None
        origin = Origin(author.as_user(), message.place, message.message_id)
        is_private = text.lstrip().startswith("/")
        is_note = name == "note" or (is_private and bool(message.edit_date))
        action: Literal["say", "edit", "done", "note"] | None = None
        if name == "done":
            action = "done"
        elif not (is_private or tag_in(text)):  # with a tag, it is another customer's, pasted
            action = "edit" if message.edit_date else "say"
        if session and (action or message.media_group_id):
            mail = FromStaff(action or "note", origin, tag, raw)
            identity = f"{message.chat.id}:{message.message_id}:{_version(message, text)}"
            batch.add(Writes.of(mail_to(session, mail, f"staff:{identity}")))
        is_meant = bool(in_topic or tag or name == "done")
        if is_meant and not (is_note or (session and action)):
            texts = self.desk.languages.of(origin.user)
            hint = texts.desk_not_open if tag and not session else texts.desk_not_sent
            batch.add(Writes(self.desk.hint(origin, hint)))
        return is_meant

    async def _route(self, message: Message, me: Me) -> tuple[bool, str | None, str | None]:
        """Whether it is in a customer's topic, the tag that it replies to, and its session."""
        place, target = message.place, message.replied_to
        topics = await self._get(topic_key(place)) if place.topic else None
        if target is None:
            return bool(topics), None, None if "external_reply" in message.extra else topics
        if not (target.sender and target.sender.id == me.id) or target.is_forward:
            return bool(topics), None, None
        tag = tag_in(target.words)
        if not target.words or "rich_message" in target.extra:
            tag = await self._get(message_key(place, target.message_id))
        session = await self._get(tag) if tag else None
        if topics:
            return True, None, topics if session == topics else None
        return False, tag, session

    async def _get(self, key: str) -> str | None:
        [value] = await self.desk.store.get(ROUTES, key)
        return value.decode() if value else None


def _version(message: Message, text: str) -> str:
    return f"{message.edit_date}:{zlib.crc32(text.encode(errors='replace')):x}"
