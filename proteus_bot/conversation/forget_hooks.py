"""Calls the author's `on_forget` hooks, as a step of a chat's erasure.

They run in a session of their own. Its lease keeps the chat's topics from each calling them, and
its mailbox makes sure of a call across a crash. Hooks that fail are tried again over some minutes.
Then the call is set aside, and the erasure goes on without it.
"""

from dataclasses import dataclass, replace

from proteus_bot.agent.calling import Failed, attempt, name_of
from proteus_bot.conversation.handlers import idempotency_key
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Control, Origin, session_of
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.topics import Topics
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.hooks import Hooks
from proteus_bot.runs.outages import AUTHOR_SECONDS, next_try
from proteus_bot.runs.retried_sends import one_try_of
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Processor
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Post, Release, SessionStore

log = get_logger(__name__)

LANE = "forget"


@dataclass(frozen=True, slots=True)
class _Order:
    erasure: str
    origin: Origin
    """Its chat is the conversation that waits for the outcome."""


_ORDER: Codec[_Order] = Codec(_Order)


def erasure_of(mark: Control) -> str:
    """Its id. A `/forget` of format version 1 has none of its own."""
    return mark.erasure or f"unmarked-{mark.origin.message_id}"


@dataclass(frozen=True)
class ForgetHooks(Processor):
    """What it sets aside names the chat and its user, and outlasts the erasure for a replay."""

    store: SessionStore
    hooks: Hooks
    contexts: Contexts
    outbox: Outbox
    alerts: Alerts
    languages: Languages

    async def are_over(self, session: HeldSession, mark: Control) -> bool:
        """For a conversation at its mark. Has the hooks called, unless that is done."""
        if not self.hooks.on_forget:
            return True
        origin, erasure = mark.origin, erasure_of(mark)
        outcome = await Topics(self.store, origin.chat).hooks_outcome(erasure)
        name = f"{LANE}:{origin.chat.key}"
        if outcome is None:
            session.stage(Post(name, _ORDER.encode(_Order(erasure, origin)), f"{name}:{erasure}"))
        elif outcome == "failing" and mark.action == "forget" and not origin.receipt:
            notice = Reply(self.languages.of(origin.user).delayed, to=origin)
            session.stage(*self.outbox.posts(origin.chat, notice, f"delayed:{name}:{erasure}"))
        return outcome in ("done", "failed")

    async def process(self, session: HeldSession) -> Release:
        if not session.items:
            return Release()
        order = _ORDER.decode(session.items[0].body)
        key, chat = idempotency_key(session, session.items[0]), order.origin.chat
        context = self.contexts.make(session, order.origin.user, replace(chat, topic=None), key)
        with one_try_of(key):
            answers = [(hook, await attempt(hook, context)) for hook in self.hooks.on_forget]
        failures = [(hook, one) for hook, one in answers if isinstance(one, Failed)]
        now, topics = session.now(), Topics(self.store, chat)
        since = float(session.state or now)
        is_final = now >= since + AUTHOR_SECONDS
        for hook, failure in failures if is_final or not session.state else ():
            log.error("The hook %s raised", name_of(hook), exc_info=failure.error)
            await self.hooks.report_error(context, failure.error)
        if not failures:
            session.consume(session.items[:1])
            session.stage_state(b"")
            session.stage(topics.hooks_record(order.erasure, "done"), nudge(session_of(chat)))
        elif is_final:
            _, first = failures[0]
            await self.give_up(session, first.reason)
        else:
            session.stage_state(repr(since).encode())
            session.stage(topics.hooks_record(order.erasure, "failing"), nudge(session_of(chat)))
            return Release(next_try(since, now), waiting=True)
        return Release()

    async def give_up(self, session: HeldSession, reason: str) -> None:
        order = _ORDER.decode(session.items[0].body)
        chat = order.origin.chat
        log.error("An on_forget hook keeps failing. Its call is set aside, and the chat is erased")
        self.set_aside(session, session.items[:1], reason)
        await self.alerts.tell(
            session, f"forget:{order.erasure}", lambda t: t.erasure_failed.format(chat=chat.key)
        )
        session.stage_state(b"")
        session.stage(Topics(self.store, chat).hooks_record(order.erasure, "failed"))
        session.stage(nudge(session_of(chat)))
