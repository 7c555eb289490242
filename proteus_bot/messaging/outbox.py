"""A chat's outgoing messages: stored first, then sent in order, with a commit after each.

Where several askers wait, as in a group or a staff chat, they take turns.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from proteus_bot.agent import ToolError
from proteus_bot.backoff import backoff
from proteus_bot.chat import NOWHERE, Chat, User
from proteus_bot.logs import get_logger
from proteus_bot.messaging import copies
from proteus_bot.messaging.access import link
from proteus_bot.messaging.cards import Card, news_post
from proteus_bot.messaging.channel import (
    Channels,
    ChatGone,
    ChatMoved,
    Part,
    Rank,
    Reply,
    TryLater,
    Undeliverable,
)
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper, ChatProcessor
from proteus_bot.messaging.copies import Copy, Outcome
from proteus_bot.messaging.entries import Asking, Flushed, Moved, chat_of, post_to, session_of
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.pacing import Bookings, NotYet, Pacer
from proteus_bot.messaging.topics import Topics
from proteus_bot.sessions import fairness
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Item, OverCap, Post, Release, RoomIn, SessionStore, Writes
from proteus_bot.tracing import NO_TRACER

log = get_logger(__name__)

LANE = "outbox"
_SENT = "sent/"
"""Among a chat's data: the ids of the messages that a later part may replace."""
MAX_WAITING, MAX_WAITING_BYTES = 1000, 256 << 20
_STORED_AT_ONCE = 8  # well under what one claim takes, so no backlog of due chats builds up
_LOOKED_AT = 5
_LONGEST_HOLD = 2.0  # then it looks for askers who have come meanwhile
_KEY_LIFETIME = 8 * DAY  # outlasts any approval
_CLOSING_SECONDS = 300
_HIGHEST_FIRST: tuple[Rank, ...] = ("live", "notice", "routine", "bulk")


@dataclass(frozen=True, slots=True)
class _Flush:
    """Sends nothing. When its place in the queue comes, the conversation of `chat` is told."""

    chat: Chat
    flushed: Flushed


_QUEUED: Codec[Part | _Flush] = Codec(Part | _Flush, sparse=True)
_STATE: Codec[Bookings] = Codec(Bookings)


class _Cancelled(Exception):
    """The part's broadcast is over."""


class OutboxFull(ToolError):
    def __init__(self, chat: Chat) -> None:
        super().__init__(
            f"Nothing was sent: too much is already waiting to go to {chat.key}. The most is "
            f"{MAX_WAITING:,} messages or {MAX_WAITING_BYTES >> 20} MB."
        )


def sender_in(chat: Chat, asker: User | None) -> str:
    """Whose turn a message takes. In someone's own chat, all is sent in order."""
    return str(asker.id) if asker and (chat.is_group or chat.id != asker.id) else ""


def room_for(chat: Chat, asker: User | None) -> RoomIn:
    return RoomIn(f"{LANE}:{chat.key}", sender_in(chat, asker), MAX_WAITING, MAX_WAITING_BYTES)


def post_of(queued: Part | _Flush, dedupe: str | None = None, sender: str = "") -> Post:
    session, body = f"{LANE}:{queued.chat.key}", _QUEUED.encode(queued)
    return Post(session, body, dedupe, sender, is_urgent=_rank_of(queued) == "live")


async def has_waiting(store: SessionStore, chat: Chat) -> bool:
    session = f"{LANE}:{chat.key}"
    return session in await store.sessions(session)


async def id_of_sent(store: SessionStore, chat: Chat, key: str) -> str | None:
    """None until the send of that message has been committed."""
    sent = await ChatData(store, chat).get(_SENT + key)
    return sent.decode() if sent else None


def flush_post(chat: Chat, erasure: str) -> Post:
    return post_of(_Flush(chat, Flushed(erasure)), f"flush:{erasure}")


class Outbox(ChatProcessor, ChatKeeper):
    """The way out: turns what the bot says into posts, and delivers those through the channels."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        keepers: Sequence[ChatKeeper],
        observer: Observer,
    ) -> None:
        self._keepers = keepers
        self._store, self._channels, self._observer = store, channels, observer
        self._storing: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()

    def posts(
        self,
        chat: Chat,
        outgoing: Reply | Card,
        dedupe: str | None = None,
        rank: Rank = "live",
        asker: User | None = None,
        copy: Copy | None = None,
    ) -> list[Post]:
        parts = [] if chat == NOWHERE else self._channels[chat.channel].prepare(chat, outgoing)
        if rank != "live":
            parts = [replace(part, rank=rank) for part in parts]
        if traceparent := self._observer.tracer.traceparent():
            parts = [replace(part, traceparent=traceparent) for part in parts]
        if parts and isinstance(outgoing, Reply) and (outgoing.key or outgoing.asks):
            parts[-1] = replace(parts[-1], key=outgoing.key, asks=outgoing.asks)
        if copy:
            parts = [_marked(part, copy, n, len(parts)) for n, part in enumerate(parts)]
        if parts and isinstance(outgoing, Card) and not outgoing.verdict:
            parts[-1] = replace(parts[-1], approval=outgoing.approval.id)
        if sender := sender_in(chat, asker or _asker_of(outgoing)):
            parts[:-1] = [replace(part, has_more=True) for part in parts[:-1]]
        return [post_of(part, dedupe and f"{dedupe}:{n}", sender) for n, part in enumerate(parts)]

    async def send(
        self,
        write: Callable[[Writes], Awaitable[object]],
        chat: Chat,
        reply: Reply,
        rank: Rank,
        asker: User | None = None,
        dedupe: str | None = None,
    ) -> None:
        """For the author's messages, which nothing else bounds. Raises `OutboxFull`.

        An asker's are stored a few at a time, in order. Thousands at once would stand ahead of
        everyone else in the event loop, on the way to the store, and among the sessions due.
        """
        few = self._storing.setdefault(asker and asker.id, asyncio.Semaphore(_STORED_AT_ONCE))
        try:
            async with few:
                posts = self.posts(chat, reply, dedupe, rank, asker)
                await write(Writes.of(room_for(chat, asker), *posts))
        except OverCap:
            raise OutboxFull(chat) from None

    def say(
        self,
        session: HeldSession,
        chat: Chat,
        outgoing: Reply | Card,
        rank: Rank = "live",
        asker: User | None = None,
    ) -> None:
        """Stages a message, to be sent once that session commits."""
        session.stage(*self.posts(chat, outgoing, rank=rank, asker=asker))

    def chat_of(self, session: HeldSession, item: Item) -> Chat:
        return chat_of(session.id)

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """Goals withdraw their cards just afterwards, and need the messages' ids to edit them."""
        data = ChatData(self._store, chat)
        kept = [data.put(key, sent, _CLOSING_SECONDS) async for key, sent in data.scan(_SENT)]
        return Writes.of(*kept)

    async def give_up(self, session: HeldSession, reason: str) -> None:
        waiting = [(item, item.sender) for item in session.items]
        item = session.items[fairness.next_in_turn(waiting, _state_of(session).served)]
        with contextlib.suppress(ValueError):
            if isinstance(part := _QUEUED.decode(item.body), Part) and part.copy:
                _end_copy(session, item, "failed", reason)  # a replay would count it twice
                return
            if isinstance(part, Part) and part.report_to:
                _pass_on(session, [item], error=reason)
                return
        self.set_aside(session, [item], reason)

    async def process(self, session: HeldSession) -> Release:
        state = _state_of(session)
        waiting = [(item, item.sender) for item in session.items]
        while waiting:
            item, asker = waiting.pop(fairness.next_in_turn(waiting, state.served))
            if session.is_consuming:
                session.stage_state(_STATE.encode(state))
                if asker and session.now() > session.claimed_at + _LONGEST_HOLD:
                    return Release()
                await session.commit()
            if item not in session.items:  # it ended with an earlier part of its copy
                continue
            part = _QUEUED.decode(item.body)
            if isinstance(part, _Flush):
                _pass_on(session, [item])
                continue
            try:
                if not (part.is_preview and item is not session.items[-1]):
                    await self._send(session, part, state)
            except NotYet as wait:
                if not (part.is_preview or part.rank == "spare"):
                    session.stage_state(_STATE.encode(state))
                    session.is_postponed = True
                    return Release(wait.until, waiting=True)
            except _Cancelled:
                _end_copy(session, item, "skipped")
            except Undeliverable as error:
                self._give_up_on(session, item, part, error)
            except ChatGone as error:
                messages = [one for one in session.items if not _is_call(one)]
                log.info("Dropped %d messages: %s", len(messages), error)
                self._observer.delivery_failed(is_final=True)
                for keeper in self._keepers:
                    await keeper.lose(part.chat)
                _pass_on(session, messages, error=str(error))
                break
            except ChatMoved as moved:
                # The new id gets its rights at once, and waits for its history.
                move = Moved(part.chat, moved.chat)
                session.stage(post_to(move.old, move), post_to(move.new, move))
                session.stage(link(move.old, move.new))
                _pass_on(session, session.items, moved.chat)
                break
            state.failures = 0
            if asker and not (part.has_more or part.is_preview):
                others = (one for _, one in waiting)
                state.served = fairness.after_serving(state.served, asker, session.now(), others)
            if not session.is_consuming:
                session.consume([item])
        is_barred = state.not_before > session.now()
        session.stage_state(_STATE.encode(state) if is_barred else b"")
        return Release(state.not_before if is_barred else None)

    async def _send(self, session: HeldSession, part: Part, state: Bookings) -> None:
        if state.not_before > session.now():
            raise NotYet(state.not_before)
        channel, data = self._channels[part.chat.channel], ChatData(self._store, part.chat)
        replaces = await data.get(_SENT + part.key) if part.key else None
        if not part.payload and not replaces:
            return
        if pace := channel.pace(part.chat):
            rank = _rank_among(part, session.items)
            pacer = Pacer(self._store, session, part.chat, pace, state)
            is_paired = rank != part.rank and _is_lone_before_live(session, part)
            await pacer.wait(rank, is_preview=part.is_preview, is_paired=is_paired)
        if part.copy and part.copy.is_first:  # after the wait, so that a cancel meets it
            [is_on] = await self._store.get(copies.SCOPE, copies.message_key(part.copy.broadcast))
            if not is_on:
                raise _Cancelled
        if part.asks:
            once = f"asks:{part.chat.key}:{part.key}"
            if (question := _new_question(part)) and await self._store.is_spent(once):
                await session.write(post_to(part.chat, replace(question, state="resent")))
            else:
                await session.write(post_to(part.chat, part.asks, once))
        await session.confirm()
        tracer = NO_TRACER if part.is_preview or part.copy else self._observer.tracer
        try:
            with tracer.send(part.traceparent, part.chat.channel, part.chat.key):
                sent = await channel.deliver(
                    part, replaces.decode() if replaces else None, state.failures
                )
        except (Undeliverable, ChatGone):
            _report_refusal(session, part)
            raise
        except TryLater as error:
            if error.seconds is not None:  # so it has surely not arrived
                _report_refusal(session, part)
            state.failures += 1
            wait = backoff(state.failures) if error.seconds is None else error.seconds
            log.warning("A send failed, and the chat waits %.1f s: %s", wait, error)
            self._observer.delivery_failed(is_final=False)
            state.not_before = session.now() + wait
            raise NotYet(state.not_before) from None
        if part.key:
            session.stage(data.put(_SENT + part.key, sent.encode() or None, _KEY_LIFETIME))
        if part.report_to:
            session.stage(part.report_to.post(sent))
        if part.copy and part.copy.is_last:
            session.stage(part.copy.report("sent"))
            if part.copy.entry:
                entry = Post(session_of(part.chat), part.copy.entry.encode())
                session.stage(entry, Topics(self._store, part.chat).listing())

    def _give_up_on(
        self, session: HeldSession, item: Item, part: Part, error: Undeliverable
    ) -> None:
        if part.approval:
            log.warning("A card was refused for good: %s", error)
            self._observer.delivery_failed(is_final=True)
            _pass_on(session, [item])
        elif part.report_to:
            _pass_on(session, [item], error=str(error))
        elif part.copy:
            log.warning("A broadcast's message was refused for good: %s", error)
            self._observer.delivery_failed(is_final=True)
            _end_copy(session, item, "failed", str(error))
        elif not part.is_preview:
            log.error("A message was refused for good, and is set aside: %s", error)
            self._observer.delivery_failed(is_final=True)
            self.set_aside(session, [item], str(error))


def _new_question(part: Part) -> Asking | None:
    asks = part.asks
    return asks if asks and asks.state == "asking" and not asks.is_repeat else None


def _report_refusal(session: HeldSession, part: Part) -> None:
    if question := _new_question(part):
        session.stage(post_to(part.chat, replace(question, state="refused")))


def _state_of(session: HeldSession) -> Bookings:
    return _STATE.decode(session.state) if session.state else Bookings()


def _asker_of(outgoing: Reply | Card) -> User | None:
    if isinstance(outgoing, Card):
        return outgoing.approval.asker
    return outgoing.to.user if outgoing.to else None


def _rank_among(part: Part, items: list[Item]) -> Rank:
    """A chat's messages keep their order, so one hurries when a higher rank is behind it."""
    if part.rank in ("live", "spare"):
        return part.rank
    newest = items[1:][-_LOOKED_AT:]  # so that a long queue is not read for each send
    behind = {_rank_of(_QUEUED.decode(item.body)) for item in newest}
    return next(rank for rank in _HIGHEST_FIRST if rank in behind or rank == part.rank)


def _is_call(item: Item) -> bool:
    return isinstance(part := _QUEUED.decode(item.body), Part) and part.is_call


def _rank_of(queued: Part | _Flush) -> Rank:
    return "live" if isinstance(queued, _Flush) else queued.rank


def _is_lone_before_live(session: HeldSession, part: Part) -> bool:
    """Only as a claim's first send: a chat takes a short burst, but not at the end of a run."""
    is_first = session.items[0] is session.lease.items[0]
    return is_first and _rank_among(part, session.items[:2]) == "live"


def _marked(part: Part, copy: Copy, number: int, count: int) -> Part:
    is_last = number == count - 1
    entry = copy.entry if is_last else ""
    return replace(part, copy=replace(copy, entry=entry, is_first=not number, is_last=is_last))


def _end_copy(
    session: HeldSession, first: Item, outcome: Outcome, error: str | None = None
) -> None:
    """Ends that part of a copy unsent, with the later ones, which lie straight behind it."""
    for item in session.items[session.items.index(first) :]:
        if not (isinstance(part := _QUEUED.decode(item.body), Part) and part.copy):
            return
        session.consume([item])
        if part.copy.is_last:
            session.stage(part.copy.report(outcome, error))
            return


def _pass_on(
    session: HeldSession, items: list[Item], new: Chat | None = None, error: str | None = None
) -> None:
    """Ends items unsent. Parts go to the chat's `new` id, if any. Whoever waits for one is told."""
    session.consume(items)
    for item in items:
        queued = _QUEUED.decode(item.body)
        if isinstance(queued, _Flush):
            session.stage(post_to(queued.chat, queued.flushed))
        elif queued.copy:  # its broadcast renders it for a new id, since buttons are signed for one
            if queued.copy.is_last:
                session.stage(queued.copy.report("moved" if new else "blocked", moved_to=new))
        elif queued.report_to:
            session.stage(queued.report_to.post(error=error, moved_to=new))
        elif new:
            session.stage(post_of(replace(queued, chat=new), sender=item.sender))
        elif queued.approval:
            session.stage(news_post(queued.approval, queued.chat, "undelivered"))
