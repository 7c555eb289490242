"""What a `Flow` reaches the running bot through. All that it does goes through the journal."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from proteus_bot.agent.context import ChatValues
from proteus_bot.answers import fill, is_form, question_for
from proteus_bot.chat import Chat
from proteus_bot.errors import Interruption
from proteus_bot.features.flows.held import HeldFlow, Waits, is_in_step
from proteus_bot.features.flows.journal import Entry, mark_of
from proteus_bot.features.flows.questions import Questions
from proteus_bot.features.flows.steps import Steps
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.outbox import room_for
from proteus_bot.runs.contexts import Link
from proteus_bot.store import OverCap, Post

_PROGRESS_SECONDS = 3.0
_PROGRESS_CHARS = 2000  # so that it is always one message


@dataclass(slots=True)
class Progress:
    """One message that changes, no more often than a chat can take."""

    flow: HeldFlow
    unshown: Reply | None = None
    shown_at: float = -_PROGRESS_SECONDS

    async def show(self, text: str) -> None:
        if self.flow.journal.is_replaying or self.flow.halted.done():
            return
        self.unshown = Reply(
            text[:_PROGRESS_CHARS], is_markdown=True, key=f"{self.flow.id}-progress"
        )
        if (now := time.monotonic()) >= self.shown_at + _PROGRESS_SECONDS:
            self.shown_at = now
            await self.flow.session.write(*self.take_posts())

    def take_posts(self) -> list[Post]:
        flow, reply, self.unshown = self.flow, self.unshown, None
        return (
            flow.parts.outbox.posts(flow.chat, reply, rank="notice", asker=flow.user)
            if reply
            else []
        )


@dataclass(frozen=True, eq=False)
class StepLink(Link):
    """A step may outlast its chat's erasure, and must not bring the chat's data back."""

    flow: HeldFlow

    def data(self, chat: Chat) -> ChatValues:
        self._stop_if_erased()
        return super().data(chat)

    def service(self, feature: str) -> Any:
        self._stop_if_erased()
        return super().service(feature)

    def _stop_if_erased(self) -> None:
        if self.flow.is_erased:
            raise Interruption


@dataclass(frozen=True, eq=False)
class FlowLink(StepLink):
    steps: Steps
    questions: Questions
    shown: Progress

    async def ask(self, text: str, kind: Any, choices: Any, seconds: float) -> Any:
        if not (isinstance(text, str) and text.strip()):
            raise ValueError("A question needs a text.")
        ask = partial(self.questions.ask, seconds=seconds)
        if choices is None and is_form(kind):
            return await self._fill(kind, text, ask)
        return await ask(text, question_for(kind, choices))

    async def _fill(self, form: Any, text: str, ask: Any) -> Any:
        flow, journal, mark = self.flow, self.flow.journal, mark_of(text, form.__name__)
        async with flow.operation():
            entry = journal.replay("form", mark) or journal.begin(Entry("form", mark))
            if entry.ending:
                return flow.result_of(entry.ending)
            number = journal.position - 1
        filled = await fill(form, text, ask, flow.texts)
        async with flow.operation():
            return flow.result_of(journal.end_form(number, flow.values.write(filled)))

    async def step(
        self,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        idempotent: bool,
        timeout: float | None,
    ) -> Any:
        return await self.steps.take(function, args, kwargs, idempotent, timeout)

    async def sleep(self, length: float | datetime) -> None:
        flow, journal = self.flow, self.flow.journal
        if isinstance(length, datetime) and length.utcoffset() is None:
            raise ValueError("Give the time to sleep until a zone, as datetime.now(UTC) has.")
        async with flow.operation():
            if (entry := journal.replay("sleep", "")) is None:
                until = (
                    length.timestamp()
                    if isinstance(length, datetime)
                    else flow.session.now() + length
                )
                if not until < flow.state.deadline:
                    raise ValueError(
                        "The flow would sleep past its deadline. Raise PROTEUS_FLOW_DAYS."
                    )
                entry = journal.begin(Entry("sleep", until=until))
            if entry.ending is None and not journal.is_replaying:
                if entry.until > flow.session.now():
                    raise Waits
                journal.end("value")

    async def progress(self, text: str) -> None:
        await self.shown.show(text)

    def data(self, chat: Chat) -> ChatValues:
        values = super().data(chat)
        return values if is_in_step.get() else _JournaledValues(values, self.steps)

    async def _post(self, chat: Chat, reply: Reply) -> None:
        if is_in_step.get():
            return await super()._post(chat, reply)
        flow, journal = self.flow, self.flow.journal
        async with flow.operation():
            if journal.has_sent():
                return None
            await flow.check_rights()
            posts = flow.parts.outbox.posts(chat, reply, asker=flow.user)
            try:
                await flow.session.write(room_for(chat, flow.user))
            except OverCap:  # as a failure, a replay might not meet it again
                raise Interruption from None
            journal.begin(Entry("send"))
            flow.session.stage(*self.shown.take_posts(), *posts)
            return await flow.commit(is_guarded=True)


@dataclass(frozen=True)
class _JournaledValues:
    """A replay must read what was read the first time, and must not write an old value again."""

    values: ChatValues
    steps: Steps = field(repr=False)

    async def get(self, key: str, kind: Any = Any, /) -> Any:
        return await self._take(self.values.get, key, kind)

    async def set(self, key: str, value: object) -> None:
        await self._take(self.values.set, key, value)

    async def delete(self, key: str) -> None:
        await self._take(self.values.delete, key)

    async def _take(self, method: Any, key: str, *more: Any) -> Any:
        async def use(name: str, key: str) -> Any:
            return await method(key, *more)

        return await self.steps.take(use, (method.__name__, key), {}, True, None, "data")
