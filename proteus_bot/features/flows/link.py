"""What a `Flow` reaches the running bot through. All that it does goes through the journal."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from proteus_bot.agent.context import ChatValues
from proteus_bot.answers import fill, is_form, question_for
from proteus_bot.chat import Chat
from proteus_bot.errors import Interruption
from proteus_bot.features.flows.held import HeldFlow, is_in_step
from proteus_bot.features.flows.journal import Entry, mark_of
from proteus_bot.features.flows.questions import KEPT_CHARS, Questions
from proteus_bot.features.flows.steps import Steps
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.outbox import room_for
from proteus_bot.runs.contexts import Link
from proteus_bot.store import OverCap, Post

PROGRESS_SECONDS = 3.0
_PROGRESS_CHARS = 2000  # so that it is always one message


class Progress:
    """One message that changes, no more often than a chat can take."""

    def __init__(self, flow: HeldFlow) -> None:
        self._flow = flow
        self._later: asyncio.Task[None] | None = None

    async def show(self, text: str) -> None:
        flow = self._flow
        if flow.journal.is_replaying or flow.halted.done():
            return
        flow.state.progress = text[:_PROGRESS_CHARS]
        if (wait := flow.state.progress_at + PROGRESS_SECONDS - flow.session.now()) <= 0:
            await self._show_in(0)
        elif self._later is None or self._later.done():
            self._later = asyncio.create_task(self._show_in(wait))

    async def _show_in(self, seconds: float) -> None:
        await asyncio.wait([self._flow.halted], timeout=seconds)
        if not self._flow.halted.done() and (posts := self.take_posts()):
            with suppress(Interruption):  # the flow's next commit will meet it too
                await self._flow.session.write(*posts)

    def take_posts(self) -> list[Post]:
        flow, state = self._flow, self._flow.state
        if not state.progress:
            return []
        reply = Reply(state.progress, is_markdown=True, key=f"{flow.id}-progress")
        state.progress, state.progress_at = "", flow.session.now()
        return flow.parts.outbox.posts(flow.chat, reply, rank="notice", asker=flow.user)


@dataclass(frozen=True, eq=False)
class FlowLink(Link):
    flow: HeldFlow
    steps: Steps
    questions: Questions
    shown: Progress

    async def ask(self, text: str, kind: Any, choices: Any, seconds: float) -> Any:
        if not isinstance(text, str):
            raise TypeError(
                f"A question is one text, and not a {type(text).__name__}. "
                "To ask in the person's language, pick the text by flow.user.language."
            )
        if not text.strip():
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
                    await flow.nap(entry.until)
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
            is_here = chat == flow.chat
            posts = flow.parts.outbox.posts(
                chat, flow.tidied(reply) if is_here else reply, asker=flow.user
            )
            try:
                await flow.session.write(room_for(chat, flow.user))
            except OverCap:  # as a failure, a replay might not meet it again
                raise Interruption from None
            journal.begin(Entry("send", name=reply.text[:KEPT_CHARS] if is_here else ""))
            flow.stage_state()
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
