"""Lets the author's `when=` filters take messages and updates for their handlers.

They are asked in the conversation, where a slow one holds up no other chat and one that fails can
be asked again. The answer is kept in its state, so nothing reaches both a handler and the model.
"""

import json
from dataclasses import dataclass, replace
from typing import Any

from proteus_bot.agent.calling import QUICK_LIMIT, Failed, attempt
from proteus_bot.conversation.handlers import Handlers
from proteus_bot.conversation.state import Conversation, ConversationState, HandlerRetry
from proteus_bot.conversation.work import Mail
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Entry, Incoming, Invocation, update_type_of
from proteus_bot.runs.hooks import Handler
from proteus_bot.runs.outages import AUTHOR_SECONDS, next_try
from proteus_bot.store import Item

UNSORTED = "update:?"
"""The handler of an entry whose filter has failed. It waits as any handler's retry does."""
_AS_IT_IS, _NOBODYS = "", "-"


@dataclass(frozen=True)
class Filters:
    handlers: Handlers

    async def sort(self, conversation: Conversation, mail: Mail) -> Mail:
        """The mail as the agenda is to see it."""
        state, session = conversation.state, conversation.session
        if not (state.routes or self._filtered()):
            return mail
        for item_id, route in list(state.routes.items()):
            if (
                route not in (_AS_IT_IS, _NOBODYS, *self.handlers.by_name)
                and item_id != state.invoking
            ):
                del state.routes[item_id]  # a deploy has taken its handler away
                state.retries.pop(item_id, None)
        unsorted = [(item, entry) for item, entry in mail if self._is_unsorted(state, item, entry)]
        retries = (state.retries.get(item.id) for item, _ in unsorted)
        if any(retry is None or retry.at <= session.now() for retry in retries):
            await self._ask_in_order(conversation, unsorted)
        if dropped := [item for item, _ in mail if state.routes.get(item.id) == _NOBODYS]:
            session.consume(dropped)
        return self.as_sorted(state, mail)

    def as_sorted(self, state: ConversationState, mail: Mail) -> Mail:
        """By the answers so far."""
        seen: Mail = []
        for item, entry in mail:
            is_waiting = self._is_unsorted(state, item, entry)
            route = state.routes.get(item.id, UNSORTED if is_waiting else _AS_IT_IS)
            if route != _NOBODYS:
                seen.append((item, _for_handler(entry, route) if route else entry))
        return seen

    async def handler_for(self, kind: str, payload: dict[str, Any]) -> str | Failed | None:
        """The name of the first whose filter takes it."""
        for handler in self._filtered(kind):
            assert handler.when
            if answer := await attempt(handler.when, payload, timeout=QUICK_LIMIT):
                return answer if isinstance(answer, Failed) else handler.name
        return None

    def _filtered(self, kind: str | None = None) -> list[Handler]:
        handlers = (handler for handler in self.handlers.by_name.values() if handler.when)
        return [handler for handler in handlers if kind in (None, update_type_of(handler.name))]

    def _is_unsorted(self, state: ConversationState, item: Item, entry: Entry) -> bool:
        is_begun = item.id == state.invoking or (state.active and item.id in state.active.items)
        if is_begun or item.id in state.routes:
            return False
        if isinstance(entry, Incoming):
            kinds = ["message", "edited_message"] if entry.edits else ["message"]
            return bool(entry.raw) and any(map(self._filtered, kinds))
        kind = entry.update_type if isinstance(entry, Invocation) else None
        return bool(kind and self._filtered(kind))

    async def _ask_in_order(self, conversation: Conversation, unsorted: Mail) -> None:
        """Those that failed before are asked again too, or a later one could overtake them."""
        state, hung = conversation.state, None
        failures: list[tuple[Item, Entry, Failed]] = []
        for item, entry in unsorted:
            route: str | Failed = hung or await self._route_of(entry)
            if isinstance(route, Failed):
                failures.append((item, entry, route))
                hung = route if isinstance(route.error, TimeoutError) else None
            else:
                state.routes[item.id] = route
                state.retries.pop(item.id, None)
        for item, entry, failure in failures:
            await self._put_off(conversation, item, entry, failure)

    async def _route_of(self, entry: Entry) -> str | Failed:
        if isinstance(entry, Invocation):
            assert isinstance(entry.argument, dict)
            taker = await self.handler_for(entry.update_type or "", entry.argument)
            return taker or (_NOBODYS if self.handlers.is_missing(entry) else _AS_IT_IS)
        assert isinstance(entry, Incoming)
        message = json.loads(entry.raw)
        if entry.edits and (taker := await self.handler_for("edited_message", message)):
            return taker
        taker = await self.handler_for("message", message)
        # An edit of what a handler has had is not for the model, and no second call either. And
        # what is not addressed to the bot is in the mailbox twice, the other time for handlers.
        if isinstance(taker, str) and (entry.edits or not entry.is_addressed):
            return _NOBODYS
        return taker or _AS_IT_IS

    async def _put_off(
        self, conversation: Conversation, item: Item, entry: Entry, failure: Failed
    ) -> None:
        session, state, handlers = conversation.session, conversation.state, self.handlers
        waiting, retry = _for_handler(entry, UNSORTED), state.retries.pop(item.id, None)
        origin, now = waiting.origin, session.now()
        since = retry.since if retry else now
        is_final = now >= since + AUTHOR_SECONDS
        if is_final or not retry:
            causes = [entry] if isinstance(entry, Incoming | Invocation) else []
            context = handlers.contexts.make(session, origin.user, origin.chat, "", causes.copy)
            await handlers.report("A filter", context, failure)
        if is_final:
            state.routes[item.id] = _NOBODYS
            if isinstance(entry, Invocation) or waiting.is_taken:
                await handlers.give_up(session, item, waiting, failure.reason)
            return
        if waiting.is_taken and not (retry or state.retries):
            delayed = handlers.languages.of(origin.user).delayed
            handlers.outbox.say(session, origin.chat, Reply(delayed, to=origin))
        state.retries[item.id] = HandlerRetry(since, next_try(since, now))


def _for_handler(entry: Entry, handler: str) -> Invocation:
    if isinstance(entry, Invocation):
        return replace(entry, handler=handler)
    assert isinstance(entry, Incoming)
    return Invocation(entry.origin, handler, json.loads(entry.raw), is_taken=entry.is_addressed)
