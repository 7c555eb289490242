"""Messages and their edits: what is said to the bot, commands, strangers and a group's upgrade."""

import logging
import zlib

from proteus_bot.agent import Chat, User
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.inbox import (
    Control,
    Incoming,
    Invocation,
    Moved,
    Origin,
    post_to,
    session_of,
)
from proteus_bot.runtime.records import DAY, chat_scope
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.stops import Stop
from proteus_bot.store import Put, Writes
from proteus_bot.telegram.inbound import content
from proteus_bot.telegram.inbound.addressing import Command, command_in, is_addressed
from proteus_bot.telegram.inbound.batch import Batch
from proteus_bot.telegram.types import Me, Message, Peer

log = logging.getLogger(__name__)

_ALBUM_SETTLE = 1.0
_PASTE_SETTLE = 2.0
_PASTE_CHARS = 3000
_UPGRADE_SETTLE = 1.0
_PRIVACY_MODE = (
    "Privacy mode is on, so in groups the bot may miss mentions. To turn it off, "
    "send /setprivacy to @BotFather and add the bot to the group again."
)


class Messages:
    """Both readers return False for what they leave to the author's own handler."""

    def __init__(self, runtime: Runtime, me: Me) -> None:
        self._runtime, self._me = runtime, me
        self._owes_privacy_hint = not me.can_read_all_group_messages

    async def read(self, message: Message, batch: Batch) -> bool:
        if self._owes_privacy_hint and message.place.is_group:
            self._owes_privacy_hint = False
            log.info(_PRIVACY_MODE)
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            await self._follow_upgrade(message)
            return False
        return await self._read(message, batch, is_edit=False)

    async def read_edit(self, message: Message, batch: Batch) -> bool:
        is_recent = message.edit_date - message.date <= DAY  # later, a non-change would look new
        if is_recent and content.words(message) and not command_in(message, self._me):
            return await self._read(message, batch, is_edit=True)
        return False

    async def _read(self, message: Message, batch: Batch, *, is_edit: bool) -> bool:
        author, chat = message.author, message.place
        if author is None or author.is_bot or message.is_automatic_forward:
            return False
        command = command_in(message, self._me)
        is_known = bool(command and f"command:{command.name}" in self._runtime.hooks.callbacks)
        addressed = is_addressed(message, self._me, command, is_known)
        if not addressed and (is_edit or command or not await _may_belong(message, author, batch)):
            return False
        user = await self._runtime.access.admit(author.as_user(), chat)
        if user is None:
            if addressed and not await self._redeem(author.as_user(), message, command):
                self._refuse(author.as_user(), chat, batch)
            return True
        origin = Origin(user, chat, message.message_id)
        if command and is_known:
            self._command(origin, command, _identity(message), batch)
            return True
        text, files = content.describe(message, self._me), content.files(message, self._me)
        if not text and not files:
            return False
        if is_edit:
            text = f"[Edited an earlier message to read:]\n{text}"
        dedupe = await _edit_identity(message, batch) if is_edit else _identity(message)
        settle = 0.0 if is_edit else _expect_more(message, author, batch)
        entry = Incoming(origin, text, message.edit_date or message.date, files, settle, addressed)
        batch.post(entry, dedupe, is_addressed=addressed)
        return addressed

    def _command(self, origin: Origin, command: Command, dedupe: str, batch: Batch) -> None:
        handler = f"command:{command.name}"
        action = self._runtime.hooks.callbacks[handler].control
        if action is None or (action == "forget" and origin.chat.is_group):
            batch.post(Invocation(origin, handler, command.argument), dedupe)
            return
        batch.post(Control(origin, action), dedupe)
        if action == "stop":
            now = self._runtime.store.clock.now()
            stop = Stop(session_of(origin.chat), command=origin, at=now)
            batch.writes.signals.append(stop.signal())

    async def _redeem(self, user: User, message: Message, command: Command | None) -> bool:
        """Whether this is a claim or an invite link that lets the stranger in."""
        runtime, chat = self._runtime, message.place
        code = command.argument if command and command.name == "start" else ""
        if chat.is_group or not code or not (role := await runtime.access.role_for(code)):
            return False
        text = runtime.texts.claimed if role == "owner" else runtime.texts.invited
        welcome = runtime.outbox.posts(chat, Reply(text))
        welcome[0].dedupe = _identity(message)  # so a redelivery is not an ordinary /start
        if is_redeemed := await runtime.access.redeem(code, role, user, welcome):
            log.info("User %s is now let in as %s", user.id, role)
        return is_redeemed

    def _refuse(self, user: User, chat: Chat, batch: Batch) -> None:
        text = self._runtime.texts.stranger.format(id=chat.id if user.is_anonymous else user.id)
        dedupe = f"stranger:{chat.id}:{user.id}"
        batch.writes.posts += self._runtime.outbox.posts(chat, Reply(text), dedupe)

    async def _follow_upgrade(self, message: Message) -> None:
        """Written at once, so that the next update of the batch finds the group's rights."""
        old = Chat(message.migrate_from_chat_id or message.chat.id, is_group=True)
        new = Chat(message.migrate_to_chat_id or message.chat.id, is_group=True)
        # Nobody's message, which keeps the new chat still until its history has come over.
        pause = Incoming(Origin(User(0), new), "", 0, settle=_UPGRADE_SETTLE, is_addressed=False)
        posts = [
            post_to(old, Moved(old, new), dedupe=f"moved:{old.id}"),
            post_to(new, pause, dedupe=f"moved:{new.id}"),
        ]
        await self._runtime.store.write(Writes(posts, [Access.moved(old, new)]))


def _identity(message: Message) -> str:
    """Not the update's id, which can restart. An edit that changes no word is a duplicate."""
    return f"{message.chat.id}:{message.message_id}:{zlib.crc32(content.words(message).encode()):x}"


async def _edit_identity(message: Message, batch: Batch) -> str:
    """As `_identity`, but an edit that undoes an earlier one is new."""
    scope, key = chat_scope(message.place), f"edit/{message.message_id}"
    identity, previous = _identity(message), (await batch.recall(scope, key) or b"").decode()
    if previous:
        is_same = previous.partition("@")[0] == identity
        identity = previous if is_same else f"{identity}@{message.edit_date}"
    batch.writes.puts.append(Put(scope, key, identity.encode(), DAY))
    return identity


def _expect_more(message: Message, author: Peer, batch: Batch) -> float:
    """How long to wait for the rest of an album or of a split paste. Neither marks its end."""
    if len(message.text) < _PASTE_CHARS:
        return _ALBUM_SETTLE if message.media_group_id else 0.0
    if message.place.is_group:
        batch.writes.puts.append(Put(*_paste_record(message, author), b"1", 2 * _PASTE_SETTLE))
    return _PASTE_SETTLE


async def _may_belong(message: Message, author: Peer, batch: Batch) -> bool:
    """In a group, only one part of an album or of a split paste mentions the bot."""
    if message.media_group_id or len(message.text) >= _PASTE_CHARS:
        return True
    return bool(message.text and await batch.recall(*_paste_record(message, author)))


def _paste_record(message: Message, author: Peer) -> tuple[str, str]:
    return chat_scope(message.place), f"paste/{author.id}"
