"""Calls the author's handler for a command, a button or another update.

Like a tool, a handler is marked as started, and is not run twice unless it is idempotent.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from proteus_bot.agent.calling import Failed, attempt
from proteus_bot.conversation.state import Conversation
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Invocation
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.hooks import Handler, Hooks
from proteus_bot.store import Item
from proteus_bot.texts import Texts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handlers:
    """The bot's handlers by name, and the means to call them."""

    by_name: Mapping[str, Handler]
    contexts: Contexts
    hooks: Hooks
    texts: Texts

    def is_missing(self, entry: object) -> bool:
        return isinstance(entry, Invocation) and entry.handler not in self.by_name

    async def invoke(self, conversation: Conversation, item: Item, entry: Invocation) -> Reply:
        if conversation.state.invoking == item.id:
            reply = Reply(self.texts.interrupted, to=entry.origin)
        else:
            reply = await self._call(conversation, item, entry)
        conversation.state.invoking = None
        return reply

    async def _call(self, conversation: Conversation, item: Item, entry: Invocation) -> Reply:
        session, origin, handler = conversation.session, entry.origin, self.by_name[entry.handler]
        key = f"{session.id}:{item.id}:{item.at:.3f}"
        context = self.contexts.make(session, origin.user, origin.chat, key)
        if not handler.idempotent:
            conversation.state.invoking = item.id
            conversation.stage_state()
            await session.commit()
        answer = await attempt(handler.function, context, entry.argument)
        if isinstance(answer, Failed):
            log.error("The handler %s raised", entry.handler, exc_info=answer.error)
            await self.hooks.report_error(context, answer.error)
            return Reply(self.texts.failed, to=origin, failure="internal")
        if not isinstance(answer, str | None):
            kind = type(answer).__name__
            log.warning("The handler %s returned a %s, and only text is sent", entry.handler, kind)
        text = answer if isinstance(answer, str) else ""
        return Reply(text, is_markdown=not handler.is_built_in, to=origin)
