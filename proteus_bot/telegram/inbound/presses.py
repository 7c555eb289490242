"""Presses of buttons: on approval cards, and on the author's own messages."""

from proteus_bot.chat import NOWHERE
from proteus_bot.messaging.cards import Approval, Press
from proteus_bot.messaging.entries import Invocation, Origin
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.telegram.buttons import Signer, read_decision
from proteus_bot.telegram.types import CallbackQuery
from proteus_bot.texts import Texts

PressAnswers = dict[str, str | None]
"""By id, the presses that no session will answer, with the text for each."""


class Presses:
    """The reader of callback queries."""

    def __init__(self, inbox: Inbox, signer: Signer, texts: Texts) -> None:
        self._inbox, self._signer, self._texts = inbox, signer, texts

    async def read(self, query: CallbackQuery, batch: Batch, answers: PressAnswers) -> bool:
        """False for one that is left to the author's handler, which then answers it."""
        inbox, texts = self._inbox, self._texts
        chat = query.message.place if query.message else NOWHERE
        user = await inbox.admit(query.sender.as_user(), chat)
        origin, dedupe = Origin(user or query.sender.as_user(), chat), f"press:{query.id}"
        if decision := read_decision(query.data):
            approval_id, ruling = decision
            # Staff need no access of their own, but a stranger must not be able to open sessions.
            if user or isinstance(await inbox.approval(approval_id), Approval):
                press = Press(origin, ruling, query.id, has_access=user is not None)
                batch.press(approval_id, press, dedupe)
            else:
                answers[query.id] = texts.approval_closed
        elif user is None:
            answers[query.id] = texts.stranger.format(id=query.sender.id)
        elif invocation := self._invocation(origin, query):
            batch.post(invocation, dedupe)
            answers[query.id] = None
        elif inbox.has_handler("update:callback_query"):
            return False
        else:
            answers[query.id] = texts.approval_closed
        return True

    def _invocation(self, origin: Origin, query: CallbackQuery) -> Invocation | None:
        # A message that is gone comes without its topic, so an answer could reach the wrong one.
        if query.message and query.message.chat.is_forum and not query.message.date:
            return None
        name, data = self._signer.read(origin.chat, query.data) or ("", "")
        is_known = self._inbox.has_handler(f"button:{name}")
        return Invocation(origin, f"button:{name}", data) if is_known else None
