"""What can come between the bot and a good answer: planned faults and flood limits."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from proteus_bot.testing.telegram.records import Call, Refusal, too_many_requests
from proteus_bot.testing.telegram.waiting import Signal

_Limit = tuple[int, int]  # so many calls in so many seconds

_WHOLE_BOT: _Limit = (30, 1)
_ANY_CHAT: _Limit = (3, 3)  # one a second, with room for a short burst
_GROUP: _Limit = (20, 60)
_DRAFTS_AND_ACTIONS: list[_Limit] = [(20, 5), (40, 30)]
_CLOCK_SLACK = 0.01  # a bot's timer may fire a little early by the simulator's clock


@dataclass(kw_only=True)
class _Plan:
    method: str
    chat_id: int | None
    times: float

    def cancel(self) -> None:
        """Let later calls through."""
        self.times = 0


@dataclass(kw_only=True)
class Fault(_Plan):
    """A refusal planned for the next calls of a method."""

    refusal: Refusal


@dataclass(kw_only=True)
class Stall(_Plan):
    """Calls held with no answer. `reached` counts them."""

    applied: bool
    reached: int = 0
    _released: bool = False
    _changed: Signal = field(default_factory=Signal, repr=False)

    def release(self) -> None:
        """Let the held calls, and later ones, go on."""
        self.cancel()
        self._released = True
        self._changed.notify()

    async def wait(self) -> None:
        await self._changed.until(lambda: self._released)


_P = TypeVar("_P", bound=_Plan)


def take_plan(plans: list[_P], call: Call) -> _P | None:
    """Use up one turn of the first plan that applies to `call`."""
    plans[:] = (plan for plan in plans if plan.times > 0)
    for plan in plans:
        is_for_chat = plan.chat_id in (None, call.params.get("chat_id"))
        if is_for_chat and plan.method.lower() in ("*", call.method.lower()):
            plan.times -= 1
            return plan
    return None


class FloodControl:
    """A 429 bars all sending to its chat until the wait is over."""

    def __init__(self, now: Callable[[], float], *, enforce_limits: bool) -> None:
        self._now = now
        self._enforce_limits = enforce_limits
        self._barred_until: dict[int, float] = {}
        self._recent: defaultdict[tuple[int | None, _Limit], deque[float]] = defaultdict(deque)

    def bar(self, chat_id: int, seconds: int) -> None:
        self._barred_until[chat_id] = self._now() + seconds

    def admit(self, chat_id: int, *, is_message: bool) -> None:
        """Count a message or an edit, or else a draft or an action, or refuse it."""
        now = self._now()
        wait = self._barred_until.get(chat_id, now) - now
        if wait > _CLOCK_SLACK:
            raise too_many_requests(math.ceil(wait))
        if not self._enforce_limits:
            return
        windows = [(self._recent[key], *key[1]) for key in _limits(chat_id, is_message)]
        for times, calls, seconds in windows:
            while times and times[0] + seconds - now <= _CLOCK_SLACK:
                times.popleft()
            if len(times) >= calls:
                wait = math.ceil(times[0] + seconds - now)
                self.bar(chat_id, wait)
                raise too_many_requests(wait)
        for times, _, _ in windows:
            times.append(now)


def _limits(chat_id: int, is_message: bool) -> list[tuple[int | None, _Limit]]:
    if not is_message:
        return [(chat_id, limit) for limit in _DRAFTS_AND_ACTIONS]
    own = [_GROUP, _ANY_CHAT] if chat_id < 0 else [_ANY_CHAT]
    return [*((chat_id, limit) for limit in own), (None, _WHOLE_BOT)]
