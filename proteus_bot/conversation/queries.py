"""Calls the handlers of queries that must be answered within seconds, apart from any turn."""

from dataclasses import dataclass, replace

from proteus_bot.agent.calling import Failed
from proteus_bot.conversation.filters import Filters
from proteus_bot.conversation.handlers import idempotency_key
from proteus_bot.messaging.entries import ENTRY, Invocation
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.store import Release


@dataclass(frozen=True)
class Queries(Processor):
    """A query that fails or is cut off is not kept, since it would be past its deadline."""

    filters: Filters

    async def process(self, session: HeldSession) -> Release:
        if not session.items:
            return Release()
        item, handlers = session.items[0], self.filters.handlers
        query = ENTRY.decode(item.body)
        session.consume([item])
        if not (isinstance(query, Invocation) and isinstance(query.argument, dict)):
            return Release()
        origin, key = query.origin, idempotency_key(session, item)
        context = handlers.contexts.make(session, origin.user, origin.chat, key)
        taker = await self.filters.handler_for(query.update_type or "", query.argument)
        if isinstance(taker, Failed):
            await handlers.report("A filter", context, taker)
            return Release()
        if handlers.is_missing(query := replace(query, handler=taker or query.handler)):
            return Release()
        if not handlers.by_name[query.handler].idempotent:
            await session.commit()
        with handlers.traced(session, query):
            if isinstance(answer := await handlers.call(query, context), Failed):
                await handlers.report(f"The handler {query.handler}", context, answer)
            else:
                handlers.outbox.say(session, origin.chat, answer)
        return Release()
