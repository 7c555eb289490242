"""Reads the staff group. Nothing that is said there reaches the model.

A message is for a customer if it replies to one of ours that has their tag, or if it is in their
topic and replies to nothing. So no reply to a card or to a colleague is ever passed on.
"""

import zlib
from dataclasses import dataclass
from typing import Any

from proteus_bot.features.hand_off import sends, slips
from proteus_bot.features.hand_off.case import (
    Action,
    FromStaff,
    mail_to,
    message_key,
    tag_in,
    topic_key,
)
from proteus_bot.features.hand_off.desk import Desk, hint_key
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.messaging.take_overs import ROUTES
from proteus_bot.store import Writes
from proteus_bot.telegram import content
from proteus_bot.telegram.inbound.addressing import command_in
from proteus_bot.telegram.types import Me, Message


@dataclass(frozen=True)
class _Route:
    is_meant: bool
    """For a customer, to judge by where it was written."""
    session: str | None = None
    tag: str | None = None
    """The one that it replies to in a chain."""
    is_over: bool = False


@dataclass(frozen=True)
class Intake:
    desk: Desk
    inbox: Inbox

    async def read(self, raw: dict[str, Any], batch: Batch, me: Me) -> bool | None:
        """A `GroupReader`. The bot's other commands pass, and need access as they do anywhere."""
        message = Message.model_validate(raw)
        route = await self._route(message, batch, me)
        if not await self.desk.is_group(message.place):
            if not route.is_meant:
                return None
            route = _Route(True, is_over=True)  # it may have been staff's before a deploy
        author, text = message.author, content.words(message)
        if author is None or author.is_bot or message.is_automatic_forward:
            return False
        command = command_in(message, me)
        is_slip = await slips.is_slip(message, author, batch, me)
        if not (text or sends.kind_of(raw)) or (command and command.names_another):
            return False
        name = command.name if command and not message.edit_date else ""
        if self.inbox.has_handler(f"command:{name}") and not (
            route.session and name in ("done", "note")
        ):
            return None
        origin = Origin(author.as_user(), message.place, message.message_id)
        is_private = slips.is_private(text)
        is_note = name == "note" or (is_private and bool(message.edit_date))
        action: Action | None = None
        if name == "done":
            action = "done"
        elif not (is_private or is_slip):
            action = "edit" if message.edit_date else "say"
        elif message.edit_date:
            action = "unsay"
        if route.session and (action or message.media_group_id):
            mail = FromStaff(action or "note", origin, route.tag, raw)
            identity = f"{message.chat.id}:{message.message_id}:{_version(message, text)}"
            batch.add(Writes.of(mail_to(route.session, mail, f"staff:{identity}")))
        is_meant = route.is_meant or name == "done"
        if is_meant and not (is_note or (route.session and action)):
            texts = self.desk.languages.of(origin.user)
            hint = texts.desk_held_back if route.session and is_slip else texts.desk_not_sent
            batch.add(self.desk.hint(origin, texts.desk_not_open if route.is_over else hint))
        return is_meant

    async def _route(self, message: Message, batch: Batch, me: Me) -> _Route:
        place, target = message.place, message.replied_to
        topics = await self._get(topic_key(place)) if place.topic else None
        if place.topic and not topics and await batch.kept(place, topic_key(place)):
            return _Route(True, is_over=True)  # its customer is erased
        if target is None:
            return _Route(bool(topics), None if "external_reply" in message.extra else topics)
        if not (target.sender and target.sender.id == me.id) or target.is_forward:
            return _Route(bool(topics))
        tag = tag_in(target.words)
        if not target.words or "rich_message" in target.extra:
            tag = await self._get(message_key(place, target.message_id))
        session = await self._get(tag) if tag else None
        if topics:
            return _Route(True, topics if session == topics else None)
        if tag:
            return _Route(True, session, tag, is_over=not session)
        return _Route(bool(await batch.kept(place, hint_key(target.words))))

    async def _get(self, key: str) -> str | None:
        [value] = await self.desk.store.get(ROUTES, key)
        return value.decode() if value else None


def _version(message: Message, text: str) -> str:
    return f"{message.edit_date}:{zlib.crc32(text.encode(errors='replace')):x}"
