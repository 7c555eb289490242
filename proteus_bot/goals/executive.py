"""Carries a goal from attention to its report, with a commit after each stage.

Every claim starts from the goal's record, so going on after a crash, a verdict or an outage is
one and the same path.
"""

import logging
from dataclasses import dataclass, field, replace

from proteus_bot.agent import User
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import RunState
from proteus_bot.goals import briefs, planner
from proteus_bot.goals.events import Cause, Envelope, Event, current_cause
from proteus_bot.goals.goal import GOAL, LANE, Ending, Goal, merged_key, record_of
from proteus_bot.goals.worker import LimitReached, Worker
from proteus_bot.goals.world import World, clipped
from proteus_bot.llm import LLMError, Message, StructuredOutputError
from proteus_bot.runtime.approvals import withdrawal_post
from proteus_bot.runtime.backoff import backoff
from proteus_bot.runtime.budgets import BudgetSpent
from proteus_bot.runtime.channel import Approval, Reply
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.conversation.upkeep import announce
from proteus_bot.runtime.facts import Fact
from proteus_bot.runtime.followers import OwnRecord
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.hooks import notify
from proteus_bot.runtime.inbox import ENTRY, Entry, Moved, Origin, Verdict
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Conflict, Item, Post, Release

log = logging.getLogger(__name__)

_MAX_OUTAGES = 5
_RESULT_CHARS = 2000
_GIVEN_UP = b"given up"


@dataclass(frozen=True, slots=True)
class _LooseEnds:
    """The session's state: what must be cleared up if the goal's record is erased."""

    cards: list[Approval] = field(default_factory=list)
    caller: Origin | None = None


_LOOSE_ENDS: Codec[_LooseEnds] = Codec(_LooseEnds)


class Executive(Handler):
    def __init__(self, runtime: Runtime, agent: Runnable, retention: float) -> None:
        self._runtime, self._agent, self._retention = runtime, agent, retention

    async def handle(self, hold: Hold) -> Release:
        record = record_of(hold.session.removeprefix(f"{LANE}:"))
        value = await record.load(self._runtime.store)
        if value is None or (goal := GOAL.decode(value)).ending:
            self._clear_up(hold)
            return Release()
        if goal.chat:
            self._runtime.channels.require(goal.chat.channel)
        pursuit = _Pursuit(self._runtime, self._agent, self._retention, hold, record, goal)
        try:
            return await pursuit.go_on()
        except Conflict:  # cancelled or erased meanwhile, as the next claim will find
            hold.discard()
            return Release(hold.now())

    def _clear_up(self, hold: Hold) -> None:
        loose = _LOOSE_ENDS.decode(hold.lease.state or b"{}")
        hold.staged.posts += map(withdrawal_post, loose.cards)
        late = [entry.caller for entry in map(_entry_in, hold.items) if isinstance(entry, Verdict)]
        for caller in (loose.caller, *late):
            self._runtime.turn_away(hold, caller)
        hold.staged.state = b""
        hold.consume(hold.items)

    def give_up(self, hold: Hold, reason: str) -> None:
        """Ending a goal takes its record, which cannot be read here. So the next claim does it."""
        if any(item.body == _GIVEN_UP for item in hold.items):
            hold.consume(hold.items)
        else:
            hold.staged.posts.append(Post(hold.session, _GIVEN_UP))


class _Pursuit:
    def __init__(
        self,
        runtime: Runtime,
        agent: Runnable,
        retention: float,
        hold: Hold,
        record: OwnRecord,
        goal: Goal,
    ) -> None:
        self._runtime, self._agent, self._retention = runtime, agent, retention
        self._hold, self._record, self._goal = hold, record, goal
        self._texts, self._world = runtime.texts, World(runtime.store)
        rule = User(f"rule:{goal.rule}", goal.objective)
        self._act_as(goal.creator.user if goal.creator else rule)

    def _act_as(self, user: User) -> None:
        context = self._runtime.context(self._hold, user, self._goal.chat)
        self._worker = Worker(self._runtime, self._hold, context, self._goal, self._stage)

    async def go_on(self) -> Release:
        goal, texts = self._goal, self._texts
        if any(item.body == _GIVEN_UP for item in self._hold.items):
            return await self._end("failed", texts.goal_broke)
        self._read_mail()
        if goal.cancelled_by is not None:
            by = texts.goal_cancelled_by.format(name=goal.cancelled_by)
            return await self._end("cancelled", by)
        user = self._worker.context.user
        if goal.creator:
            if not (admitted := await self._runtime.access.admit(user, goal.creator.chat)):
                return await self._end("failed", texts.goal_lost_access)
            user = admitted
        self._act_as(user)
        current_cause.set(Cause(goal.depth, goal.creator, goal.chat))
        try:
            return await self._work()
        except LimitReached as limit:
            return await self._end("failed", str(limit))
        except BudgetSpent as error:
            spent = texts.bot_budget_spent if error.is_overall else texts.user_budget_spent
            return await self._end("failed", spent)
        except StructuredOutputError as error:
            return await self._end("failed", str(error))
        except LLMError as error:
            return await self._model_failed(error)

    def _read_mail(self) -> None:
        """Stops after a verdict whose caller waits, as each caller is owed an answer."""
        for item in self._hold.items:
            if self._goal.caller:
                break
            self._hold.consume([item])
            match _entry_in(item):
                case Verdict() as verdict:
                    self._apply(verdict)
                case Moved() as moved:
                    self._move(moved)
        self._stage()  # so that no commit consumes the mail without what it changed

    def _apply(self, verdict: Verdict) -> None:
        goal = self._goal
        approval = next((one for one in goal.waiting if one.id == verdict.approval), None)
        if approval and goal.run:
            by = f" by {verdict.by.id}" if verdict.by else ""
            self._worker.note("policy", f"{approval.call.tool} {verdict.ruling}{by}")
            self._worker.apply(goal.run, approval, verdict)
            goal.waiting.remove(approval)
            goal.caller = verdict.caller
        else:
            self._runtime.turn_away(self._hold, verdict.caller)

    def _move(self, moved: Moved) -> None:
        """Cards in the old chat can no longer be pressed, so the calls are asked about anew."""
        goal = self._goal
        self._record.drop(self._hold.staged, goal.chat)
        self._withdraw_cards()
        goal.chat = moved.new
        if goal.creator and goal.creator.chat.key == moved.old.key:
            goal.creator = replace(goal.creator, chat=moved.new)

    async def _work(self) -> Release:
        goal, worker = self._goal, self._worker
        if goal.only_if and (reason := await self._reason_to_dismiss(goal.only_if)) is not None:
            return await self._end("dismissed", reason)
        if not goal.tasks:
            await self._plan()
        while len(goal.results) < len(goal.tasks):
            run = goal.run or await self._begin_task()
            rules = [worker.within_grants]
            needed = await worker.advance(self._agent, run, (), goal.waiting, rules=rules)
            if run.stop_reason is None:
                return await self._wait_at_gate(run, needed)
            if run.stop_reason not in ("done", "truncated"):
                return await self._end("failed", run.text)
            goal.results.append(run.text)
            goal.run = None
            if len(goal.results) < len(goal.tasks):
                worker.note("result", run.text)
        return await self._end("done", goal.results[-1])

    async def _reason_to_dismiss(self, condition: str) -> str | None:
        provider = self._worker.provider(self._agent.provider)
        situation = await briefs.situation(self._goal, self._world)
        judgement = await planner.judge(provider, condition, situation)
        if not judgement.holds:
            return judgement.reason
        self._worker.note("attention", f"the model finds that it matters: {judgement.reason}")
        self._goal.only_if = None
        await self._worker.save()
        return None

    async def _plan(self) -> None:
        goal, worker, agent = self._goal, self._worker, self._agent
        system = (await agent.prefix(worker.context)).system
        situation = await briefs.situation(goal, self._world)
        plan = await planner.plan(worker.provider(agent.provider), system, agent.tools, situation)
        goal.title, goal.tasks = " ".join(plan.title.split()), plan.tasks
        worker.note("goal", goal.title)

    async def _begin_task(self) -> RunState:
        goal, worker = self._goal, self._worker
        brief = await briefs.for_next_task(goal, self._world)
        done = len(goal.results)
        worker.note("task", f"{done + 1} of {len(goal.tasks)}: {goal.tasks[done].instruction}")
        worker.note("context", f"{len(brief)} characters; grants: {sorted(goal.grants)}")
        goal.run = run = RunState([Message.user(brief)])
        await worker.save()
        return run

    async def _wait_at_gate(self, run: RunState, needed: list[Approval]) -> Release:
        goal = self._goal
        goal.waiting += needed
        if goal.chat and (needed or goal.caller):
            reply = Reply("\n\n".join(run.remarks), True, self._caller(), pending=goal.waiting)
            self._runtime.say(self._hold, goal.chat, reply)
            run.remarks = []
        for approval in needed:
            self._runtime.approvals.open(self._hold, approval)
        await self._worker.save()
        return Release()

    async def _model_failed(self, error: LLMError) -> Release:
        log.error("The model failed a goal: %s: %s", type(error).__name__, error)
        await notify(self._runtime.hooks.on_error, self._worker.context, error)
        self._goal.outages += 1
        if not error.retryable or self._goal.outages > _MAX_OUTAGES:
            self._worker.note("result", f"the model failed: {type(error).__name__}")
            return await self._end("failed", self._texts.goal_model_failed)
        await self._worker.save()
        pause = backoff(self._goal.outages, first=30, longest=600)
        return Release(self._hold.now() + pause, waiting=True)

    async def _end(self, ending: Ending, text: str) -> Release:
        """The record, the report and the result's event land together."""
        goal, hold, texts = self._goal, self._hold, self._texts
        [merged] = await self._runtime.store.counters(merged_key(goal.id))
        if goal.run:
            self._worker.finish(goal.run, "stopped", text)
        self._withdraw_cards()
        self._worker.note("result", f"{ending}: {text}")
        goal.ending, goal.ended_at, goal.run = ending, hold.now(), None
        log.info("The goal %s is %s", goal.id, ending)
        if ending != "dismissed":
            _finished(goal, text).send(hold.staged)
            heading = getattr(texts, f"goal_{ending}").format(title=goal.title)
            footer = texts.goal_merged.format(count=merged) if merged else ""
            report = "\n\n".join(filter(None, [heading, text, footer]))
            if goal.chat:
                reply = Reply(report, ending == "done", self._caller())
                announce(self._runtime, hold, goal.chat, reply, briefs.for_the_chat(goal))
        await self._worker.save()
        return Release()

    def _caller(self) -> Origin | None:
        caller, self._goal.caller = self._goal.caller, None
        return caller

    def _withdraw_cards(self) -> None:
        self._hold.staged.posts += map(withdrawal_post, self._goal.waiting)
        self._goal.waiting = []

    def _stage(self) -> None:
        goal, staged = self._goal, self._hold.staged
        goal.tokens = self._worker.tokens
        lifetime = max(self._retention, goal.cooldown) if goal.ending else None
        self._record.keep(staged, goal.chat, GOAL.encode(goal), lifetime)
        loose = _LooseEnds(goal.waiting, goal.caller)
        staged.state = _LOOSE_ENDS.encode(loose) if loose.cards or loose.caller else b""


def _entry_in(item: Item) -> Entry | None:
    return None if item.body in (b"", _GIVEN_UP) else ENTRY.decode(item.body)


def _finished(goal: Goal, text: str) -> Envelope:
    """The way back to the world model: a fact on each object, and an event for reducers."""
    source, name = f"goal:{goal.id}", f"goal.{goal.ending}"
    outcome = {"title": goal.title, "status": goal.ending, "result": clipped(text, _RESULT_CHARS)}
    data = {"goal": goal.id, "rule": goal.rule, "about": goal.about, **outcome}
    facts = [Fact(one, "last_goal", outcome, source, goal.ended_at) for one in goal.about]
    event = Event(type=name, id=source, source="goals", data=data)
    return Envelope(event, Cause(goal.depth, goal.creator, goal.chat), facts)
