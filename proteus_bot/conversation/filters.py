"""Lets the author's `when=` filters take messages and updates for their handlers.

They are asked in the conversation, where a slow one holds up no other chat and one that fails can
be asked again. And they are asked only when an entry's turn has come, so that they see what the
handlers before it have done. Until then the agenda sees the entry as a call of `UNASKED`.
The answer is kept, so nothing reaches both a handler and the model.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from proteus_bot.agent.calling import QUICK_LIMIT, Failed, attempt
from proteus_bot.conversation import taken
from proteus_bot.conversation.handlers import Handlers
from proteus_bot.conversation.state import Conversation, ConversationState
from proteus_bot.conversation.work import UNANSWERED, UNASKED, Handle, Mail, Work, sender_of
from proteus_bot.messaging.entries import Entry, Incoming, Invocation, update_type_of
from proteus_bot.runs.hooks import Handler
from proteus_bot.store import Item

_AS_IT_IS, _NOBODYS = "", "-"


@dataclass(frozen=True)
class Filters:
    handlers: Handlers

    async def sort(
        self, conversation: Conversation, mail: Mail, pick: Callable[[Mail], Work]
    ) -> Mail:
        """The mail as the agenda is to see it. `pick` says what that would do next."""
        state = conversation.state
        if not (state.routes or self._filtered()):
            return mail
        for item_id, route in list(state.routes.items()):
            if route and route not in self.handlers.by_name and item_id != state.invoking:
                del state.routes[item_id]  # a deploy has taken its handler away
                state.retries.pop(item_id, None)
        return await _Sorting(self, conversation, mail).run(pick)

    def as_sorted(self, state: ConversationState, mail: Mail) -> Mail:
        """With no filter asked."""
        return _seen(mail, self.routes_so_far(state, mail))

    def routes_so_far(self, state: ConversationState, mail: Mail) -> dict[int, str]:
        begun = {state.invoking, *(state.active.items if state.active else ())}
        unasked = (
            item.id for item, entry in mail if item.id not in begun and self._apply_to(entry)
        )
        return dict.fromkeys(unasked, UNASKED) | state.routes

    async def handler_for(self, kind: str, payload: dict[str, Any]) -> str | Failed | None:
        """The name of the first whose filter takes it."""
        for handler in self._filtered(kind):
            assert handler.when
            if answer := await attempt(handler.when, payload, timeout=QUICK_LIMIT):
                return answer if isinstance(answer, Failed) else handler.name
        return None

    async def route_of(self, entry: Incoming | Invocation) -> str | Failed:
        if isinstance(entry, Invocation):
            assert isinstance(entry.argument, dict)
            taker = await self.handler_for(entry.update_type or "", entry.argument)
            return taker or (_NOBODYS if self.handlers.is_missing(entry) else entry.handler)
        message = json.loads(entry.raw)
        if entry.edits and (taker := await self.handler_for("edited_message", message)):
            return taker
        taker = await self.handler_for("message", message)
        # An edit of what a handler has had is not for the model, and no second call either. And
        # what is not addressed to the bot is in the mailbox twice, the other time for handlers.
        if isinstance(taker, str) and (entry.edits or not entry.is_addressed):
            return _NOBODYS
        return taker or _AS_IT_IS

    def _filtered(self, kind: str | None = None) -> list[Handler]:
        handlers = (handler for handler in self.handlers.by_name.values() if handler.when)
        return [handler for handler in handlers if kind in (None, update_type_of(handler.name))]

    def _apply_to(self, entry: Entry) -> bool:
        if isinstance(entry, Incoming):
            kinds = ["message", "edited_message"] if entry.edits else ["message"]
            return bool(entry.raw) and any(map(self._filtered, kinds))
        kind = entry.update_type if isinstance(entry, Invocation) else None
        return bool(kind and self._filtered(kind))


class _Sorting:
    """One claim's."""

    def __init__(self, filters: Filters, conversation: Conversation, mail: Mail) -> None:
        self._filters, self._conversation, self._mail = filters, conversation, mail
        self._state, self._session = conversation.state, conversation.session
        self._routes = filters.routes_so_far(self._state, mail)
        self._hung: Failed | None = None

    async def run(self, pick: Callable[[Mail], Work]) -> Mail:
        self._renew_failed()
        while isinstance(work := pick(seen := _seen(self._mail, self._routes)), Handle):
            if (route := self._routes.get(work.item.id)) == UNASKED:
                await self._ask_from(work.item)
            else:
                # One that is unanswered has come due just now, and is left to the next claim.
                if route and route != UNANSWERED:
                    self._state.routes[work.item.id] = route
                break
        return seen

    def _renew_failed(self) -> None:
        """Those whose filter has failed are asked again before a later one could overtake them."""
        retries, now = self._state.retries, self._session.now()
        unasked = [item for item, route in self._routes.items() if route == UNASKED]
        is_time = any(item not in retries or retries[item].at <= now for item in unasked)
        for item in (item for item in unasked if item in retries):
            if is_time:
                retries[item] = replace(retries[item], at=now)
            else:
                self._routes[item] = UNANSWERED

    async def _ask_from(self, first: Item) -> None:
        """Also about its sender's next messages, as far as one turn could answer them with it."""
        entries = [(item, entry) for item, entry in self._mail if item.id >= first.id]
        sender = sender_of(entries[0][1])
        for item, entry in entries:
            is_aside = item is not first and isinstance(entry, Invocation) and entry.is_update
            if sender_of(entry) != sender or is_aside:
                continue
            if self._routes.get(item.id) != UNASKED:
                return
            assert isinstance(entry, Incoming | Invocation)
            route = self._routes[item.id] = await self._ask(item, entry)
            if route not in (_AS_IT_IS, _NOBODYS) or isinstance(entry, Invocation):
                return

    async def _ask(self, item: Item, entry: Incoming | Invocation) -> str:
        handlers = self._filters.handlers
        route = self._hung or await self._filters.route_of(entry)
        is_taken = route != _AS_IT_IS
        is_late = not is_taken and item.id in self._state.retries  # it was marked at the failure
        if isinstance(entry, Incoming) and (is_taken or (is_late and not entry.edits)):
            await self._session.write(taken.mark(entry.origin, is_taken=is_taken))
        if isinstance(route, Failed):
            self._hung = route if isinstance(route.error, TimeoutError) else None
            return await self._put_off(item, entry, route)
        self._state.retries.pop(item.id, None)
        if route == _AS_IT_IS:  # it may wait for a slot, while later commands change the answer
            self._state.routes[item.id] = route
        elif route == _NOBODYS:
            self._session.consume([item])
            await handlers.leave_unhandled(entry)
        return route

    async def _put_off(self, item: Item, entry: Incoming | Invocation, failure: Failed) -> str:
        handlers, origin = self._filters.handlers, entry.origin
        context = handlers.contexts.make(
            self._session, origin.user, origin.chat, "", lambda: [entry]
        )
        waiting = _for_handler(entry, UNANSWERED)
        if await handlers.put_off(self._conversation, item, waiting, context, failure):
            return UNANSWERED
        self._session.consume([item])
        self._conversation.stage_state()
        await self._session.commit()  # a turn in this claim may drop what is staged
        return _NOBODYS


def _seen(mail: Mail, routes: dict[int, str]) -> Mail:
    routed = ((item, entry, routes.get(item.id)) for item, entry in mail)
    return [
        (item, _for_handler(entry, route) if route else entry)
        for item, entry, route in routed
        if route != _NOBODYS
    ]


def _for_handler(entry: Entry, handler: str) -> Invocation:
    if isinstance(entry, Invocation):
        return replace(entry, handler=handler)
    assert isinstance(entry, Incoming)
    payload = {} if handler in (UNASKED, UNANSWERED) else json.loads(entry.raw)
    return Invocation(entry.origin, handler, payload, is_taken=entry.is_addressed)
