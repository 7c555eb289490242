"""Calls the handlers of queries that must be answered within seconds, apart from any turn."""

from dataclasses import dataclass

from proteus_bot.agent.calling import Failed
from proteus_bot.conversation.handlers import Handlers, idempotency_key
from proteus_bot.messaging.entries import ENTRY, Invocation
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.store import Release


@dataclass(frozen=True)
class Queries(Processor):
    """A query that fails or is cut off is not kept, since it would be past its deadline."""

    handlers: Handlers

    async def process(self, session: HeldSession) -> Release:
        if not session.items:
            return Release()
        item, handlers = session.items[0], self.handlers
        query = ENTRY.decode(item.body)
        session.consume([item])
        if not isinstance(query, Invocation) or handlers.is_missing(query):
            return Release()
        handler, origin = handlers.by_name[query.handler], query.origin
        if not handler.idempotent:
            await session.commit()
        key = idempotency_key(session, item)
        context = handlers.contexts.make(session, origin.user, origin.chat, key)
        if isinstance(answer := await handlers.call(query, context), Failed):
            await handlers.report(query, context, answer)
        else:
            handlers.outbox.say(session, origin.chat, answer)
        return Release()
