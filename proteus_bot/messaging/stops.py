"""Stopping a turn under way, on whichever replica runs it, and never a later one.

A `/stop` is both a signal and an item in the mailbox, where it waits behind the turn. In a group,
whoever runs the turn answers it at once. A dedupe key then drops the item's late answer.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from proteus_bot.languages import Languages
from proteus_bot.messaging import sequels
from proteus_bot.messaging.channel import LiveTurn, Part, Reply
from proteus_bot.messaging.entries import Origin, session_of
from proteus_bot.messaging.outbox import Outbox, post_of
from proteus_bot.messaging.sequels import SEQUEL, Continued, Sequel
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Post, SessionStore, Signal, StoreUnavailable, Writes

_TOPIC = "stop"


class Stopped(Exception):
    """A person has stopped the turn."""


@dataclass(frozen=True, slots=True)
class Stop:
    """An order to stop one turn: by its `number` from a button, or by a later `command`."""

    session: str
    number: int | None = None
    command: Origin | None = None
    at: float | None = None

    @classmethod
    def by(cls, command: Origin, at: float | None = None) -> "Stop":
        return cls(session_of(command.chat), command=command, at=at)

    def hits(self, origin: Origin, number: int | None) -> bool:
        if self.session != session_of(origin.chat):
            return False
        if self.command is None:
            return self.number == number
        return origin.message_id < self.command.message_id and not self.is_refused_for(origin)

    def is_refused_for(self, origin: Origin) -> bool:
        """Whether it is aimed at that turn by someone who is neither its asker nor an owner."""
        if self.command is None or self.session != session_of(origin.chat):
            return False
        may_stop = self.command.user.id == origin.user.id or self.command.user.is_owner
        return origin.message_id < self.command.message_id and not may_stop

    def signal(self) -> Signal:
        return Signal(_TOPIC, _STOP.encode(self))


_STOP: Codec[Stop] = Codec(Stop)


def answer_once(outbox: Outbox, command: Origin, text: str) -> list[Post]:
    """The answer to a `/stop`. In a group only the first is sent, and an empty one counts."""
    chat, reply = command.chat, Reply(text, to=command)
    if not chat.is_group:
        return outbox.posts(chat, reply)
    posts = outbox.posts(chat, reply) or [post_of(Part(chat, {}))]
    posts[0].dedupe = f"stop:{chat.key}:{command.message_id}"
    return posts


@dataclass(slots=True, eq=False)
class _Running:
    turn: LiveTurn
    scope: asyncio.Timeout
    answers: dict[int | str, asyncio.Task[None]] = field(default_factory=dict)
    """One for each sender, since a signal passes no rate limit."""
    cause: type[Stopped | Continued] | None = None

    def interrupt(self, cause: type[Stopped | Continued]) -> None:
        """A stop wins over a sequel, whichever comes first."""
        if self.cause is None:
            self.scope.reschedule(0)
        if self.cause is not Stopped:
            self.cause = cause


class Stops:
    """The turns under way in this process, and the stops that may hit them."""

    def __init__(self, store: SessionStore, outbox: Outbox, languages: Languages) -> None:
        self._store, self._outbox, self._languages = store, outbox, languages
        self._running: dict[str, _Running] = {}
        self._recent: deque[Stop] = deque(maxlen=32)  # a stop can overtake its turn's claim
        self._sequels: deque[Sequel] = deque(maxlen=32)
        store.on_signal(self._receive)

    async def is_stopped_by(self, stops: list[Stop], origin: Origin, number: int = 0) -> bool:
        """Whether one of them hits a turn that is about to begin."""
        await self._answer(stops, origin)
        return any(stop.hits(origin, number) for stop in stops)

    @asynccontextmanager
    async def stoppable(self, turn: LiveTurn, since: float) -> AsyncIterator[None]:
        """Cancels the body and raises `Stopped` if a stop hits the turn, or `Continued`.

        `since` is when its cause arrived. An edit or a verdict starts a turn for an old message,
        which a `/stop` from before must not hit.
        """
        session = session_of(turn.origin.chat)
        later = [stop for stop in self._recent if stop.at is None or stop.at > since]
        running = _Running(turn, asyncio.timeout(None))
        try:
            async with running.scope:
                self._running[session] = running
                if await self.is_stopped_by(later, turn.origin, turn.number):
                    raise Stopped
                if overtaking := [one for one in self._sequels if one.continues(turn)]:
                    for sequel in overtaking:  # or one that cannot join would restart it for ever
                        self._sequels.remove(sequel)
                    raise Continued
                yield
        except TimeoutError:
            if running.cause and running.scope.expired():
                raise running.cause from None
            raise
        finally:
            if self._running.get(session) is running:
                del self._running[session]
            await asyncio.gather(*running.answers.values())

    def _receive(self, signal: Signal) -> None:
        if signal.topic == _TOPIC:
            self._stop(_STOP.decode(signal.body))
        elif signal.topic == sequels.TOPIC:
            self._continue(SEQUEL.decode(signal.body))

    def _continue(self, sequel: Sequel) -> None:
        if (running := self._running.get(sequel.session)) is None:
            self._sequels.append(sequel)
        elif sequel.continues(running.turn):
            running.interrupt(Continued)

    def _stop(self, stop: Stop) -> None:
        if (running := self._running.get(stop.session)) is None:
            self._recent.append(stop)
            return
        turn = running.turn
        if stop.hits(turn.origin, turn.number):
            running.interrupt(Stopped)
        if stop.command and (sender := stop.command.user.id) not in running.answers:
            running.answers[sender] = asyncio.create_task(self._answer([stop], turn.origin))

    async def _answer(self, stops: Iterable[Stop], origin: Origin) -> None:
        """Tells those who may not stop the turn. For the others, its own reply is the answer."""
        answers: dict[int | str, list[Post]] = {}
        for stop in stops if origin.chat.is_group else ():
            if stop.command and (stop.is_refused_for(origin) or stop.hits(origin, None)):
                texts = self._languages.of(stop.command.user)
                text = texts.not_yours_to_stop if stop.is_refused_for(origin) else ""
                posts = answer_once(self._outbox, stop.command, text)
                answers.setdefault(stop.command.user.id, posts)
        if answers:
            with suppress(StoreUnavailable):  # the command's item is still to be answered
                await self._store.write(Writes([post for one in answers.values() for post in one]))
