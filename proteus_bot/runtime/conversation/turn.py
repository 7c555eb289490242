"""One stretch of a run in a conversation: from a message or a verdict, to a reply or the gate."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from proteus_bot.agent import SavedRun
from proteus_bot.agent.history import Turn as Messages
from proteus_bot.agent.history import flatten
from proteus_bot.agent.runnable import Runnable
from proteus_bot.llm import BadRequestError, ContextOverflowError, LLMError, Message, Request
from proteus_bot.runtime.budgets import BudgetSpent
from proteus_bot.runtime.channel import Approval, Failure, Reply
from proteus_bot.runtime.conversation.fitting import Fitting
from proteus_bot.runtime.conversation.live import Live
from proteus_bot.runtime.conversation.prompt import compose
from proteus_bot.runtime.conversation.state import Active, Conversation
from proteus_bot.runtime.conversation.suspension import Suspensions
from proteus_bot.runtime.execution import Execution
from proteus_bot.runtime.hooks import TurnReport, call_in_time, notify
from proteus_bot.runtime.inbox import Incoming
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.stops import Stopped

log = logging.getLogger(__name__)


class Turn:
    def __init__(
        self, runtime: Runtime, agent: Runnable, conversation: Conversation, active: Active
    ) -> None:
        self._runtime, self._agent, self._conversation = runtime, agent, conversation
        self._active, self._run, self._hold = active, active.run, conversation.hold
        self._suspensions = Suspensions(runtime, conversation)
        self._items = [item for item in self._hold.items if item.id in active.items]
        context = runtime.context(self._hold, active.origin.user, active.origin.chat)
        self.execution = Execution(runtime, self._hold, context, conversation.stage)
        self.execution.budget.scale = conversation.state.scale
        self._began = time.monotonic()
        self._history: list[Messages] = []
        self._needed: list[Approval] = []
        self._failure: Failure | None = None
        self._is_worth_keeping = True
        self._text = ""
        self._known_prefix: Request | None = None

    async def take(
        self,
        messages: Sequence[Incoming] = (),
        saved: SavedRun | None = None,
        stopped: bool = False,
    ) -> None:
        """Starts on `messages`, or goes on from where the run is. `saved` is for a resumed run."""
        self._conversation.state.active = self._active
        self._live = Live(self._runtime, self._hold, self._active.origin, self._items)
        try:
            await self._guarded(lambda: self._work(messages, saved), stopped)
        finally:
            await self._live.preview.close()
        self._conclude()
        await self._follow_up()

    async def _guarded(self, work: Callable[[], Awaitable[None]], stopped: bool) -> None:
        """Whatever ends the work early, the run ends as a whole turn that says why."""
        texts = self._runtime.texts
        try:
            if stopped:
                raise Stopped
            async with self._runtime.stops.stoppable(self._live.turn, self._items[0].at):
                await work()
        except Stopped:
            self._conversation.state.was_stopped = True
            self._is_worth_keeping = bool(self._run.messages)
            partial = self._live.turn.text.getvalue().strip()
            self._run.remarks = [partial] if partial else []
            self.execution.finish(self._run, "stopped", texts.stopped)
            if partial and self._run.stop_reason == "stopped":
                self._run.messages[-1] = Message.assistant(f"{partial}\n\n[Stopped by the user]")
        except BudgetSpent as error:
            spent = texts.bot_budget_spent if error.is_overall else texts.user_budget_spent
            self._fail("limit", spent, keep=False)
        except ContextOverflowError as error:
            log.warning("The prompt does not fit: %s", error)
            self._fail("input", texts.too_large, keep=False)
        except LLMError as error:
            log.error("The model failed: %s: %s", type(error).__name__, error)
            self._fail("model", texts.failed, keep=not isinstance(error, BadRequestError))
            await notify(self._runtime.hooks.on_error, self.execution.context, error)

    def _fail(self, failure: Failure, text: str, *, keep: bool) -> None:
        """A message that was refused stays out of the history, unless a tool has run for it."""
        self._failure = failure
        self.execution.finish(self._run, "failed", text)
        self._is_worth_keeping = keep or any(message.results for message in self._run.messages)

    async def _work(self, messages: Sequence[Incoming], saved: SavedRun | None) -> None:
        conversation, execution, run = self._conversation, self.execution, self._run
        if messages and not await self._read(messages):
            return
        turns = _turns_of(saved.history) if saved else conversation.turns
        prefix = await self._prefix()
        fitting = Fitting(execution, execution.provider(self._agent.provider), prefix, turns)
        waiting = self._suspensions.open_for(self._active.origin.user)
        emit = self._live.emit
        self._needed = await fitting.run(
            run, lambda history: execution.advance(self._agent, run, history, waiting, emit=emit)
        )
        self._history = fitting.turns
        if fitting.turns is not turns and not saved:
            conversation.replace(fitting.turns)
        if fitting.dropped_own_files:
            self._active.notices.append(self._runtime.texts.media_refused)

    async def _prefix(self) -> Request:
        """Kept, since instructions that vary by user may cost the author a query."""
        if self._known_prefix is None:
            self._known_prefix = await self._agent.prefix(self.execution.context)
        return self._known_prefix

    async def _read(self, messages: Sequence[Incoming]) -> bool:
        """Whether there is anything for the model to do."""
        for hook in self._runtime.hooks.before_turn:
            text = "\n".join(message.text for message in messages)
            if isinstance(answer := await call_in_time(hook, self.execution.context, text), str):
                self._run.finish("done", answer)
                self._is_worth_keeping = False
                return False
        if any(file.is_speech for message in messages for file in message.attachments):
            # Transcription is not metered, so it is done only for a turn that can be paid for.
            prefix = await self._prefix()
            request = replace(prefix, messages=flatten(self._conversation.turns))
            await self.execution.provider(self._agent.provider).require_room(request)
        prompt = await compose(messages, self._suspensions.open_for(None), self._runtime.files)
        self._run.messages.append(prompt.message)
        if prompt.is_empty:
            self._fail("input", "\n".join(prompt.problems), keep=False)
        else:
            self._active.notices += prompt.problems
        return not prompt.is_empty

    def _conclude(self) -> None:
        """Stages the reply, the history and the end of the items: they land together."""
        conversation, run, origin = self._conversation, self._run, self._active.origin
        spoken = [*run.remarks, run.text]
        run.remarks = []
        if any(approval.places != [origin.chat] for approval in self._needed):
            spoken.append(self._runtime.texts.sent_for_approval)
        if run.stop_reason:
            pending: Sequence[Approval] = ()
            self._needed = []
            self._suspensions.end(run.id)
            if self._is_worth_keeping:
                conversation.append(run.messages)
        else:
            pending = self._suspensions.suspend(origin, run, self._history, self._needed)
        for notice in self._active.notices:
            self._runtime.say(
                self._hold, origin.chat, Reply(notice, to=replace(origin, receipt=None))
            )
        self._text = "\n\n".join(filter(None, spoken))
        failure = self._failure or ("model" if run.stop_reason == "failed" else None)
        reply = Reply(
            self._text,
            failure is None,
            origin,
            self._live.turn.key,
            pending=pending,
            failure=failure,
            stop_reason=run.stop_reason,
        )
        self._runtime.say(self._hold, origin.chat, reply)
        for approval in self._needed:
            self._runtime.approvals.open(self._hold, approval)
        self._hold.consume(self._items)
        conversation.state.active = None
        conversation.state.scale = round(self.execution.budget.scale, 2)
        conversation.stage()

    async def _follow_up(self) -> None:
        """What need not delay the reply: the hooks, and making room for the next turn."""
        runtime, execution, conversation = self._runtime, self.execution, self._conversation
        stop_reason, seconds = self._run.stop_reason or "pending", time.monotonic() - self._began
        log.debug("The turn ended as %s after %.2f s", stop_reason, seconds)
        runtime.observer.turn(stop_reason, seconds)
        if runtime.hooks.after_turn:
            await self._hold.commit()
            report = TurnReport(self._text, stop_reason, execution.usage, execution.calls, seconds)
            await notify(runtime.hooks.after_turn, execution.context, report)
        if stop_reason != "done" or not self._is_worth_keeping:
            return
        prefix = await self._prefix()
        if execution.budget.is_nearly_full(prefix, conversation.turns):
            await self._hold.commit()
            provider = execution.provider(self._agent.provider)
            try:
                conversation.replace(
                    await execution.budget.compact(provider, prefix, conversation.turns)
                )
            except BudgetSpent:
                log.info("No budget is left for a summary, so it waits for the next turn")


def _turns_of(history: list[Message]) -> list[Messages]:
    turns: list[Messages] = []
    for message in history:
        if message.role == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return turns
