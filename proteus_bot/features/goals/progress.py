"""Carries a goal from attention to its report, with a commit after each stage."""

import contextlib
from dataclasses import dataclass, replace

from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.features.facts import Fact
from proteus_bot.features.goals import briefs, format1, planner
from proteus_bot.features.goals.events import Cause, Envelope, Event, current_cause
from proteus_bot.features.goals.execution import GoalExecution, LimitReached
from proteus_bot.features.goals.goal import GOAL, Ending, Goal, merged_key
from proteus_bot.features.goals.world import World, clipped
from proteus_bot.llm import LLMError, Message, StructuredOutputError
from proteus_bot.logs import get_logger
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.attached import SessionRecord
from proteus_bot.messaging.channel import Rank, Reply
from proteus_bot.messaging.entries import ENTRY, Entry, Moved, Origin, Wake
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs.budgets import BudgetSpent
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.execution import Executor
from proteus_bot.runs.hooks import Hooks
from proteus_bot.runs.outages import AuthorsCodeFailed
from proteus_bot.runs.waiting import Wait, Waiting
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Item, Release, SessionStore

log = get_logger(__name__)

_RESULT_CHARS = 2000


@dataclass(frozen=True)
class GoalParts:
    """What a goal uses besides its own session."""

    store: SessionStore
    executor: Executor
    contexts: Contexts
    access: Access
    announcer: Announcer
    outbox: Outbox
    hooks: Hooks
    retention: float


@dataclass(slots=True)
class GoalState:
    """The session's state. It outlives an erased record, so that the cards can be withdrawn."""

    waiting: Waiting
    caller: Origin | None = None
    """An HTTP caller who has decided a call, and waits for what comes of it."""
    is_parked: bool = False
    """It has gone as far as it can, and no wait has ended since."""


_STATE: Codec[GoalState] = Codec(GoalState, upgrade=format1.state)


def state_of(session: HeldSession) -> GoalState:
    return _STATE.decode(session.state) if session.state else GoalState(Waiting())


def mail_of(session: HeldSession) -> list[tuple[Item, Entry | None]]:
    """With None for an item that says nothing, such as a nudge."""

    def read(item: Item) -> Entry | None:
        with contextlib.suppress(ValueError):
            return ENTRY.decode(item.body)
        return None

    return [(item, read(item)) for item in session.items]


class GoalInProgress:
    """One goal during one claim."""

    def __init__(
        self, parts: GoalParts, session: HeldSession, record: SessionRecord, goal: Goal
    ) -> None:
        self._parts, self._session, self._record, self._goal = parts, session, record, goal
        self._state = state_of(session)
        self._world = World(parts.store)
        rule = User(f"rule:{goal.rule}", goal.objective)
        self._execution = self._acting_as(goal.creator.user if goal.creator else rule)
        self.texts = self._execution.texts

    def _acting_as(self, user: User) -> GoalExecution:
        parts, session, goal = self._parts, self._session, self._goal
        context = parts.contexts.make(session, user, goal.chat)
        return GoalExecution(
            parts.executor, session, context, self._state.waiting, self._stage, goal
        )

    async def go_on(self) -> Release:
        with self._execution.tracer.under(self._goal.traceparent):
            return await self._go_on()

    async def _go_on(self) -> Release:
        goal, texts, user = self._goal, self.texts, self._execution.context.user
        is_woken = await self._read_mail()
        if goal.cancelled_by is not None:
            return await self.end(
                "cancelled", texts.goal_cancelled_by.format(name=goal.cancelled_by)
            )
        edited = goal.run if goal.run and any(c.proposed for c in goal.run.open_calls()) else None
        if not (is_woken or edited) and self._state.waiting.recoveries:
            return await self._park([])
        admitted = await self._parts.access.admit(user, goal.creator.chat) if goal.creator else user
        if admitted is None:
            return await self.end("failed", texts.goal_lost_access)
        self._execution = self._acting_as(admitted)  # with their rights and its chat as of now
        if edited:
            await self._execution.judge_edits(edited)
            if self._state.is_parked:
                return await self._park([])
            self._stage()
        current_cause.set(Cause(goal.depth, goal.creator, goal.chat))
        with self._execution.traced("goal", goal.traceparent) as goal.traceparent:
            return await self._work_to_an_end()

    async def _work_to_an_end(self) -> Release:
        try:
            await self._execution.load_profile()
            return await self._work()
        except (LimitReached, StructuredOutputError) as error:
            return await self.end("failed", str(error))
        except BudgetSpent as error:
            return await self.end("failed", error.notice(self.texts))
        except (LLMError, AuthorsCodeFailed) as error:
            return await self._wait_or_fail(error)

    async def _read_mail(self) -> bool:
        """Whether a wait has ended. Callers are taken one at a time, as each is owed an answer."""
        state, is_woken = self._state, False
        for item, entry in mail_of(self._session):
            if isinstance(entry, Wake) and entry.caller and state.caller:
                continue
            self._session.consume([item])
            match entry:
                case Wake() if await self._parts.executor.sleeps_on(
                    self._session, state.waiting, entry
                ):
                    pass
                case Wake() if state.waiting.find(entry):
                    is_woken |= state.waiting.is_ended_by(entry)
                    self._execution.wake(self._goal.run, entry)
                    state.caller = entry.caller or state.caller
                case Wake():
                    self._parts.executor.turn_away(self._session, entry.caller)
                case Moved():
                    self._move(entry)
        state.is_parked &= not is_woken
        self._stage()  # so that no commit consumes the mail without what it changed
        return is_woken

    def _move(self, moved: Moved) -> None:
        """Cards in the old chat can no longer be pressed, so the calls are asked about anew."""
        goal = self._goal
        self._session.stage(self._record.drop(goal.chat))
        self._state.waiting.abandon(self._session)
        goal.chat, self._state.is_parked = moved.new, False
        if goal.creator and goal.creator.chat.key == moved.old.key:
            goal.creator = replace(goal.creator, chat=moved.new)

    async def _work(self) -> Release:
        goal, execution = self._goal, self._execution
        if goal.only_if and (reason := await self._reason_to_dismiss(goal.only_if)) is not None:
            return await self.end("dismissed", reason)
        if not goal.tasks:
            await self._plan()
        while len(goal.results) < len(goal.tasks):
            run = goal.run or await self._begin_task()
            waits = await execution.advance(run)
            if run.stop_reason is None:
                await self._say_that_it_waits(run, waits)
                return await self._park(waits)
            if run.stop_reason not in ("done", "truncated"):
                return await self.end("failed", run.text)
            goal.results.append(run.text)
            goal.run = None
            if len(goal.results) < len(goal.tasks):
                execution.trace("result", run.text)
        return await self.end("done", goal.results[-1])

    async def _reason_to_dismiss(self, condition: str) -> str | None:
        execution = self._execution
        provider = execution.provider(execution.agent.provider)
        situation = await briefs.situation(self._goal, self._world)
        judgement = await planner.judge(provider, condition, situation)
        if not judgement.holds:
            return judgement.reason
        execution.trace("attention", f"the model finds that it matters: {judgement.reason}")
        self._goal.only_if = None
        await execution.save()
        return None

    async def _plan(self) -> None:
        goal, execution, agent = self._goal, self._execution, self._execution.agent
        system, situation = await execution.system(), await briefs.situation(goal, self._world)
        plan = await planner.plan(
            execution.provider(agent.provider), system, agent.tools, situation
        )
        goal.title, goal.tasks = " ".join(plan.title.split()), plan.tasks
        execution.trace("goal", goal.title)

    async def _begin_task(self) -> RunState:
        goal, execution = self._goal, self._execution
        brief = await briefs.for_next_task(goal, self._world)
        done = len(goal.results)
        execution.trace("task", f"{done + 1} of {len(goal.tasks)}: {goal.tasks[done].instruction}")
        execution.trace("context", f"{len(brief)} characters; grants: {sorted(goal.grants)}")
        goal.run = run = RunState([Message.user(brief)])
        await execution.save()
        return run

    async def _say_that_it_waits(self, run: RunState, new: list[Wait]) -> None:
        if self._goal.chat and (new or self._state.caller):
            pending = Waiting([*self._state.waiting.waits, *new]).approvals
            remarks, run.remarks = "\n\n".join(run.remarks), []
            remarks = remarks and await self._unless_withheld(self._goal.chat, remarks)
            reply = Reply(remarks, is_markdown=True, to=self._take_caller(), pending=pending)
            rank: Rank = "live" if reply.to else "notice"
            user = self._execution.context.user
            self._parts.outbox.say(self._session, self._goal.chat, reply, rank, user)

    async def _unless_withheld(self, chat: Chat, text: str) -> str:
        occasion, announcer = briefs.for_the_chat(self._goal), self._parts.announcer
        return "" if await announcer.withholds(self._session, chat, text, occasion) else text

    async def _park(self, waits: list[Wait]) -> Release:
        self._execution.park(waits)
        self._state.is_parked = True
        self._execution.tracer.note_ending("pending")
        wake_at = self._state.waiting.keep_deadlines(self._session)
        await self._execution.save()
        return Release(wake_at, waiting=wake_at is not None)

    async def _wait_or_fail(self, error: LLMError | AuthorsCodeFailed) -> Release:
        cause = error.error if isinstance(error, AuthorsCodeFailed) else error
        is_first = self._state.waiting.outage is None
        wait = await self._execution.wait_after(error)
        if is_first or not wait:
            log.error("A goal failed: %s: %s", type(cause).__name__, cause)
            await self._parts.hooks.report_error(self._execution.context, cause)
        if wait:
            return await self._park([wait])
        self._execution.trace("result", f"it failed with {type(cause).__name__}")
        texts = self.texts
        return await self.end(
            "failed", texts.goal_model_failed if cause is error else texts.goal_broke
        )

    async def end(self, ending: Ending, text: str) -> Release:
        """The record, the report and the result's event land together."""
        goal, session, texts = self._goal, self._session, self.texts
        [merged] = await self._parts.store.counters(merged_key(goal.id))
        self._execution.end(goal.run, "stopped", text)
        self._execution.trace("result", f"{ending}: {text}")
        goal.ending, goal.ended_at, goal.run = ending, session.now(), None
        log.info("The goal %s is %s", goal.id, ending)
        self._execution.tracer.note_ending(ending)
        if ending == "failed":
            self._execution.tracer.fail(ending)
        if ending != "dismissed":
            session.stage(_finished(goal, text).queued())
            heading = getattr(texts, f"goal_{ending}").format(title=goal.title)
            footer = texts.goal_merged.format(count=merged) if merged else ""
            report = "\n\n".join(filter(None, [heading, text, footer]))
            if goal.chat and not await self._unless_withheld(goal.chat, report):
                self._parts.outbox.say(session, goal.chat, Reply("", to=self._take_caller()))
            elif goal.chat:
                reply = Reply(report, is_markdown=ending == "done", to=self._take_caller())
                occasion, user = briefs.for_the_chat(goal), self._execution.context.user
                self._parts.announcer.announce(session, goal.chat, reply, occasion, user)
        await self._execution.save()
        return Release()

    def _take_caller(self) -> Origin | None:
        caller, self._state.caller = self._state.caller, None
        return caller

    def _stage(self) -> None:
        goal, state = self._goal, self._state
        lifetime = max(self._parts.retention, goal.cooldown) if goal.ending else None
        self._session.stage(self._record.keep(goal.chat, GOAL.encode(goal), lifetime))
        is_blank = not (
            state.waiting.waits or state.caller or (state.waiting.outage and not goal.ending)
        )
        self._session.stage_state(b"" if is_blank else _STATE.encode(state))


def _finished(goal: Goal, text: str) -> Envelope:
    """The way back to the world model: a fact on each object, and an event for reducers."""
    source, name = f"goal:{goal.id}", f"goal.{goal.ending}"
    outcome = {"title": goal.title, "status": goal.ending, "result": clipped(text, _RESULT_CHARS)}
    data = {"goal": goal.id, "rule": goal.rule, "about": goal.about, **outcome}
    facts = [Fact(one, "last_goal", outcome, source, goal.ended_at) for one in goal.about]
    event = Event(type=name, id=source, source="goals", data=data)
    return Envelope(event, Cause(goal.depth, goal.creator, goal.chat), facts)
