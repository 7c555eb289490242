"""Turns updates into mailbox items. Access is checked first, and a batch is stored in one step."""

import logging
import zlib
from dataclasses import dataclass, field
from typing import Any

from proteus_bot.agent import Chat, User
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.approvals import press_post
from proteus_bot.runtime.channel import Press, Reply
from proteus_bot.runtime.inbox import (
    Control,
    Entry,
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
from proteus_bot.store import Posted, Put, StoreUnavailable, Writes
from proteus_bot.telegram import content
from proteus_bot.telegram.addressing import command_in, is_addressed
from proteus_bot.telegram.buttons import Signer, read_decision
from proteus_bot.telegram.channel import TelegramChannel
from proteus_bot.telegram.types import CallbackQuery, Me, Message, Peer, StoppedGeneration

log = logging.getLogger(__name__)

_ALWAYS_READ = ("message", "edited_message", "callback_query", "stopped_message_generation")
_ALBUM_SETTLE = 1.0
_PASTE_SETTLE = 2.0
_PASTE_CHARS = 3000
_NOWHERE = Chat(0)


@dataclass
class _Batch:
    writes: Writes = field(default_factory=Writes)
    senders: dict[int, Origin] = field(default_factory=dict)
    """By the position of their post, to tell them if it is refused."""
    presses: dict[str, str | None] = field(default_factory=dict)
    """Those that no session will answer, with the text for each."""


class Inbound:
    def __init__(self, runtime: Runtime, channel: TelegramChannel, signer: Signer, me: Me) -> None:
        self._runtime, self._channel, self._signer, self._me = runtime, channel, signer, me
        self._callbacks, self._texts = runtime.hooks.callbacks, runtime.texts
        self.allowed_updates = list(dict.fromkeys([*_ALWAYS_READ, *runtime.hooks.named("update")]))

    async def accept(self, updates: list[Any]) -> None:
        """Returns once they are stored. Raises only `StoreUnavailable`."""
        batch = _Batch()
        for update in updates:
            try:
                await self._read(update, batch)
            except StoreUnavailable:
                raise
            except Exception as error:  # its message could quote the user's text
                log.warning("Skipped an update that cannot be read (%s)", type(error).__name__)
        writes = batch.writes
        if writes.posts or writes.puts or writes.signals:
            results = await self._runtime.store.write(writes)
            await self._tell_of_full(
                [o for n, o in batch.senders.items() if results[n] is Posted.FULL]
            )
        for press_id, text in batch.presses.items():
            self._channel.answer_press(press_id, text)

    async def _read(self, update: dict[str, Any], batch: _Batch) -> None:
        kind = next((kind for kind in self.allowed_updates if kind in update), None)
        match kind:
            case "message" | "edited_message":
                is_taken = await self._message(
                    Message.model_validate(update[kind]), kind != "message", batch
                )
            case "callback_query":
                is_taken = await self._press(CallbackQuery.model_validate(update[kind]), batch)
            case "stopped_message_generation":
                stopped = StoppedGeneration.model_validate(update[kind])
                session = session_of(stopped.chat.as_chat(stopped.message_thread_id))
                batch.writes.signals.append(Stop(session, stopped.draft_id).signal())
                is_taken = True
            case _:
                is_taken = False
        if kind and not is_taken and f"update:{kind}" in self._callbacks:
            await self._other(kind, update, batch)

    async def _message(self, message: Message, is_edit: bool, batch: _Batch) -> bool:
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            await self._migrate(message)
            return False
        author, chat = message.author, message.place
        if author is None or author.is_bot or message.is_automatic_forward:
            return False
        command = command_in(message, self._me)
        if is_edit and (command or not message.words or message.edit_date - message.date > DAY):
            return False
        # By content, so an edit that changes nothing is a duplicate, and ids may restart.
        dedupe = f"{chat.id}:{message.message_id}:{zlib.crc32(message.words.encode()):x}"
        is_known = command is not None and f"command:{command.name}" in self._callbacks
        addressed = is_addressed(message, self._me, command, is_known)
        if not addressed and not await self._may_belong(message, author, batch):
            return False
        user = await self._runtime.access.admit(author.as_user(), chat)
        if user is None:
            code = command.argument if command and command.name == "start" else ""
            if addressed:
                await self._stranger(author.as_user(), chat, code, dedupe, batch)
            return True
        origin = Origin(user, chat, message.message_id)
        if command and is_known and addressed:
            self._command(origin, command.name, command.argument, dedupe, batch)
            return True
        return self._say(origin, message, is_edit, addressed, dedupe, batch)

    def _command(
        self, origin: Origin, name: str, argument: str, dedupe: str, batch: _Batch
    ) -> None:
        action = self._callbacks[f"command:{name}"].control
        if action is None or (action == "forget" and origin.chat.is_group):
            self._post(origin, Invocation(origin, f"command:{name}", argument), dedupe, batch)
            return
        self._post(origin, Control(origin, action), dedupe, batch)
        if action == "stop":
            batch.writes.signals.append(Stop(session_of(origin.chat), command=origin).signal())

    def _say(
        self,
        origin: Origin,
        message: Message,
        is_edit: bool,
        addressed: bool,
        dedupe: str,
        batch: _Batch,
    ) -> bool:
        text, files = content.describe(message, self._me), content.attachments(message)
        if not text and not files:
            return False
        if (target := message.replied_to) and target.author and target.author.id != self._me.id:
            files += content.attachments(target)
        settle = _ALBUM_SETTLE if message.media_group_id else 0.0
        if len(message.text) >= _PASTE_CHARS:
            settle = _PASTE_SETTLE
            if origin.chat.is_group:
                key = f"paste/{origin.user.id}"
                batch.writes.puts.append(Put(chat_scope(origin.chat), key, b"1", 2 * settle))
        text = f"[Edited an earlier message to read:]\n{text}" if is_edit else text
        sent_at = message.edit_date or message.date
        self._post(
            origin, Incoming(origin, text, sent_at, tuple(files), settle, addressed), dedupe, batch
        )
        return addressed

    async def _may_belong(self, message: Message, author: Peer, batch: _Batch) -> bool:
        """In a group, only one part of an album or of a split paste mentions the bot."""
        if message.media_group_id:
            return True
        scope, key = chat_scope(message.place), f"paste/{author.as_user().id}"
        if any((put.scope, put.key) == (scope, key) for put in batch.writes.puts):
            return True
        return bool(message.text) and any(await self._runtime.store.get(scope, key))

    async def _stranger(
        self, user: User, chat: Chat, code: str, dedupe: str, batch: _Batch
    ) -> None:
        access, posts = self._runtime.access, self._runtime.outbox.posts
        if code and not chat.is_group and (role := await access.role_for(code)):
            welcome = posts(
                chat, Reply(self._texts.claimed if role == "owner" else self._texts.invited)
            )
            welcome[0].dedupe = dedupe  # so a redelivery does not arrive as an ordinary /start
            if await access.redeem(code, role, user, welcome):
                log.info("User %s is now let in as %s", user.id, role)
                return
        refusal = Reply(self._texts.stranger.format(id=chat.id if user.is_anonymous else user.id))
        batch.writes.posts += posts(chat, refusal, dedupe=f"stranger:{chat.id}:{user.id}")

    async def _press(self, query: CallbackQuery, batch: _Batch) -> bool:
        batch.presses[query.id] = self._texts.approval_closed
        chat = query.message.place if query.message else _NOWHERE
        user = await self._runtime.access.admit(query.sender.as_user(), chat)
        origin, dedupe = Origin(user or query.sender.as_user(), chat), f"press:{query.id}"
        if decision := read_decision(query.data):
            approval_id, ruling = decision
            # Staff need no access of their own, but a stranger must not be able to open sessions.
            if user or await self._runtime.approvals.find(approval_id):
                press = Press(origin, ruling, query.id, has_access=user is not None)
                batch.writes.posts.append(press_post(approval_id, press, dedupe))
                del batch.presses[query.id]
            return True
        name, data = self._signer.read(chat, query.data) or ("", "")
        if user is None:
            batch.presses[query.id] = self._texts.stranger.format(id=query.sender.id)
        elif f"button:{name}" in self._callbacks:
            self._post(origin, Invocation(origin, f"button:{name}", data), dedupe, batch)
            batch.presses[query.id] = None
        elif "update:callback_query" in self._callbacks:
            del batch.presses[query.id]  # the handler answers it
            return False
        return True

    async def _other(self, kind: str, update: dict[str, Any], batch: _Batch) -> None:
        payload = update[kind]
        who = payload.get("sender_chat") or payload.get("from") or payload.get("user")
        where = payload if "chat" in payload else payload.get("message") or {}
        sender = Peer.model_validate(who or where.get("chat") or {"id": 0})
        topic = where.get("message_thread_id") if where.get("is_topic_message") else None
        chat = (
            Peer.model_validate(where["chat"]).as_chat(topic)
            if "chat" in where
            else sender.as_chat()
        )
        if "business" in kind or "guest" in kind:  # their chat ids can collide with ordinary ones
            chat = _NOWHERE
        user = await self._runtime.access.admit(sender.as_user(), chat) if sender.id else User(0)
        if user and not sender.is_bot:
            origin = Origin(user, chat)
            dedupe = f"{update['update_id']}:{kind}:{sender.id}"
            self._post(origin, Invocation(origin, f"update:{kind}", payload), dedupe, batch)

    async def _migrate(self, message: Message) -> None:
        """Written at once, so that the next update of the batch finds the group's rights."""
        old = Chat(message.migrate_from_chat_id or message.chat.id, is_group=True)
        new = Chat(message.migrate_to_chat_id or message.chat.id, is_group=True)
        post = post_to(old, Moved(old, new), dedupe=f"moved:{old.id}")
        await self._runtime.store.write(Writes([post], [Access.moved(old, new)]))

    def _post(self, origin: Origin, entry: Entry, dedupe: str, batch: _Batch) -> None:
        cap = self._runtime.limits.mailbox_items
        if isinstance(entry, Control):
            cap *= 2  # a full mailbox can still be stopped
        batch.senders[len(batch.writes.posts)] = origin
        batch.writes.posts.append(post_to(origin.chat, entry, dedupe, cap))

    async def _tell_of_full(self, origins: list[Origin]) -> None:
        minute = int(self._runtime.store.clock.now() // 60)
        for origin in {(o.chat, o.user.id): o for o in origins if o.chat.id}.values():
            dedupe = f"full:{origin.chat.id}:{origin.user.id}:{minute}"
            posts = self._runtime.outbox.posts(
                origin.chat, Reply(self._texts.mailbox_full, to=origin), dedupe
            )
            await self._runtime.store.write(Writes(posts))
