"""A flow during one claim: its state, its journal, and how its operations begin and end."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from proteus_bot.agent.state import RunState
from proteus_bot.chat import NOWHERE, TELEGRAM, User, is_person
from proteus_bot.conversation import taken
from proteus_bot.errors import Interruption
from proteus_bot.features.flows.journal import Ending, Entry, Journal, Unfit, answers_in, entries_in
from proteus_bot.features.flows.parts import FlowParts
from proteus_bot.features.flows.values import Values
from proteus_bot.messaging import flows
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Asking, Incoming, Origin, post_to
from proteus_bot.runs.waiting import Waiting
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Conflict

_HOPS = 32  # of the event loop, through nested tasks from one operation to the next
_LONG_JOURNAL = 50  # entries, from which a replay costs more than a claim
_LONGEST_NAP = 1.0  # seconds
_GLANCE_SECONDS = 0.1  # by which a nap may be late for a cancel, a shutdown or a moved clock

is_in_step: ContextVar[bool] = ContextVar("in a step", default=False)


@dataclass(slots=True)
class Asked:
    """What has become of the open question since it was first asked."""

    until: float = 0.0
    """In place of the journal's, once a hand-off has paused it."""
    is_paused: bool = False
    lacks_zone: bool = False
    files: list[Incoming] = field(default_factory=list)
    """The messages so far, if it takes a list of files."""


@dataclass(slots=True)
class FlowState:
    """What its session keeps beside the journal."""

    start: flows.Start
    deadline: float
    caller: Origin | None = None
    """One who waits for the next question or the end."""
    showing: int = 0
    """How often the open question has been asked again."""
    asked: Asked = field(default_factory=Asked)
    with_buttons: list[tuple[int, int]] = field(default_factory=list)
    """The question and the showing of each message that still has some."""
    run: RunState | None = None
    """The call of the open step, if that is a tool."""
    waiting: Waiting = field(default_factory=Waiting)
    is_away: bool = False
    """Its conversation does not count it as at work."""
    progress: str = ""
    """The newest that is not shown yet."""
    progress_at: float = 0.0
    failing: tuple[int, float] | None = None
    """The entry of a step that is being tried again, and since when."""
    reported: int | None = None
    """How many of the journal's entries the model has been told of, if it knows of the flow."""
    has_keyboard: bool = False
    overdue_since: float | None = None
    unfit_since: float | None = None
    spared_until: float | None = None
    """For a rollback, as it waits for a card and has not fitted the code."""


STATE: Codec[FlowState] = Codec(FlowState)


def outline_of(stored: bytes, history: Sequence[bytes]) -> flows.Outline:
    state = STATE.decode(stored)
    told = None if state.start.parent else state.reported  # a tool's answers are in no history
    gated = [approval.call.tool for approval in state.waiting.approvals]
    return flows.Outline(state.start.title, answers_in(entries_in(history)[told:]), gated)


class Waits(Exception):
    """The flow can go no further for now."""


class LostAccess(Exception):
    pass


class HeldFlow:
    """Whatever stops the function from outside sets `halted`. The function is then cancelled, so
    that no `except` of the author's takes a wait or a lost lease for a failure."""

    def __init__(
        self,
        parts: FlowParts,
        session: HeldSession,
        state: FlowState,
        record: bytes | None,
        admitted: User | None,
    ) -> None:
        """`admitted` is its starter with their rights as of now, or None if they have none."""
        self.parts, self.session, self.state = parts, session, state
        self.id, self.journal = session.id.partition(":")[2], Journal(session)
        self.user, self.chat = admitted or state.start.origin.user, state.start.origin.chat
        self.has_access = admitted is not None
        self.texts = parts.languages.of(self.user)
        self.values = Values(partial(parts.contexts.originals.attachment, self.chat))
        self.halted: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self.busy_at = time.monotonic()
        self.naps_until = 0.0
        """Up to this time, it may keep its claim through short sleeps."""
        self.turn = asyncio.Lock()
        self.task: object = None
        """The one that runs its function."""
        self._at_work: object = None
        self._has_many_tasks = False
        self.afterwards: list[Reply] = []
        """Edits that only tidy up, and so go behind whatever this claim has to say."""
        self._guard = flows.unless_over(self.id, record)

    @asynccontextmanager
    async def operation(self) -> AsyncIterator[None]:
        """One at a time, and in the same order in a replay, where nothing else would wait."""
        if is_in_step.get():
            raise RuntimeError(
                "A step cannot ask, sleep or make steps. Do that in the flow itself."
            )
        task = asyncio.current_task()
        self._has_many_tasks |= task is not self.task
        is_within_form = self._at_work is task
        async with nullcontext() if is_within_form else self.turn:
            # Whatever the last one has set off must be in line before this one ends.
            for _ in range(_HOPS if self._has_many_tasks else 1):
                await asyncio.sleep(0)
            if self.halted.done():
                raise asyncio.CancelledError
            self._at_work = task
            try:
                yield
            except (Waits, Unfit, LostAccess, Interruption, Conflict) as cause:
                self.halt(cause)
                raise asyncio.CancelledError from None
            finally:
                self.busy_at, self._at_work = time.monotonic(), task if is_within_form else None

    def until(self, entry: Entry) -> float:
        """When the wait for the open entry is over."""
        return (entry.kind == "ask" and self.state.asked.until) or entry.until

    def halt(self, cause: BaseException) -> None:
        if not self.halted.done():
            self.halted.set_result(cause)

    async def nap(self, until: float) -> None:
        """Sleeps without letting go, to save a long replay. Raises `Waits` if it must let go."""
        session = self.session
        if len(self.journal.entries) < _LONG_JOURNAL or until - session.now() > _LONGEST_NAP:
            raise Waits
        while max(now := session.now(), until) <= self.naps_until and not session.is_wanted_back:
            if now >= until:
                await self.check_rights()
                return await self.commit(is_guarded=True)
            # The loop's timers can be a millisecond early.
            await asyncio.sleep(min(until - now + 0.001, _GLANCE_SECONDS))
        raise Waits

    async def check_rights(self) -> None:
        """Before anything new is begun."""
        if self.session.is_wanted_back:
            raise Waits
        if is_person(self.user) and not await self.parts.access.admit(self.user, self.chat):
            raise LostAccess

    def stage_state(self) -> None:
        self.session.stage_state(STATE.encode(self.state))

    def stage_guard(self) -> None:
        self.session.stage(self._guard)

    async def commit(self, *, is_guarded: bool) -> None:
        """A result is kept even if the flow is over, so that its end can say what was done."""
        if is_guarded:
            self.stage_guard()
        await self.session.commit()

    def result_of(self, ending: Ending, cause: BaseException | None = None) -> Any:
        if ending.outcome in ("error", "unknown"):
            raise self.values.read_error(ending.value) from cause
        try:
            return self.values.read(ending.value)
        except Exception as error:
            raise Unfit(
                f"The result of its entry {ending.number} has a type that has changed."
            ) from error

    def announce(self, state: Literal["working", "away"]) -> None:
        self.state.is_away = state == "away"
        if is_person(self.user) and self.chat != NOWHERE:
            self.session.stage(post_to(self.chat, Asking(self.id, str(self.user.id), state)))

    def take(self, answer: list[Incoming]) -> None:
        """Its sender is owed an outcome, if they are a caller."""
        origin = answer[-1].origin
        self.state.caller = origin if origin.receipt else self.state.caller
        if self.state.start.parent and self.chat.channel == TELEGRAM:  # not for the model
            self.session.stage(*(taken.mark(one.origin, is_taken=True) for one in answer))

    def say(self, reply: Reply, *, to_caller: bool = True) -> None:
        """As the outcome for its caller, if one waits."""
        origin = replace(self.state.start.origin, receipt=None)
        if to_caller and self.state.caller:
            origin, self.state.caller = self.state.caller, None
        self.parts.outbox.say(self.session, self.chat, replace(self.tidied(reply), to=origin))

    def tidied(self, reply: Reply) -> Reply:
        """A question's keys are taken away by the next message that can carry the order."""
        if reply.keyboard is not None:
            self.state.has_keyboard = bool(reply.asks)
        elif self.state.has_keyboard and reply.text and not (reply.buttons or reply.edits):
            self.state.has_keyboard = False
            return replace(reply, keyboard=[])
        return reply
