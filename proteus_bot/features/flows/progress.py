"""Takes a flow through one claim: replays it, and parks or ends it."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from proteus_bot.agent import Flow, ToolError
from proteus_bot.agent.calling import Failed
from proteus_bot.agent.pictures import Album
from proteus_bot.agent.results import storable, text_of
from proteus_bot.agent.tools import MAX_RESULT_CHARS
from proteus_bot.chat import NOWHERE, is_person
from proteus_bot.features.flows import endings
from proteus_bot.features.flows.endings import End
from proteus_bot.features.flows.held import STATE, FlowState, HeldFlow, LostAccess, Waits
from proteus_bot.features.flows.journal import Entry, Unfit
from proteus_bot.features.flows.link import PROGRESS_SECONDS, FlowLink, Progress
from proteus_bot.features.flows.mailbox import Mailbox
from proteus_bot.features.flows.parts import FlowParts
from proteus_bot.features.flows.questions import Cancelled, Questions, Unanswered
from proteus_bot.features.flows.replay import function_of, replay
from proteus_bot.features.flows.steps import Steps
from proteus_bot.llm import ToolCall
from proteus_bot.logs import get_logger
from proteus_bot.messaging import flows
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import ENTRY, Asking, Moved, Origin, Wake, post_to
from proteus_bot.messaging.topics import Topics
from proteus_bot.runs.outages import AUTHOR_SECONDS, next_try
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Conflict, Post, Release

log = get_logger(__name__)

_DEPLOY_SECONDS = 3.0  # for a replica with other code to take a flow that does not fit this one's
_ROLLBACK_SECONDS = 300.0  # for a bad deploy to be taken back, before it costs an open card
_ARRIVAL_SECONDS = 2.0
_SHORT_SLEEP = 60.0  # through which a caller waits, and a `/stop` still cancels
_LAST_STEP_SECONDS = 5.0  # for the step under way at a cancel
_NAPPING_SECONDS = 10.0  # in one claim, for which its mail stays unread


class FlowInProgress:
    def __init__(self, parts: FlowParts, session: HeldSession, may_nap: bool = False) -> None:
        self._parts, self._session, self._id = parts, session, session.id.partition(":")[2]
        self._record = flows.record_of(parts.store, self._id)
        self._mailbox = Mailbox(parts, session, self._record)
        self._flow: HeldFlow | None = None
        self._retry_at = 0.0
        self._is_check = False
        """It only waits for a card, and is replayed to see whether it still can go on."""
        # What follows mail is tidied up at the release.
        self._may_nap = may_nap and not self._mailbox.items

    def hurry(self) -> None:
        """It has been cancelled or erased. The next claim will find which."""
        if flow := self._flow:
            flow.naps_until = 0.0
            asyncio.get_running_loop().call_later(_LAST_STEP_SECONDS, flow.halt, Conflict())

    async def go_on(self) -> Release:
        try:
            if not await self._open():
                return Release()
            start = self._held.state.start
            tracer = self._parts.executor.observer.tracer
            with (
                tracer.under(start.traceparent),
                tracer.work(f"flow {start.name}", self._session.id),
            ):
                return await self._advance()
        except Conflict:  # cancelled or erased meanwhile
            self._session.discard()
            return Release(self._session.now())

    async def give_up(self) -> None:
        if await self._open():
            await self._end(End("failed"))

    @property
    def _held(self) -> HeldFlow:
        assert self._flow
        return self._flow

    async def _open(self) -> bool:
        """False for one that has ended or is erased, whose session is then cleared up."""
        parts, session = self._parts, self._session
        session.consume(item for item in session.items if not item.body)
        state = STATE.decode(session.state) if session.state else None
        for item, mail in self._mailbox.items:
            if isinstance(mail, flows.Start):
                caller = mail.origin if mail.origin.receipt else None
                state = FlowState(mail, item.at + parts.lifetime, caller)
                session.consume([item])
        record = await self._record.load()
        if state is None:
            await self._mailbox.turn_away_all()
            session.stage(flows.uncancelled(self._id))
            return False
        if state.start.origin.chat != NOWHERE:
            parts.channels.require(state.start.origin.chat.channel)
        user, chat = state.start.origin.user, state.start.origin.chat
        admitted = await parts.access.admit(user, chat) if is_person(user) else user
        self._flow = flow = HeldFlow(parts, session, state, record, admitted)
        if self._may_nap:
            flow.naps_until = min(session.now() + _NAPPING_SECONDS, state.deadline)
        self._context = parts.contexts.make(
            session, flow.user, chat, self._id, state.start.causes.copy
        )
        self._steps, self._progress = Steps(flow, self._context), Progress(flow)
        if record is None:
            await self._end(End("cancelled", is_quiet=True))
        return record is not None

    async def _advance(self) -> Release:
        flow, session = self._held, self._session
        if end := await self._mailbox.read(flow, self._steps.execution):
            return await self._end(end)
        if any(isinstance(mail, Moved) for _, mail in self._mailbox.items):
            return self._move()
        calls = flow.state.run.calls if flow.state.run else []
        is_edited = any(call.proposed for call in calls)
        self._is_check = bool(flow.state.waiting.approvals) and not is_edited
        if not (flow.has_access or self._is_check):
            return await self._end(End("lost_access"))
        if session.now() >= flow.state.deadline:
            return await self._end(End("expired"))
        flow.stage_state()
        entry = flow.journal.open
        is_unanswered = not self._mailbox.answers
        if entry and flow.until(entry) > session.now() and is_unanswered:
            return Release(min(flow.until(entry), flow.state.deadline), waiting=True)
        if entry and entry.kind == "ask" and is_unanswered and self._may_be_on_its_way(entry):
            return Release(session.now() + _ARRIVAL_SECONDS, waiting=True)
        if flow.state.is_away and not self._is_check:
            flow.announce("working")
            flow.stage_state()
        try:
            return await self._end(await self._replay())
        except Cancelled:
            return await self._end(End("cancelled"))
        except Waits:
            return await self._park()
        except LostAccess:
            return await self._end(End("lost_access"))
        except Unfit as cause:
            return await self._wait_or_end(cause)

    def _may_be_on_its_way(self, question: Entry) -> bool:
        """If the bot was down when the time ran out, Telegram may still hold an answer."""
        state, now = self._held.state, self._session.now()
        if now < self._held.until(question) + _ARRIVAL_SECONDS:
            return False
        state.overdue_since = state.overdue_since or now
        self._held.stage_state()
        return now < state.overdue_since + _ARRIVAL_SECONDS

    def _move(self) -> Release:
        """Cards and questions in the old chat can no longer be answered, so they are asked anew."""
        flow, state, session = self._held, self._held.state, self._session
        new = next(mail.new for _, mail in reversed(self._mailbox.items) if isinstance(mail, Moved))
        listed = self._record.value
        session.stage(self._record.drop(flow.chat), self._record.keep(new, listed))
        session.stage(post_to(flow.chat, Asking(self._id, str(flow.user.id), "away")))
        session.stage(flows.post(self._id, flows.AskAgain(len(flow.journal.entries) - 1)))
        state.waiting.abandon(session)
        state.start = replace(state.start, origin=Origin(flow.user, new))
        flow.stage_state()
        return Release()

    async def _replay(self) -> End:
        flow, context = self._held, self._context
        function, questions = await function_of(flow), Questions(flow, self._mailbox.answers)
        causes = flow.state.start.causes.copy
        link = FlowLink(
            self._parts.contexts,
            self._session,
            flow.user,
            causes,
            flow,
            self._steps,
            questions,
            self._progress,
        )
        own: Flow = Flow(context.user, context.chat, context.deps, context.idempotency_key, link)
        result = await replay(flow, partial(function, own))
        if self._is_check and isinstance(result, Failed):
            raise Unfit(f"It raises {type(result.error).__name__} before its open step.")
        if not isinstance(result, Failed):
            flow.journal.check_end()
            return End("done", self._text_of(result))
        if isinstance(result.error, Unanswered):
            return End("expired")
        if isinstance(result.error, ToolError) and flow.state.start.parent:
            return End("refused", str(result.error))
        return await self._fail(result.error)

    async def _fail(self, error: Exception) -> End:
        """Raises `Waits` if a step is to be tried again, as an idempotent handler is."""
        flow, now, step = self._held, self._session.now(), len(self._held.journal.entries) - 1
        is_first = not flow.state.failing or flow.state.failing[0] != step
        since = now if is_first or not flow.state.failing else flow.state.failing[1]
        is_final = not self._steps.may_retry(error) or now >= since + AUTHOR_SECONDS
        self._steps.execution.tracer.fail(error)
        if is_first or is_final:
            log.error("The flow %s raised", flow.state.start.name, exc_info=error)
            await self._parts.hooks.report_error(self._context, error)
        if is_final:
            return End("failed")
        if is_first:
            flow.say(Reply(flow.texts.delayed))
        flow.state.failing, self._retry_at = (step, since), next_try(since, now)
        flow.journal.reopen()
        raise Waits

    def _text_of(self, result: Any) -> str:
        start = self._held.state.start
        if not start.parent:
            return storable(result, len(result)) if isinstance(result, str) else ""
        tools = (tool for tool in self._parts.executor.agent.tools if tool.name == start.name)
        limit = next((tool.max_result_chars for tool in tools), MAX_RESULT_CHARS)
        return storable(text_of(result, Album(ToolCall("", start.name, {}), [], [])), limit)

    async def _park(self) -> Release:
        flow, session, state = self._held, self._session, self._held.state
        entry, now, approvals = flow.journal.open, session.now(), state.waiting.approvals
        await self._mailbox.turn_away_late_answers()
        if not (entry and entry.kind == "sleep" and entry.until < now + PROGRESS_SECONDS):
            session.stage(*self._progress.take_posts())
        is_away = any(not approval.call.approvers.asker_alone for approval in approvals)
        if approvals and (state.caller or (is_away and self._steps.has_new_card)):
            is_elsewhere = any(approval.places != [flow.chat] for approval in approvals)
            flow.say(Reply(flow.texts.sent_for_approval if is_elsewhere else "", pending=approvals))
        if entry and entry.kind == "sleep" and entry.until > now + _SHORT_SLEEP:
            is_away = True
            if state.caller:
                flow.say(Reply(flow.texts.flow_goes_on))
        if is_away:
            flow.announce("away")
            self._tell_the_model(None)
        self._tidy_up(still_open=len(flow.journal.entries) - 1 if entry else None)
        state.unfit_since = state.overdue_since = state.spared_until = None
        flow.stage_state()
        await flow.commit(is_guarded=True)
        until = state.deadline if approvals else flow.until(entry) if entry else now
        return Release(min(max(until, self._retry_at), state.deadline), waiting=True)

    async def _wait_or_end(self, cause: Unfit) -> Release:
        flow, session = self._held, self._session
        if self._is_check:
            until = flow.state.spared_until or session.now() + _ROLLBACK_SECONDS
            if session.now() < until:
                flow.state.spared_until = until
                flow.stage_state()
                log.warning("The flow %s will end with this code. %s", flow.state.start.name, cause)
                return Release(until, waiting=True)
        flow.state.unfit_since = since = flow.state.unfit_since or session.now()
        if session.now() < since + _DEPLOY_SECONDS:
            flow.stage_state()
            return Release(session.now() + 0.25, waiting=True)
        error = RuntimeError(
            f"The flow {flow.state.start.name} no longer fits its journal, and has ended. {cause} "
            "Either its code has changed, or it depends on something outside its steps."
        )
        log.error("%s", error)
        await self._parts.hooks.report_error(self._context, error)
        return await self._end(End("changed"))

    async def _end(self, end: End) -> Release:
        """The record, the word to the person and the model's news land together."""
        flow, session, state = self._held, self._session, self._held.state
        start, entries, is_erased = state.start, flow.journal.entries, self._record.value is None
        self._steps.abandon(is_audited=not is_erased)
        if end.how in ("changed", "failed"):
            self._mailbox.drop_unread_answers(flow)
        title, said = self._parts.languages.pick(start.title, flow.user.language), ""
        is_for_model = start.parent and end.how in ("done", "refused")
        if not (is_erased or end.is_quiet or not flow.has_access or end.how == "lost_access"):
            session.stage(*self._progress.take_posts())
            if not is_for_model:
                said = endings.for_the_person(end, title, entries, flow.texts)
                is_last_word = not start.parent or end.how == "cancelled"
                flow.say(Reply(said, is_markdown=end.how == "done"), to_caller=is_last_word)
            self._tidy_up(still_open=None)
        if start.parent:
            is_withdrawn = end.how in ("cancelled", "lost_access")
            caller, state.caller = (None, state.caller) if is_withdrawn else (state.caller, None)
            result = endings.as_result(end, [] if is_erased else entries)
            wake = Wake(
                self._id, "withdrawn" if is_withdrawn else "answered", result, caller=caller
            )
            session.stage(Post(start.parent, ENTRY.encode(wake)))
        elif not is_erased:
            self._tell_the_model(end, said)
        self._parts.executor.turn_away(session, state.caller)
        flow.announce("away")
        if not is_erased:
            session.stage(
                self._record.keep(None if flow.chat == NOWHERE else flow.chat, flows.ENDED, DAY)
            )
        await self._mailbox.turn_away_late_answers()
        if is_erased:
            await self._mailbox.turn_away_all()
        session.stage(flows.uncancelled(self._id))
        session.stage_state(b"")
        session.replace_history([])
        await session.commit()
        self._parts.executor.observer.flow_ended(start, end.how, entries)
        return Release()

    def _tell_the_model(self, end: End | None, said: str = "") -> None:
        """Also before a long wait, since the person may ask about it meanwhile."""
        flow, state = self._held, self._held.state
        turn = endings.as_turn(end, state.start, flow.journal.entries, state.reported, said)
        if turn and is_person(flow.user) and flow.chat != NOWHERE:
            state.reported = len(flow.journal.entries) - bool(flow.journal.open)  # its end is news
            self._session.stage(
                post_to(flow.chat, turn), Topics(self._parts.store, flow.chat).listing()
            )

    def _tidy_up(self, still_open: int | None) -> None:
        flow, state = self._held, self._held.state
        over = [
            flows.question_key(self._id, *one) for one in state.with_buttons if one[0] != still_open
        ]
        state.with_buttons = [one for one in state.with_buttons if one[0] == still_open]
        edited = {edit.key for edit in flow.afterwards}
        bare = [Reply("", key=key, removes_buttons=True) for key in over if key not in edited]
        for edit in (*flow.afterwards, *bare):
            self._parts.outbox.say(self._session, flow.chat, edit, asker=flow.user)
