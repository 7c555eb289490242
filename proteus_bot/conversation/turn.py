"""A turn from a message or a wake, to its reply or to where it must wait."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from proteus_bot import logs
from proteus_bot.agent.history import Turn
from proteus_bot.conversation import dialogues, replies, taken
from proteus_bot.conversation.citations import CitingStream
from proteus_bot.conversation.giving_way import TakenOver
from proteus_bot.conversation.locations import location_notes
from proteus_bot.conversation.migration import ask_again
from proteus_bot.conversation.overflow import OverflowRecovery
from proteus_bot.conversation.parking import ParkedRun, Parking, messages_in
from proteus_bot.conversation.preview import PreviewFeed
from proteus_bot.conversation.prompt import Prompt, pending_notes
from proteus_bot.conversation.replies import Stretch, calls_made
from proteus_bot.conversation.state import ActiveTurn, Conversation, ParkedTurn
from proteus_bot.conversation.turn_execution import TurnExecution
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.errors import Interruption
from proteus_bot.llm import BadRequestError, ContextOverflowError, LLMError, Message
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Failure, Reply
from proteus_bot.messaging.chat_data import listed_in
from proteus_bot.messaging.entries import LANE, Incoming, Moved, Origin, Wake
from proteus_bot.messaging.sequels import Continued
from proteus_bot.messaging.stops import Stopped
from proteus_bot.redaction import redact
from proteus_bot.runs.budgets import BudgetSpent
from proteus_bot.runs.hooks import TurnReport
from proteus_bot.runs.outages import AuthorsCodeFailed
from proteus_bot.runs.waiting import ForVerdict, Wait, Waiting
from proteus_bot.sessions.set_aside import record_for
from proteus_bot.store import Item

log = get_logger(__name__)


class TurnInProgress:
    """One turn during one claim. `saved` is what was parked, if it has waited."""

    def __init__(
        self,
        parts: TurnParts,
        conversation: Conversation,
        active: ActiveTurn,
        saved: ParkedRun | None = None,
    ) -> None:
        self._parts, self._conversation, self._active = parts, conversation, active
        self._session, self._run, self._saved = conversation.session, active.run, saved
        self._outbox, self._texts = parts.outbox, parts.languages.of(active.origin.user)
        self._items = [item for item in self._session.items if item.id in active.items]
        self._parking = Parking(parts.store, conversation)
        self._parked = conversation.state.parked_run(active.run.id) or ParkedTurn(
            active.run.id, active.origin, Waiting()
        )
        self._asked = saved.asked if saved else [item.body.decode() for item in self._items]
        self._messages = partial(messages_in, self._asked)
        user, chat = active.origin.user, active.origin.chat
        context = parts.contexts.make(self._session, user, chat, causes=self._messages)
        self._history: Callable[[], list[Turn]] = lambda: (
            saved.turns if saved else conversation.turns
        )
        self.execution = TurnExecution(
            parts, conversation, context, self._parked.waiting, self._run, self._history
        )
        self._sources = self.execution.loan.sources
        self._citing: CitingStream | None = None
        if parts.hooks.after_turn:
            self.execution.audited = active.unreported
        self._heard = saved.heard if saved else {}
        self._began = time.monotonic()

    @property
    def origin(self) -> Origin:
        return self._active.origin

    @contextmanager
    def traced(self) -> Iterator[None]:
        before = logs.run_id.set(self._run.id)
        try:
            with self.execution.traced("turn", self._run.traceparent) as self._run.traceparent:
                yield
        finally:
            logs.run_id.reset(before)

    def wake(self, wake: Wake) -> None:
        with self.execution.tracer.under(self._run.traceparent):
            self.execution.wake(self._run, wake)
        self._parked.was_answered |= wake.ending != "withdrawn"
        if wake.ending == "withdrawn" and self._parked.waiting.outage:
            self._parked.was_answered = False  # no reply could be written now anyway

    def is_only_withdrawn(self, wake: Wake) -> bool:
        """Whether that wake leaves nothing to do now, and nobody who is owed a reply."""
        is_owed = self._parked.was_answered and not self._parked.waiting.waits
        return wake.ending == "withdrawn" and not is_owed

    async def take(self, messages: Sequence[Incoming] = (), *, is_stopped: bool) -> None:
        """Starts on `messages`, or goes on from where the run is."""
        parts, origin = self._parts, self._active.origin
        self._conversation.state.active = self._active
        channel = parts.channels[origin.chat.channel]
        feed = PreviewFeed(channel, parts.observer, self._session, origin, self._items)
        feed.turn.status_of = partial(parts.tool_names.status, origin.user)
        feed.turn.is_retry = self._conversation.state.is_delayed
        try:
            stretch = await self._work_to_an_end(messages, feed, is_stopped)
        except Continued:  # the next claim answers it together with what has come
            if self.execution.has_saved:  # just as it was interrupted, so it goes on from there
                raise Interruption from None
            self._session.discard()
            self._conversation.state.active = None
            return
        finally:
            await feed.preview.close()
        if is_taken_over := await self.execution.giving_way.is_due():
            stretch = self._give_way(stretch)
        elif stretch is None:  # and handed back already, so the next claim goes on
            raise Interruption
        text = self._reply(stretch)
        self._conclude(stretch, is_reported=not self._conversation.state.is_delayed)
        if not is_taken_over:
            await self.execution.giving_way.commit_unless_due()
        if self._conversation.state.is_delayed:
            return
        if self._run.stop_reason == "done" and stretch.joins_history:
            budget, prefix = self.execution.budget, await self.execution.prefix()
            parts.thinning.after_answer(self._conversation, origin.user, budget, prefix)
        await self._report(text)

    async def withdraw(self, moved: Moved | None, *, is_stopped: bool) -> None:
        """After a withdrawal. With its last wait the turn ends, with no model call and no reply."""
        self._conversation.state.was_stopped |= is_stopped
        if self._parked.waiting.waits:
            self._conclude(Stretch(self._history()), is_reported=False)
            return
        if self._parked.waiting.outage and await self.execution.giving_way.is_due():
            self._conversation.state.was_stopped = False
            self._reply(stretch := self._give_way(None))
            self._conclude(stretch)
            await self._report("")
            return
        self.execution.end(self._run, "stopped", "[The request was withdrawn]")
        calls = self._calls_made()
        if self._parked.waiting.outage and moved and not calls:
            ask_again(self._conversation, moved, self._messages())
            self._conclude(Stretch(joins_history=False))
            return
        if self._parked.waiting.outage:  # there is no card to show it
            stopped = Reply("\n".join([self._texts.stopped, *calls]), to=self.origin)
            self._outbox.say(self._session, self.origin.chat, stopped)
            self._conversation.state.is_delayed = False
        self._conclude(Stretch())
        await self._report("")

    async def turn_away(self, wait: Wait | None, wake: Wake) -> None:
        """For an asker who has lost their access. Whoever has just approved is told."""
        for call in self._run.open_calls():
            call.approved_in = []  # they are told here, with the reason
        self.execution.end(self._run, "stopped", "[The user may no longer use this bot]")
        if isinstance(wait, ForVerdict) and wait.verdict(wake) == "approved":
            self._parts.executor.approvals.say_not_run(self._session, wait.approval)
        self._conversation.state.is_delayed = False
        self._conclude(Stretch())
        await self._report("")

    async def abandon(self, reason: str) -> None:
        """For a turn that keeps failing. Later turns and the audit still learn what has run."""
        self.execution.end(self._run, "failed", self._texts.set_aside)
        self._set_aside(reason)
        stretch = Stretch(failure="internal")
        self._run.remarks, self._active.notices = [], []
        text = self._reply(stretch)
        self._conclude(stretch)
        await self._report(text)

    async def _work_to_an_end(
        self, messages: Sequence[Incoming], feed: PreviewFeed, is_stopped: bool
    ) -> Stretch | None:
        """Whatever ends the work early, the run ends as a whole turn that says why.

        None if the chat was taken over."""
        if is_stopped:
            return self._stop("")
        if messages:
            feed.turn.can_restart = partial(self._can_restart, messages[-1])
        if not self._run.messages and self._saved:  # it was parked before it had read them
            messages = self._messages()
        try:
            async with self._parts.stops.stoppable(feed.turn, self._items[0].at):
                account = await self.execution.load_profile()
                if account.turns_per_minute == 0 and messages:  # its profile had failed at first
                    return self._fail("limit", self._texts.too_fast, keep=False)
                ended = await self._read(messages) if messages else None
                async with self.execution.giving_way.watching(feed.turn):
                    return ended or await self._work(feed)
        except TakenOver:
            return None
        except Stopped:
            said = self._citing.written if self._citing else feed.turn.text.getvalue()
            return self._stop(said.strip())
        except BudgetSpent as error:
            return self._fail("limit", error.notice(self._texts), keep=False)
        except ContextOverflowError as error:
            log.warning("The prompt does not fit: %s", error)
            return self._fail("input", self._texts.too_large, keep=False)
        except (LLMError, AuthorsCodeFailed) as error:
            return await self._wait_or_fail(error)

    def _give_way(self, stretch: Stretch | None) -> Stretch:
        """None of the model's words stay. A hook's answer does, and so does an open card."""
        run, giving_way = self._run, self.execution.giving_way
        was_read = self._saved is not None and not self._parked.waiting.outage
        is_hooks = stretch and not (stretch.joins_history or stretch.failure)
        waits = giving_way.refuse(self.execution, stretch.waits) if stretch else []
        stays = (waits or self._parked.waiting.waits) and not Waiting(waits).recoveries
        if stretch and (is_hooks or (stays and not run.stop_reason)):
            stretch = replace(stretch, waits=waits)
            run.remarks = []
        else:
            giving_way.end(self.execution)
            run.text = "\n".join(self._calls_made()) if was_read else ""
            stretch = Stretch()
        giving_way.divert(() if was_read else self._messages())
        return stretch

    def _can_restart(self, last: Incoming, message_id: int, since: float) -> bool:
        """Once it is saved, a call may have run. An edit's id says nothing of when it came."""
        is_before = last.origin.message_id < message_id and not last.edits
        return is_before and self._items[-1].at >= since and not self.execution.has_saved

    async def _wait_or_fail(self, error: LLMError | AuthorsCodeFailed) -> Stretch:
        execution, texts = self.execution, self._texts
        cause = error.error if isinstance(error, AuthorsCodeFailed) else error
        is_first = execution.waiting.outage is None
        wait = await execution.wait_after(error)
        if self.origin.receipt:  # a caller gets the error at once
            wait = None
            if isinstance(error, AuthorsCodeFailed):
                raise cause from None
        if is_first or not wait:
            details = None if cause is error else cause
            what = "A turn failed, and waits to be tried again" if wait else "A turn failed"
            log.error("%s: %s: %s", what, type(cause).__name__, cause, exc_info=details)
            await self._parts.hooks.report_error(execution.context, cause)
        if wait:
            return Stretch(self._history(), [wait])
        if not self.origin.receipt:
            self._set_aside(redact(f"{type(cause).__name__}: {cause}"))
        if cause is not error:
            return self._fail("internal", texts.set_aside, keep=False)
        return self._fail("model", texts.failed, keep=not isinstance(error, BadRequestError))

    def _set_aside(self, reason: str) -> None:
        self._parts.observer.set_aside(LANE)
        if calls := self._calls_made():  # a replay may make them again
            reason = " ".join([f"{reason.rstrip('.')}.", *calls])
        for body in self._asked:
            record = record_for(self._session, Item(0, 0, body.encode()), reason)
            self._session.stage(listed_in(self.origin.chat, record))

    def _calls_made(self) -> list[str]:
        return calls_made(self._parts, self._run, self.origin.user)

    def _stop(self, said: str) -> Stretch:
        run = self._run
        self._conversation.state.was_stopped = True
        run.remarks = [said] if said else []
        self.execution.end(run, "stopped", self._texts.stopped)
        if said and run.stop_reason == "stopped":
            run.messages[-1] = Message.assistant(f"{said}\n\n[Stopped by the user]")
        return Stretch()

    def _fail(self, failure: Failure, text: str, *, keep: bool) -> Stretch:
        """A message that was refused stays out of the history, unless a tool has run for it."""
        self.execution.end(self._run, "failed", text)
        keep = keep or any(message.results for message in self._run.messages)
        return Stretch(failure=failure, joins_history=keep)

    async def _read(self, messages: Sequence[Incoming]) -> Stretch | None:
        """Begins the run, and ends it too if there is nothing for the model to do."""
        parts, execution, conversation = self._parts, self.execution, self._conversation
        messages = await taken.without_their_quotes(
            parts.store, parts.channels, messages, may_take=parts.may_take_messages
        )
        prompt = Prompt(messages, execution, parts.contexts.originals, self._heard)
        answer = await parts.hooks.answer_before(execution.context, await prompt.listen())
        if answer is not None:
            self._run.finish("done", answer)
            return Stretch(joins_history=False)
        notes = await location_notes(parts.store, conversation, messages)
        notes += pending_notes(conversation.state)
        zone = await parts.zone_of(self.origin.user)
        self._run.messages.append(await prompt.compose(self._history(), zone, notes))
        self._heard.clear()
        problems = list(dict.fromkeys(prompt.problems.values()))
        if prompt.is_empty:
            return self._fail("input", "\n".join(problems), keep=False)
        self._active.notices += problems
        return None

    async def _work(self, feed: PreviewFeed) -> Stretch:
        conversation, execution, run = self._conversation, self.execution, self._run
        turns = self._history()
        recovery = OverflowRecovery(execution, await execution.prefix(), turns)
        if self._sources:
            self._citing = CitingStream(self._sources.numbered, feed.emit)
        emit = self._citing or feed.emit
        advance = partial(execution.advance, run, emit=emit, text_interval=feed.text_interval)
        waits = await recovery.run(run, advance)
        if recovery.turns is not turns and self._saved is None:
            await self._parts.thinning.replace(conversation, recovery.turns, recovery.removed)
        if recovery.refused_tools:
            self._parts.lender.note_refusal(is_sure=recovery.are_refused)
        if recovery.dropped_own_files:
            self._active.notices.append(self._texts.media_refused)
        return Stretch(recovery.turns, waits)

    def _reply(self, stretch: Stretch) -> str:
        return replies.say_how_it_ended(
            self._parts,
            self._conversation,
            self._active,
            stretch,
            self._parked.waiting,
            self._sources,
        )

    def _conclude(self, stretch: Stretch, *, is_reported: bool = True) -> None:
        """Stages the history or the parked run, and the end of the items: they land together."""
        conversation, parked = self._conversation, self._parked
        self.execution.tracer.note_ending(self._run.stop_reason or "pending")
        if self._run.stop_reason == "failed":
            self.execution.tracer.fail(stretch.failure or "model")
        if self._run.stop_reason:
            self._parking.remove(parked)
            has_begun = any(message.role == "user" for message in self._run.messages)
            if stretch.joins_history and has_begun:
                conversation.append(self._run.messages)
        else:
            if stretch.waits:
                parked.since, parked.was_answered = self._session.now(), False
            if replies.is_left_to_flow(self._active, stretch, parked.waiting):
                self.execution.flow_calls.caller = self.origin
            self.execution.park(stretch.waits)
            for flow in Waiting(list(stretch.waits)).flows:
                dialogues.begin(conversation, flow.id, self.origin)
            if not is_reported:
                parked.unreported = self._active.unreported
            self._parking.save(
                parked, ParkedRun(stretch.history, self._run, self._asked, self._heard)
            )
        self._session.consume(self._items)
        conversation.state.active, conversation.state.sitting.last_at = None, self._session.now()
        conversation.state.scale = round(self.execution.budget.scale, 2)
        conversation.stage_state()

    async def _report(self, text: str) -> None:
        execution, hooks = self.execution, self._parts.hooks
        stop_reason, seconds = self._run.stop_reason or "pending", time.monotonic() - self._began
        log.debug("The turn ended as %s after %.2f s", stop_reason, seconds)
        self._parts.observer.turn(stop_reason, seconds)
        if hooks.after_turn:
            await self._session.commit()  # so that no hook delays the reply
            report = TurnReport(
                text,
                stop_reason,
                execution.usage,
                execution.audited,
                seconds,
                tuple(self._run.messages),
                execution.model,
                execution.cost,
            )
            await hooks.report(execution.context, report)
