"""Presses of buttons: on approval cards, and on the author's own messages."""

from dataclasses import replace

from proteus_bot.chat import NOWHERE
from proteus_bot.languages import Languages
from proteus_bot.messaging import flows
from proteus_bot.messaging.cards import Approval, Press
from proteus_bot.messaging.entries import Invocation, Origin, Pressed
from proteus_bot.messaging.inbox import Batch, Inbox
from proteus_bot.telegram.buttons import Signer, read_decision
from proteus_bot.telegram.types import CallbackQuery

PressAnswers = dict[str, str | None]
"""By id, the presses that no session will answer, with the text for each."""


class Presses:
    """The reader of callback queries."""

    def __init__(self, inbox: Inbox, signer: Signer, languages: Languages) -> None:
        self._inbox, self._signer, self._languages = inbox, signer, languages

    async def read(self, query: CallbackQuery, batch: Batch, answers: PressAnswers) -> bool:
        """False for one that is left to the author's handler, which then answers it."""
        inbox, texts = self._inbox, self._languages.texts(query.sender.language_code)
        chat = query.message.place if query.message else NOWHERE
        user = await inbox.admit(query.sender.as_user(), chat)
        origin, dedupe = Origin(user or query.sender.as_user(), chat), f"press:{query.id}"
        if decision := read_decision(query.data):
            approval_id, ruling = decision.approval, decision.ruling
            if query.message and ruling in ("reason", "edit"):  # the prompt points at the card
                origin = replace(origin, message_id=query.message.message_id)
            # Staff need no access of their own, but a stranger must not be able to open sessions.
            if user or isinstance(await inbox.approval(approval_id), Approval):
                numbers = decision.revision, decision.argument
                press = Press(origin, ruling, query.id, user is not None, *numbers)
                batch.press(approval_id, press, dedupe)
            else:
                answers[query.id] = texts.approval_closed
        elif user is None:
            answers[query.id] = texts.stranger.format(id=query.sender.id)
        elif (signed := self._signer.read(chat, query.data)) and signed[0] == flows.BUTTON:
            batch.add(flows.press_post(signed[1], origin, query.id, dedupe))
        elif invocation := self._invocation(origin, query):
            batch.post(invocation, dedupe)
            answers[query.id] = None
        elif "callback_query" in inbox.update_types():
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
        invocation = Invocation(origin, f"button:{name}", data, pressed=pressed_in(query))
        return invocation if is_known else None


def pressed_in(query: CallbackQuery) -> Pressed | None:
    if query.message is None:
        return None
    return Pressed(query.message.message_id, bool(query.message.text) or not query.message.date)
