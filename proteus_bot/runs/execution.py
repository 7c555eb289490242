"""Drives an agent under a lease. Conversations and goals both run theirs through this."""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from weakref import ref

from proteus_bot import logs
from proteus_bot.agent import Context, HistoryBudget, Tool
from proteus_bot.agent.calling import Failed
from proteus_bot.agent.dispatch import Dispatch, report
from proteus_bot.agent.edits import Objection
from proteus_bot.agent.events import Progress
from proteus_bot.agent.inputs import Driver, Lend, RunInputs, lend_none
from proteus_bot.agent.policy import Policy, Rule
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import CallState, PendingCall, RunState, StopReason
from proteus_bot.chat import is_person
from proteus_bot.documents.loading import Shown
from proteus_bot.errors import Interruption
from proteus_bot.languages import Languages
from proteus_bot.llm import (
    AuthError,
    LLMError,
    Message,
    Provider,
    QuotaError,
    Request,
    Response,
    Usage,
)
from proteus_bot.llm.recovery import before_retry, model_of
from proteus_bot.logs import get_logger
from proteus_bot.messaging.alerts import Alerts
from proteus_bot.messaging.cards import Approval, judgement_post
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Origin, Wake
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.runs import audit
from proteus_bot.runs.approvals import TOO_MANY, Approvals
from proteus_bot.runs.budgets import MICRO, Account, Budgets, BudgetSpent, Metered
from proteus_bot.runs.call_locks import locked
from proteus_bot.runs.card_slots import MAX_OPEN_CARDS
from proteus_bot.runs.flow_calls import FlowCalls
from proteus_bot.runs.models import Models
from proteus_bot.runs.outages import AuthorsCodeFailed, Outages
from proteus_bot.runs.profiles import Profile, Profiles
from proteus_bot.runs.waiting import ForRecovery, ForVerdict, Wait, Waiting
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import SessionStore, StoreUnavailable
from proteus_bot.texts import Texts

log = get_logger(__name__)


@dataclass(frozen=True)
class Executor:
    """The bot's agent, with what every execution of it uses."""

    store: SessionStore
    agent: Runnable
    rules: Sequence[Rule]
    models: Models
    approvals: Approvals
    outages: Outages
    budgets: Budgets
    alerts: Alerts
    outbox: Outbox
    observer: Observer
    languages: Languages
    profiles: Profiles
    context_tokens: int
    audit_seconds: float

    async def sleeps_on(self, session: HeldSession, waiting: Waiting, wake: Wake) -> bool:
        """Answers a wake with another wait, with no need of the run, while the host is down."""
        wait = waiting.find(wake)
        if not (isinstance(wait, ForRecovery) and wake.ending == "expired"):
            return False
        if later := await self.outages.wait_again(session, waiting, wait):
            waiting.remove(wait)
            waiting.waits.append(later)
        return later is not None

    def turn_away(self, session: HeldSession, caller: Origin | None) -> None:
        """Answers a caller who has woken a run that is gone."""
        if caller:
            reply = Reply(
                self.languages.of(caller.user).approval_closed, to=caller, failure="closed"
            )
            self.outbox.say(session, caller.chat, reply)


class Execution(Driver):
    """The agent's work for one user during one claim: saved, metered and audited.

    `stage_state` stages the session's state, with the run and `waiting` in it.
    """

    runs_flows = True
    patience = 10.0
    """With the user's other calls. A turn holds its slot and its chat meanwhile."""

    def __init__(
        self,
        executor: Executor,
        session: HeldSession,
        context: Context,
        waiting: Waiting,
        stage_state: Callable[[], None],
    ) -> None:
        self.agent, self.context, self.waiting = executor.agent, context, waiting
        self.policy = Policy(executor.rules)
        self.budget = HistoryBudget(executor.context_tokens)
        self.texts = executor.languages.of(context.user)
        self.profile: Profile | Failed | None = None
        """None until it has been asked for."""
        self.usage, self.has_saved = Usage(), False
        self.model = ""
        """The last that has answered."""
        self._account: Account | None = None
        self._provider, self._tier = self.agent.provider, ""
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.audited: list[audit.AuditEntry] = []
        self.stand_ins: dict[str, Shown] = {}
        self.lend: Lend = lend_none
        self.cache_key = ""
        self.confirm: Callable[[], Awaitable[None]] = session.confirm
        """Raises if its requests are no longer wanted."""
        self._executor, self._session, self._stage_state = executor, session, stage_state
        self._system: str | None = None
        self._hosts: set[Hashable] = set()
        self.flow_calls = FlowCalls(executor.store, session, self.agent)
        self._passed_on: dict[str, Approval] = {}
        self.tracer = executor.observer.tracer
        self._traced_calls: set[str] = set()

    @contextmanager
    def traced(self, name: str, traceparent: str = "") -> Iterator[str]:
        """This claim's span. Gives what the work must store, to go on in the same trace."""
        with self.tracer.under(traceparent), self.tracer.agent(name, self._session.id):
            try:
                yield traceparent or self.tracer.traceparent()
            finally:
                self.tracer.note_usage(self.usage)

    @contextmanager
    def running(self, call: CallState) -> Iterator[None]:
        self._traced_calls.add(call.id)
        name = call.call.name  # the model's text, unless there is such a tool
        is_known = call.policy or any(tool.name == name for tool in self.agent.tools)
        self._executor.observer.call_moved(self.context, call)
        with self.tracer.tool(name if is_known else "", call.call, call.id):
            yield
            self.tracer.note_result(call.outcome or "", call.result)
        self._executor.observer.call_moved(self.context, call)

    @asynccontextmanager
    async def alone(self, queue: str, timeout: float | None, *, must: bool) -> AsyncIterator[bool]:
        store, user = self._executor.store, self.context.user
        async with self._queues[queue]:
            if not is_person(user):
                yield True
                return
            patience = math.inf if must else self.patience
            async with locked(store, self._session, user, queue, timeout, patience) as is_alone:
                yield is_alone

    async def save(self) -> None:
        self.has_saved = True
        self._stage_state()
        await self._session.commit()

    def record(self, call: CallState) -> None:
        entry = audit.record(self._session, self.context, call, self._executor.audit_seconds)
        self.audited.append(entry)
        # The name of an unknown tool is the model's text, which must not become a metric's label.
        self._executor.observer.tool(entry.tool if call.policy else "", entry.outcome)
        self._executor.approvals.follow_up(self._session, self.context, call)
        if call.outcome and call.id not in self._traced_calls:  # it has ended without running here
            with self.running(call):
                if call.outcome in ("invalid", "unknown"):
                    self.tracer.fail(call.outcome)

    async def judge_edits(self, run: RunState, history: Sequence[Message] = ()) -> None:
        """Stages the answer to each proposed edit. The run waits as it did."""
        inputs = RunInputs(context=self.context, history=history, driver=self, policy=self.policy)
        await self.agent.judge_edits(run, inputs)

    def _approval_of(self, call_id: str) -> Approval | None:
        return next((one for one in self.waiting.approvals if one.call.id == call_id), None)

    async def prepare_edit(self, request: PendingCall) -> bool:
        approval, context = self._approval_of(request.id), self.context
        if approval is None or approval.revised(request):
            return True
        draft = self._executor.approvals.draft
        if isinstance(new := await draft(self._session, request, context.user, context.chat), str):
            return False
        self._passed_on[request.id] = replace(
            new, follows=approval.id, passed_from=approval.readers
        )
        return True

    def report_edit(self, call: CallState, objection: Objection | None) -> None:
        approval = self._approval_of(call.id)
        if not (approval and call.request):  # its wait was abandoned, so it is asked about anew
            return
        self._session.stage(judgement_post(approval, objection or call.request))
        if objection:
            return
        wait, waits = ForVerdict(approval), self.waiting.waits
        if revised := approval.revised(call.request):
            waits[waits.index(wait)] = ForVerdict(revised)
        else:
            self.waiting.remove(wait)
            self.park([ForVerdict(self._passed_on.pop(call.id))])
        self.record(call)

    async def report_refused(self, tool: str) -> None:
        await self._alert(f"tool:{tool}", lambda texts: texts.tool_refused.format(tool=tool))

    async def _alert(self, matter: str, text: Callable[[Texts], str]) -> None:
        await self._executor.alerts.tell(self._session, matter, text)

    async def load_profile(self) -> Account:
        """Before any call to a model."""
        if self.profile is None:
            self.profile = await self._executor.profiles.of(self.context.user)
        if isinstance(self.profile, Failed):
            raise AuthorsCodeFailed(self.profile.error) from self.profile.error
        if self.profile.provider:
            self._provider, self._tier = (
                self.profile.provider,
                f"/{model_of(self.profile.provider)}",
            )
        self._account = self._executor.budgets.account(self.context.user, self.profile)
        return self._account

    @property
    def cost(self) -> float | None:
        prices = self._account.prices if self._account else self._executor.budgets.prices
        return prices.millionths(self.usage) / MICRO if prices else None

    def provider(self, own: Provider | None) -> Metered:
        """A specialist that has a model of its own keeps it, whatever the profile says."""
        assert self._account, "load_profile comes first"
        models = self._executor.models
        chosen = models.choose(self._provider if own is None or own is self.agent.provider else own)
        is_tiers = self._tier and chosen is self._provider  # it may be a new object each turn
        self._hosts.add(self._tier if is_tiers else id(chosen))
        return Metered(
            self.tracer.model(models.ready(chosen, self.stand_ins), chosen, self._session.id),
            self._executor.budgets,
            self._session,
            self._account,
            self.budget,
            self._prepare,
            self._count,
            partial(self._note_model, model_of(chosen)),
        )

    def _note_model(self, asked: str, response: Response) -> None:
        self.model = response.model or asked

    async def _prepare(self, request: Request) -> Request:
        # Weakly, since every connection and timer that the request makes copies the variable.
        before_retry.set(partial(_confirm, ref(self), ref(asyncio.current_task())))
        return replace(await self._within_budget(request), cache_key=self.cache_key)

    async def _within_budget(self, request: Request) -> Request:
        return self.budget.cut_results(request)

    async def listen(self, seconds: int, transcribe: Callable[[], Awaitable[str]]) -> str:
        self._hosts.add("transcriber")
        with self.tracer.work("transcribe", self._session.id):
            return await self.provider(self.agent.provider).listen(seconds, transcribe)

    def _count(self, estimate: int, usage: Usage) -> None:
        self.usage += usage
        self.budget.observe(estimate, usage.input_tokens)
        self._executor.observer.tokens(usage)

    async def system(self) -> str:
        """The instructions. They are asked for once, since they may cost the author a query."""
        if self._system is None:
            try:
                self._system = await self.agent.system(self.context)
            except Interruption:
                raise
            except Exception as error:
                raise AuthorsCodeFailed(error) from error
        return self._system

    async def prefix(self) -> Request:
        return self.agent.prefix_for(await self.system(), self.lend)

    async def advance(
        self,
        run: RunState,
        history: Sequence[Message] = (),
        *,
        emit: Callable[[Progress], None] = lambda event: None,
        text_interval: float = 0,
    ) -> list[Wait]:
        """Goes on until the run ends or can only wait, and returns the new waits, for `park`."""
        logs.run_id.set(run.id)
        self.waiting.drop_recoveries()
        inputs = RunInputs(
            context=self.context,
            system=await self.system(),
            history=history,
            driver=self,
            lend=self.lend,
            emit=emit,
            streams=True,
            text_interval=text_interval,
            policy=self.policy,
            texts=self.texts,
        )
        new: dict[str, Wait] = {}
        while True:
            try:
                await self.agent.advance(run, inputs)
            except BudgetSpent:
                await self._warn_of_caps()
                raise
            if await self._ask_for_all(run, inputs, new):
                self._executor.outages.note_recovery(
                    self._session, self.waiting, self._hosts, self._tier
                )
                await self._warn_of_caps()
                return [] if run.stop_reason else list(new.values())

    async def _ask_for_all(self, run: RunState, inputs: RunInputs, new: dict[str, Wait]) -> bool:
        """False if a call had to be denied instead, so that the run can go further."""
        user, chat, draft = self.context.user, self.context.chat, self._executor.approvals.draft
        asked = {approval.call.id for approval in self.waiting.approvals} | new.keys()
        asked |= {flow.call for flow in self.waiting.flows}
        all_asked = True
        for call in list(run.open_calls()):
            if self.flow_calls.must_queue(call, chat, self.waiting):
                continue
            if call.stage in ("due", "flowing") and call.id not in asked:
                if wait := await self.flow_calls.wait_for(call, self.context):
                    self.record(call)
                    new[call.id] = wait
                else:
                    report(call, inputs)
                    all_asked = False
                continue
            if call.request is None or call.id in asked:
                continue
            # Counted here too, since a goal's user is no person and has no slots.
            has_room = len(new) + len(self.waiting.approvals) < MAX_OPEN_CARDS
            drafted = await draft(self._session, call.request, user, chat) if has_room else TOO_MANY
            if isinstance(drafted, Approval):
                new[call.id] = ForVerdict(drafted)
                self.record(call)
                continue
            log.warning("Denied a call to %s. %s", call.call.name, drafted)
            call.decide(False, reason=drafted)
            report(call, inputs)
            all_asked = False
        return all_asked

    async def make_call(self, run: RunState, tool: Tool) -> list[Wait]:
        """`advance`, for a run of one call that no model has made."""
        policy = self.policy.with_rules(self.agent.rules)
        inputs = RunInputs(context=self.context, driver=self, policy=policy, texts=self.texts)
        await Dispatch(run, inputs, {tool.name: tool}, None).run()
        new: dict[str, Wait] = {}
        await self._ask_for_all(run, inputs, new)
        return list(new.values())

    async def _warn_of_caps(self) -> None:
        if percent := await self._executor.budgets.percent_if_near():
            day = int(self._session.now() // DAY)
            await self._alert(f"cap:{day}", lambda texts: texts.cap_near.format(percent=percent))

    async def wait_after(self, error: LLMError | AuthorsCodeFailed) -> ForRecovery | None:
        """The wait for a failure to pass, or None if it is final. Owners hear of what is theirs."""
        executor, session = self._executor, self._session
        self.tracer.fail(error.error if isinstance(error, AuthorsCodeFailed) else error)
        if isinstance(error, AuthError):
            await self._alert("key", lambda texts: texts.key_rejected)
        elif isinstance(error, QuotaError):
            await self._alert("credit", lambda texts: texts.credit_spent)
        self.waiting.drop_recoveries()
        return executor.outages.wait_after(session, self.waiting, error, self._hosts, self._tier)

    def park(self, waits: Sequence[Wait]) -> None:
        """Stages the waits and their cards, to be committed together with the run."""
        self.waiting.waits += waits
        for approval in Waiting(list(waits)).approvals:
            self._executor.approvals.open(self._session, approval)
        for flow in Waiting(list(waits)).flows:
            self.flow_calls.begin(flow, self.context, self.tracer.traceparent())

    def wake(self, run: RunState | None, wake: Wake) -> None:
        """Ends the wait that this is for, and gives the run its value."""
        if wait := self.waiting.find(wake):
            if wait.id != wake.wait:  # the card before it has ended, so this one must too
                self.waiting.withdraw(self._session, [wait])
            if self.waiting.is_ended_by(wake):
                self.waiting.remove(wait)
            if run and (call := wait.hand_over(wake, run)) and call.outcome:
                self.record(call)

    def end(self, run: RunState | None, reason: StopReason, text: str) -> None:
        """Ends a run from outside, as a whole turn: the model and the audit learn of each call."""
        self.waiting.abandon(self._session)
        if run and run.stop_reason is None:
            cut_off = list(run.open_calls())
            run.finish(reason, text)
            for call in cut_off:
                self.record(call)


async def _confirm(of: Callable[[], Execution | None], asker: Callable[[], object]) -> None:
    """After a freeze, the chat may have been taken over and erased. An outage hides that."""
    # A tool's own task inherits the variable.
    if asyncio.current_task() is asker() and (execution := of()):
        with suppress(StoreUnavailable):
            await execution.confirm()
