"""What staff write under a card or a prompt. They need no access, and no model reads it."""

from proteus_bot.messaging.cards import Approval, Press
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.messaging.staff_talk import CANCEL, Meaning, Response, Talk, mark_answer
from proteus_bot.telegram import content
from proteus_bot.telegram.buttons import approval_on
from proteus_bot.telegram.inbound.addressing import command_in
from proteus_bot.telegram.types import Me, Message


class StaffReplies:
    """Takes those messages before anything else reads them."""

    def __init__(self, inbox: Inbox, me: Me) -> None:
        self._inbox, self._me = inbox, me

    async def take(self, message: Message, batch: Batch, dedupe: str) -> bool:
        """Whether it was one. An edit answers nothing, since a prompt is answered once."""
        meaning = await self.meaning_of(message)
        if isinstance(meaning, Response) and message.author and not message.edit_date:
            sender, chat = message.author.as_user(), message.place
            user = await self._inbox.admit(sender, chat)
            press = Press(
                Origin(user or sender, chat, message.message_id),
                "cancelled" if self._is_cancel(message) else "typed",
                has_access=user is not None,
                prompt=meaning.prompt,
                text=content.words(message).encode(errors="replace").decode(),
            )
            batch.press(meaning.approval, press, dedupe)
            if not message.replied_to:
                batch.add(mark_answer(chat, message.message_id))
        return meaning is not None

    async def meaning_of(self, message: Message) -> Meaning:
        """None for any other message. The bot's commands work under a card as they do anywhere."""
        if message.author is None:
            return None
        if not (message.replied_to or message.text.startswith("/")):
            if message.place.is_group or message.is_forward or not content.words(message):
                return None
            origin = Origin(message.author.as_user(), message.place, message.message_id)
            return await self._inbox.plain_message(origin, is_edit=bool(message.edit_date))
        command, meaning = command_in(message, self._me), await self._as_reply(message)
        if self._is_cancel(message):
            if isinstance(meaning, Response):
                return meaning
            if pending := await self._inbox.cancel_in(message.place, message.author.as_user()):
                return pending
        if command and command.names_another:
            return meaning and Talk()
        if command and self._inbox.has_handler(f"command:{command.name}"):
            return None
        return meaning and Talk() if command and command.name == CANCEL else meaning

    def _is_cancel(self, message: Message) -> bool:
        """A bare one. With an argument it names a flow."""
        command = command_in(message, self._me)
        is_ours = command and command.name == CANCEL and not command.names_another
        return bool(command and is_ours and not command.argument)

    async def _as_reply(self, message: Message) -> Meaning:
        target, author = message.replied_to, message.author
        if not (author and target and target.sender and target.sender.id == self._me.id):
            return None
        # An open card is known by its buttons, even if format version 1 has sent it.
        approval_id = approval_on(target.extra.get("reply_markup"))
        if approval_id and isinstance(found := await self._inbox.approval(approval_id), Approval):
            is_askers = (author.id, message.place.key) == (found.asker.id, found.chat.key)
            return None if is_askers or found.call.approvers.asker_alone else Talk()
        words = target.words or (target.document and target.document.file_name)
        return await self._inbox.reply_to(words, author.as_user()) if words else None
