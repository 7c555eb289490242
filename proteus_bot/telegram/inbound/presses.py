"""Presses of buttons: on approval cards, and on the author's own messages."""

from proteus_bot.runtime.approvals import press_post
from proteus_bot.runtime.channel import Press
from proteus_bot.runtime.inbox import Invocation, Origin
from proteus_bot.runtime.services import Runtime
from proteus_bot.telegram.buttons import Signer, read_decision
from proteus_bot.telegram.inbound.batch import Batch
from proteus_bot.telegram.types import NOWHERE, CallbackQuery


class Presses:
    def __init__(self, runtime: Runtime, signer: Signer) -> None:
        self._runtime, self._signer = runtime, signer

    async def read(self, query: CallbackQuery, batch: Batch) -> bool:
        """False for one that is left to the author's handler, which then answers it."""
        runtime, texts, answers = self._runtime, self._runtime.texts, batch.press_answers
        chat = query.message.place if query.message else NOWHERE
        user = await runtime.access.admit(query.sender.as_user(), chat)
        origin, dedupe = Origin(user or query.sender.as_user(), chat), f"press:{query.id}"
        if decision := read_decision(query.data):
            approval_id, ruling = decision
            # Staff need no access of their own, but a stranger must not be able to open sessions.
            if user or await runtime.approvals.find(approval_id):
                press = Press(origin, ruling, query.id, has_access=user is not None)
                batch.writes.posts.append(press_post(approval_id, press, dedupe))
            else:
                answers[query.id] = texts.approval_closed
        elif user is None:
            answers[query.id] = texts.stranger.format(id=query.sender.id)
        elif invocation := self._invocation(origin, query):
            batch.post(invocation, dedupe)
            answers[query.id] = None
        elif "update:callback_query" in runtime.hooks.callbacks:
            return False
        else:
            answers[query.id] = texts.approval_closed
        return True

    def _invocation(self, origin: Origin, query: CallbackQuery) -> Invocation | None:
        # A message that is gone comes without its topic, so an answer could reach the wrong one.
        if query.message and query.message.chat.is_forum and not query.message.date:
            return None
        name, data = self._signer.read(origin.chat, query.data) or ("", "")
        is_known = f"button:{name}" in self._runtime.hooks.callbacks
        return Invocation(origin, f"button:{name}", data) if is_known else None
