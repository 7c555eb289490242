"""Calls the author's handler for a command, a button or another update.

Like a tool, a handler is marked as started, and is not run twice unless it is idempotent. An
idempotent one that fails is tried again over some minutes. A final failure is set aside.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

from proteus_bot.agent import Context
from proteus_bot.agent.calling import Failed, attempt
from proteus_bot.chat import User
from proteus_bot.conversation import dialogues
from proteus_bot.conversation.payments import keep_unhandled
from proteus_bot.conversation.state import Conversation, HandlerRetry
from proteus_bot.conversation.work import UNANSWERED
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging import flows
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.cards import Press
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.chat_data import listed_in
from proteus_bot.messaging.entries import Incoming, Invocation
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.hooks import Handler, Hooks
from proteus_bot.runs.outages import AUTHOR_SECONDS, next_try
from proteus_bot.runs.retried_sends import one_try_of
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Item

log = get_logger(__name__)

_CUT_OFF = "Its handler was cut off, and may have done its work."


def idempotency_key(session: HeldSession, item: Item) -> str:
    return f"{session.id}:{item.id}:{item.at:.3f}"


@dataclass(frozen=True)
class Handlers:
    """The bot's handlers by name, and the means to call them."""

    by_name: Mapping[str, Handler]
    contexts: Contexts
    channels: Channels
    access: Access
    outbox: Outbox
    alerts: Alerts
    hooks: Hooks
    languages: Languages
    observer: Observer

    def is_missing(self, entry: object) -> bool:
        return isinstance(entry, Invocation) and entry.handler not in self.by_name

    async def invoke(self, conversation: Conversation, item: Item, entry: Invocation) -> bool:
        """False if it has failed, and is to be tried again."""
        with self.traced(conversation.session, entry):
            return await self._invoke(conversation, item, entry)

    def traced(self, session: HeldSession, entry: Invocation) -> AbstractContextManager[None]:
        return self.observer.tracer.work(f"handle {entry.handler}", session.id)

    async def _invoke(self, conversation: Conversation, item: Item, entry: Invocation) -> bool:
        session, state, origin = conversation.session, conversation.state, entry.origin
        texts = self.languages.of(origin.user)
        handler, retry = self.by_name[entry.handler], state.retries.pop(item.id, None)
        if state.invoking == item.id:
            state.invoking = None
            if entry.money:
                await self.give_up(session, item, entry, _CUT_OFF)
            else:
                self.outbox.say(session, origin.chat, Reply(texts.interrupted, to=origin))
            return True
        user: User | None = origin.user
        if retry and not entry.is_update:  # a payment counts, whoever has made it
            user = await self.access.admit(origin.user, origin.chat)
        if user is None:
            return True
        if handler.is_flow:
            await self._begin_flow(conversation, handler, entry)
            return True
        key = idempotency_key(session, item)
        context = self.contexts.make(session, user, origin.chat, key, lambda: [entry])
        with one_try_of(key if handler.idempotent else None):
            answer = await self._call_once(conversation, item, entry, context)
        state.invoking = None
        if isinstance(answer, Reply):
            self.outbox.say(session, origin.chat, answer)
            return True
        if retry:
            state.retries[item.id] = retry
        return not await self.put_off(conversation, item, entry, context, answer)

    async def _begin_flow(
        self, conversation: Conversation, handler: Handler, entry: Invocation
    ) -> None:
        """In the commit that takes its item, so that it begins once."""
        session, origin, store = conversation.session, entry.origin, self.contexts.store
        if len(await flows.ids_of(store, origin.user, origin.chat)) >= flows.MAX_FLOWS:
            refusal = self.languages.of(origin.user).too_many_flows
            self.outbox.say(session, origin.chat, Reply(refusal, to=origin, failure="limit"))
            return
        flow, traceparent = flows.new_id(origin.user), self.observer.tracer.traceparent()
        assert not callable(handler.description)
        start = flows.Start(
            handler.name, handler.description, origin, entry.argument, [entry], "", traceparent
        )
        session.stage(flows.starting(store, flow, start, session.now()))
        dialogues.begin(conversation, flow, origin)

    async def put_off(
        self,
        conversation: Conversation,
        item: Item,
        entry: Invocation,
        context: Context,
        failure: Failed,
    ) -> bool:
        """After its handler or a filter has failed. False if that is final, and it is set aside."""
        session, retries, origin = conversation.session, conversation.state.retries, entry.origin
        handler, retry, now = (
            self.by_name.get(entry.handler),
            retries.pop(item.id, None),
            session.now(),
        )
        since = retry.since if retry else now
        is_final = (handler and not handler.idempotent) or now >= since + AUTHOR_SECONDS
        if is_final or not retry:
            await self.report(
                f"The handler {entry.handler}" if handler else "A filter", context, failure
            )
        if is_final:
            await self.give_up(session, item, entry, failure.reason)
            return False
        retries[item.id] = HandlerRetry(since, next_try(since, now))
        if not retry and (entry.money == "paid" or not entry.is_update):
            texts = self.languages.of(origin.user)
            notice = Reply(texts.payment_delayed if entry.money else texts.delayed, to=origin)
            # A filter that is down fails for each of their messages, and they are told once.
            began = min(one.since for one in retries.values())
            once = (
                None if handler or entry.money else f"delayed:{session.id}:{origin.user.id}:{began}"
            )
            session.stage(*self.outbox.posts(origin.chat, notice, once))
        return True

    async def leave_unhandled(self, entry: Incoming | Invocation) -> None:
        """For what no filter takes. A press must still be answered, or its button spins."""
        if isinstance(entry, Invocation) and entry.pressed and isinstance(entry.argument, dict):
            press = Press(entry.origin, "denied", entry.argument["id"])
            await self.channels[entry.origin.chat.channel].acknowledge(press, "closed")

    async def give_up(
        self, session: HeldSession, item: Item, entry: Invocation, reason: str
    ) -> None:
        """Sets it aside, and tells its sender. The caller consumes the item."""
        origin, texts = entry.origin, self.languages.of(entry.origin.user)
        text = texts.failed
        if entry.money:
            log.error("Set aside a payment of user %s. %s", origin.user.id, reason)
            await keep_unhandled(session, item, origin, reason, self.alerts)
            is_paid = entry.money == "paid"
            text = texts.payment_unhandled if is_paid else texts.refund_unhandled
        else:
            session.stage(listed_in(origin.chat, record_for(session, item, reason)))
            if entry.is_update and entry.handler == UNANSWERED:  # nobody has asked the bot anything
                return
        self.outbox.say(session, origin.chat, Reply(text, to=origin))

    async def _call_once(
        self, conversation: Conversation, item: Item, entry: Invocation, context: Context
    ) -> Reply | Failed:
        handler = self.by_name[entry.handler]
        if not handler.idempotent:
            conversation.state.invoking = item.id
            conversation.stage_state()
            await conversation.session.commit()
        return await self.call(entry, context)

    async def report(self, what: str, context: Context, failure: Failed) -> None:
        log.error("%s raised", what, exc_info=failure.error)
        await self.hooks.report_error(context, failure.error)

    async def call(self, entry: Invocation, context: Context) -> Reply | Failed:
        handler = self.by_name[entry.handler]
        answer = await attempt(handler.function, context, entry.argument)
        if isinstance(answer, Failed):
            self.observer.tracer.fail(answer.error)
            return answer
        if not isinstance(answer, str | None):
            kind = type(answer).__name__
            log.warning("The handler %s returned a %s, and only text is sent", entry.handler, kind)
        text = answer if isinstance(answer, str) else ""
        return Reply(text, is_markdown=not handler.is_built_in, to=entry.origin)
