"""Messages and their edits: what is said to the bot, commands, strangers and a group's upgrade."""

import zlib
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from proteus_bot.chat import Chat, User
from proteus_bot.logs import get_logger
from proteus_bot.messaging.entries import Incoming, Origin, location_key
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.sessions.records import DAY
from proteus_bot.telegram import content
from proteus_bot.telegram.buttons import question_on
from proteus_bot.telegram.inbound.addressing import (
    Command,
    command_in,
    is_addressed,
    is_channels_business,
)
from proteus_bot.telegram.inbound.staff import StaffReplies
from proteus_bot.telegram.types import Me, Message, Peer

log = get_logger(__name__)

_ALBUM_SETTLE = 1.0
_PASTE_SETTLE = 2.0
_COMMENT_LEAD = 2.0
PASTE_CHARS = 3000
_PRIVACY_MODE = (
    "Privacy mode is on, so in groups the bot may miss mentions. To turn it off, "
    "send /setprivacy to @BotFather and add the bot to the group again."
)


class Messages:
    """The reader of messages and edits. False means that it is left to the author's handler."""

    def __init__(self, inbox: Inbox, me: Me, is_shared: bool) -> None:
        """`is_shared` says that a host program takes some messages, which this never sees."""
        self._inbox, self._me, self._is_shared = inbox, me, is_shared
        self._staff = StaffReplies(inbox, me)
        self._owes_privacy_hint = not me.can_read_all_group_messages

    async def read(self, raw: dict[str, Any], batch: Batch) -> bool:
        message = Message.model_validate(raw)
        if self._owes_privacy_hint and message.place.is_group:
            self._owes_privacy_hint = False
            log.info(_PRIVACY_MODE)
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            old = Chat(message.migrate_from_chat_id or message.chat.id, is_group=True)
            new = Chat(message.migrate_to_chat_id or message.chat.id, is_group=True)
            await self._inbox.move(old, new)
            return False
        return await self._read(message, raw, batch, is_edit=False)

    async def read_edit(self, raw: dict[str, Any], batch: Batch) -> bool:
        message = Message.model_validate(raw)
        if (is_taken := await self._offer(message, raw, batch)) is not None:
            return is_taken
        if content.live_location(message):
            await self._follow(message, batch)
        is_recent = message.edit_date - message.date <= DAY  # later, a non-change would look new
        if self._is_shared and not await batch.kept(message.place, _edit_key(message)):
            return False  # of a message that the host has had
        if is_recent and content.words(message) and not command_in(message, self._me):
            return await self._read(message, raw, batch, is_edit=True)
        return False

    async def _offer(self, message: Message, raw: dict[str, Any], batch: Batch) -> bool | None:
        for reader in self._inbox.group_readers if message.place.is_group else ():
            if (is_taken := await reader(raw, batch, self._me)) is not None:
                return is_taken
        return None

    async def _read(
        self, message: Message, raw: dict[str, Any], batch: Batch, *, is_edit: bool
    ) -> bool:
        author, chat = message.author, message.place
        if author is None or author.is_bot or message.is_automatic_forward:
            return False
        if is_channels_business(message):
            return False
        if await self._staff.take(message, batch, _identity(message)):
            return True
        command = command_in(message, self._me)
        is_known = bool(command and self._inbox.has_handler(f"command:{command.name}"))
        addressed = is_addressed(message, self._me, command, is_known)
        if not is_edit and (is_taken := await self._offer(message, raw, batch)) is not None:
            return is_taken
        if not addressed and (is_edit or command or not await _may_belong(message, author, batch)):
            return False
        user = await self._inbox.admit(author.as_user(), chat)
        if user is None and chat.subscriber:  # they wrote to the channel, whose admins will answer
            return False
        if user is None:
            if addressed and not await self._redeem(author.as_user(), message, command):
                batch.add(self._inbox.refusal(author.as_user(), chat))
            return True
        origin, kept = Origin(user, chat, message.message_id), to_json(raw).decode()
        if command and is_known:
            await batch.command(origin, command.name, command.argument, _identity(message), kept)
            return True
        if (entry := self._entry(message, kept, origin, batch, is_edit)) is None:
            return False
        dedupe = await _edit_identity(message, batch) if is_edit else _identity(message)
        if self._is_shared and not is_edit:
            batch.keep(chat, _edit_key(message), dedupe.encode(), DAY)
        entry = entry if addressed else replace(entry, is_addressed=False)
        batch.post(entry, dedupe, is_addressed=addressed)
        return addressed

    def _entry(
        self, message: Message, raw: str, origin: Origin, batch: Batch, is_edit: bool
    ) -> Incoming | None:
        text, files = content.describe(message, self._me), content.files(message, self._me)
        if not text and not files:
            return None
        formatted = text
        if content.has_formatting(message):
            formatted = content.describe(message, self._me, is_formatted=True)
        lead = content.EDITED if is_edit else ""
        return Incoming(
            origin,
            lead + text,
            message.edit_date or message.date,
            files,
            settle=0.0 if is_edit else _expect_more(message, batch),
            follows=_COMMENT_LEAD if message.is_forward else 0.0,
            formatted="" if formatted == text else lead + formatted,
            edits=message.date if is_edit else 0.0,
            is_live=_keep_position(message, origin.user, batch),
            answers=_question_of(message, self._me),
            quotes=_quoted_in(message, self._me),
            quotes_elsewhere=_quotes_elsewhere(message, self._me),
            raw=raw,
        )

    async def _follow(self, message: Message, batch: Batch) -> None:
        """Keeps a live location's move, which starts no turn."""
        is_for_us = is_addressed(message, self._me, None, is_known=False)
        author = message.author if is_for_us else None
        if author and (user := await self._inbox.admit(author.as_user(), message.place)):
            _keep_position(message, user, batch)

    async def _redeem(self, user: User, message: Message, command: Command | None) -> bool:
        """Whether this is a claim or an invite link that lets the stranger in."""
        code = command.argument if command and command.name == "start" else ""
        if message.place.is_group or not code:
            return False
        if role := await self._inbox.redeem(code, user, message.place, _identity(message)):
            log.info("User %s is now let in as %s", user.id, role)
        return role is not None


def _question_of(message: Message, me: Me) -> str | None:
    """A key that shares a contact or a place replies to a question that has no buttons."""
    target = message.replied_to
    if not (target and target.author and target.author.id == me.id):
        return None
    is_shared = "contact" in message.extra or "location" in message.extra
    return question_on(target.extra.get("reply_markup")) or (None if is_shared else "")


def _quoted_in(message: Message, me: Me) -> int:
    target = message.replied_to
    return target.message_id if target and target.author and target.author.id != me.id else 0


def _quotes_elsewhere(message: Message, me: Me) -> bool:
    match message.extra.get("external_reply"):
        case None | {"origin": {"type": "channel"} | {"sender_user": {"id": me.id}}}:
            return False
    return True


def _keep_position(message: Message, user: User, batch: Batch) -> bool:
    if note := content.live_location(message):
        batch.keep(message.place, location_key(user), note.encode(), DAY)
    return bool(note)


def _identity(message: Message) -> str:
    """Not the update's id, which can restart. An edit that changes no word is a duplicate."""
    return f"{message.chat.id}:{message.message_id}:{zlib.crc32(content.words(message).encode()):x}"


async def _edit_identity(message: Message, batch: Batch) -> str:
    """As `_identity`, but an edit that undoes an earlier one is new."""
    chat, key = message.place, _edit_key(message)
    identity, previous = _identity(message), (await batch.kept(chat, key) or b"").decode()
    if previous:
        is_same = previous.partition("@")[0] == identity
        identity = previous if is_same else f"{identity}@{message.edit_date}"
    batch.keep(chat, key, identity.encode(), DAY)
    return identity


def _expect_more(message: Message, batch: Batch) -> float:
    """How long to wait for the rest of an album, forwards or a split paste. None marks its end."""
    if len(message.text) < PASTE_CHARS:
        return _ALBUM_SETTLE if message.media_group_id or message.is_forward else 0.0
    if message.place.is_group and message.author:
        batch.keep(message.place, _paste_key(message.author), b"1", 2 * _PASTE_SETTLE)
    return _PASTE_SETTLE


async def _may_belong(message: Message, author: Peer, batch: Batch) -> bool:
    """In a group, only a comment, or one part of an album or of a split paste, mentions the bot."""
    if message.media_group_id or message.is_forward or len(message.text) >= PASTE_CHARS:
        return True
    return bool(message.text and await batch.kept(message.place, _paste_key(author)))


def _edit_key(message: Message) -> str:
    return f"edit/{message.message_id}"


def _paste_key(author: Peer) -> str:
    return f"paste/{author.id}"
