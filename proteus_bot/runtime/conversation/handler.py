"""Carries out a conversation's next step, one for each claim."""

import logging
from dataclasses import replace

from proteus_bot.agent import SavedRun
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import RunState
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation import agenda, upkeep
from proteus_bot.runtime.conversation.giving_up import give_up
from proteus_bot.runtime.conversation.invoking import invoke
from proteus_bot.runtime.conversation.state import Active, Conversation
from proteus_bot.runtime.conversation.suspension import Suspensions
from proteus_bot.runtime.conversation.turn import Turn
from proteus_bot.runtime.execution import Execution
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.hooks import notify
from proteus_bot.runtime.inbox import (
    ENTRY,
    Control,
    Invocation,
    Moved,
    Origin,
    Recollection,
    Verdict,
    channel_of,
)
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.store import Item, LeaseLost, Release, StoreUnavailable

log = logging.getLogger(__name__)

_RATE_RETRY_SECONDS = 5.0


class Conversations(Handler):
    def __init__(self, runtime: Runtime, agent: Runnable) -> None:
        self._runtime, self._agent = runtime, agent

    async def handle(self, hold: Hold) -> Release:
        self._runtime.channels.require(channel_of(hold.session))
        return await _Visit(self._runtime, self._agent, hold).step()

    def give_up(self, hold: Hold, reason: str) -> None:
        conversation, (mail, _) = Conversation(hold), _read(hold)
        step = agenda.next_step(conversation.state, mail, hold.now())
        give_up(self._runtime, conversation, step, reason)


def _read(hold: Hold) -> tuple[agenda.Mail, list[Item]]:
    """The mail, and the items that cannot be read."""
    mail, unreadable = [], []
    for item in hold.items:
        try:
            mail.append((item, ENTRY.decode(item.body)))
        except ValueError:
            unreadable.append(item)
    return mail, unreadable


class _Visit:
    def __init__(self, runtime: Runtime, agent: Runnable, hold: Hold) -> None:
        self._runtime, self._agent, self._hold = runtime, agent, hold
        self._conversation = Conversation(hold)
        self._suspensions = Suspensions(runtime, self._conversation)
        self._mail, self._unreadable = _read(hold)

    async def step(self) -> Release:
        conversation, hold = self._conversation, self._hold
        if self._unreadable:
            log.error("Set aside %d items that cannot be read", len(self._unreadable))
            set_aside(hold, self._unreadable, "The item cannot be read.")
        release = Release()
        match agenda.next_step(conversation.state, self._mail, hold.now()):
            case agenda.Wait(until):
                release = Release(until, waiting=True)
            case agenda.Withdraw(approvals):
                self._suspensions.withdraw(approvals)
                release = Release(waiting=True)
            case agenda.Drop(items):
                hold.consume(items)
            case agenda.Recover(active):
                suspended = self._suspensions.of_run(active.run.id)
                saved = await self._suspensions.load(suspended) if suspended else None
                await self._take(active, saved=saved)
            case agenda.Answer() as answer:
                await self._answer(answer)
            case agenda.Handle(item, Verdict() as verdict):
                await self._resume(item, verdict)
            case agenda.Handle(item, entry):
                if await self._is_within_rate(item, entry):
                    await self._handle(item, entry)
                    hold.consume([item])
        idle_until = self._apply_retention()
        release.wake_at = release.wake_at or idle_until
        conversation.stage()
        return release

    def _apply_retention(self) -> float | None:
        """Clears a conversation that has been idle too long, and says when to look again."""
        conversation, seconds = self._conversation, self._runtime.limits.idle_seconds
        state = conversation.state
        if seconds is None or not conversation.has_history:
            state.idle_until = None
        elif self._is_in_use() or state.idle_until is None:
            state.idle_until = self._hold.now() + seconds
        elif state.idle_until <= self._hold.now():
            upkeep.clear(conversation)
        return conversation.state.idle_until

    def _is_in_use(self) -> bool:
        """The bot's own words do not count, or a daily reminder would keep a history for ever."""
        has_mail = any(not isinstance(entry, Recollection) for _, entry in self._mail)
        return has_mail or bool(self._conversation.state.suspended)

    async def _is_within_rate(self, item: Item, entry: object) -> bool:
        """Commands and presses cost no tokens, but their answers share the bot's send rate."""
        state = self._conversation.state
        match entry:
            case Control(origin, action) if action != "erase" and not origin.receipt:
                pass
            case Invocation(origin) if not entry.is_update and item.id != state.invoking:
                pass
            case _:
                return True
        if await self._runtime.budgets.allows_command(self._hold, origin.user):
            state.deferred.pop(str(origin.user.id), None)
            return True
        self._slow_down(origin, defer=True)
        return False

    def _slow_down(self, origin: Origin, *, defer: bool) -> None:
        runtime, hold, deferred = self._runtime, self._hold, self._conversation.state.deferred
        if (sender := str(origin.user.id)) not in deferred:
            notice = Reply(runtime.texts.too_fast, to=origin, failure="limit")
            runtime.say(hold, origin.chat, notice)
        if defer:
            deferred[sender] = hold.now() + _RATE_RETRY_SECONDS

    async def _answer(self, answer: agenda.Answer) -> None:
        runtime, hold, state = self._runtime, self._hold, self._conversation.state
        origin = answer.messages[-1].origin
        if await runtime.budgets.allows_turn(hold, origin.user):
            state.deferred.pop(str(origin.user.id), None)
            state.was_stopped = False
            upkeep.note_topic(self._conversation, origin.chat)
            active = Active(RunState([]), origin, [item.id for item in answer.items])
            await self._take(active, answer)
            return
        # A caller is told and may try again, and a rate of zero never passes.
        can_wait = bool(runtime.budgets.turns_per_minute) and not origin.receipt
        self._slow_down(origin, defer=can_wait)
        if not can_wait:
            hold.consume(answer.items)

    async def _take(
        self, active: Active, answer: agenda.Answer | None = None, saved: SavedRun | None = None
    ) -> None:
        turn = Turn(self._runtime, self._agent, self._conversation, active)
        stopped = agenda.is_stopped(active.origin, self._mail)
        try:
            await turn.take(answer.messages if answer else (), saved, stopped)
        except (LeaseLost, StoreUnavailable):
            raise
        except Exception as error:
            self._hold.discard()  # or a hook that sends something would commit half a turn
            await notify(self._runtime.hooks.on_error, turn.execution.context, error)
            raise

    async def _resume(self, item: Item, verdict: Verdict) -> None:
        found = self._suspensions.of_approval(verdict.approval)
        saved = await self._suspensions.load(found[0]) if found else None
        if not (found and saved):
            if found:
                self._suspensions.end(found[0].run_id)
            self._runtime.turn_away(self._hold, verdict.caller)
            self._hold.consume([item])
            return
        suspended, approval = found
        origin = replace(suspended.origin, receipt=verdict.receipt)
        context = self._runtime.context(self._hold, origin.user, origin.chat)
        execution = Execution(self._runtime, self._hold, context, self._conversation.stage)
        execution.apply(saved.run, approval, verdict)
        suspended.approvals.remove(approval)
        suspended.was_decided |= verdict.ruling != "withdrawn"
        if verdict.ruling != "withdrawn" or (suspended.was_decided and not suspended.approvals):
            await self._take(Active(saved.run, origin, [item.id]), saved=saved)
            return
        self._hold.consume([item])
        self._conversation.state.was_stopped = True
        if suspended.approvals:
            self._suspensions.save(suspended, saved)
        else:
            execution.finish(saved.run, "stopped", "[The request was withdrawn]")
            self._conversation.append(saved.run.messages)
            self._suspensions.end(saved.run.id)

    async def _handle(self, item: Item, entry: object) -> None:
        match entry:
            case Invocation():
                await invoke(self._runtime, self._conversation, item, entry)
            case Control():
                await upkeep.control(self._runtime, self._conversation, entry)
            case Moved():
                await upkeep.move(self._runtime, self._conversation, entry)
            case Recollection():
                upkeep.recollect(self._conversation, entry)
