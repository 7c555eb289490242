"""Daily caps on tokens and money, shared by replicas through the store's counters.

Each model call reserves its estimated cost first, and settles the difference after. A crash in
between leaves the reservation spent, which errs on the safe side.
"""

import math
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TypeVar

from proteus_bot.agent.history import HistoryBudget, message_tokens, request_tokens
from proteus_bot.chat import User
from proteus_bot.llm import (
    Completed,
    LLMError,
    Provider,
    Request,
    Response,
    StreamEvent,
    TextDelta,
    Usage,
)
from proteus_bot.llm.messages import CHARS_A_TOKEN, text_tokens
from proteus_bot.runs.prices import Prices
from proteus_bot.runs.profiles import USUAL, Profile
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Charge, OverCap, SessionStore
from proteus_bot.texts import Texts

N = TypeVar("N", int, float)

_EVERYONE = "*"
KEPT_DAYS = 90
"""For the whole bot's counters. A user's are needed only for their day."""
MICRO = 1_000_000  # money is counted in millionths
_ANSWER_ALLOWANCE = 1000
_AUDIO_TOKENS_A_SECOND = 32
_SPOKEN_TOKENS_A_SECOND = 4
_LEAST_COMMANDS = 20
_CAPPED = ("tokens", "cost")
_NEAR = 0.8
_LOOK_AFTER = 0.01


class BudgetSpent(Exception):
    def __init__(self, is_overall: bool) -> None:
        super().__init__(
            "The bot's budget is spent." if is_overall else "The user's budget is spent."
        )
        self.is_overall = is_overall

    def notice(self, texts: Texts) -> str:
        return texts.bot_budget_spent if self.is_overall else texts.user_budget_spent


@dataclass(frozen=True, slots=True)
class Caps:
    """For one day, from 00:00 UTC. None is no cap, and zero is zero."""

    tokens: int | None = None
    cost: float | None = None

    def of(self, measure: str) -> int | None:
        if measure == "cost":
            return None if self.cost is None else round(self.cost * MICRO)
        return self.tokens if measure == "tokens" else None


@dataclass(frozen=True, slots=True)
class Spending:
    usage: Usage
    cost: float | None
    caps: Caps


@dataclass(frozen=True, slots=True)
class Account:
    """The terms of one user: those of their profile, over the settings."""

    user: User
    caps: Caps
    turns_per_minute: int | None
    prices: Prices | None

    def measure(self, usage: Usage) -> dict[str, int]:
        return {
            "tokens": usage.total_tokens,
            "output": usage.output_tokens,
            "cached": usage.cache_read_tokens,
            "cost": self.prices.millionths(usage) if self.prices else 0,
        }


@dataclass
class Budgets:
    """The caps on spending and on the rate of turns, for each user and for the whole bot."""

    store: SessionStore
    user: Caps
    overall: Caps
    turns_per_minute: int | None
    prices: Prices | None
    _unchecked: float = field(default=0.0, init=False)
    """The share of the whole bot's cap that this process has spent since it last looked."""

    def account(self, user: User, profile: Profile = USUAL) -> Account:
        prices = profile.prices or self.prices
        if user.is_owner:
            return Account(user, Caps(), None, prices)
        caps = Caps(
            _cap(int, profile.daily_tokens, self.user.tokens),
            _cap(float, profile.daily_cost, self.user.cost),
        )
        return Account(
            user, caps, _cap(int, profile.turns_per_minute, self.turns_per_minute), prices
        )

    async def allows_turn(self, session: HeldSession, account: Account) -> bool:
        return await _is_under(session, account, "turns", 0)

    async def allows_command(self, session: HeldSession, user: User) -> bool:
        """Counted apart from turns, so that `/forget` works however few of those are allowed."""
        return await _is_under(session, self.account(user), "commands", _LEAST_COMMANDS)

    async def today(self, user: User | None, profile: Profile = USUAL) -> Spending:
        """One user's, or the whole bot's."""
        account = self.account(user, profile) if user else None
        who, caps = self.payers(account)[0]
        usage, cost = await spent_on(self.store, int(self.store.clock.now() // DAY), who)
        return Spending(usage, cost if (account or self).prices or cost else None, caps)

    def note_spent(self, amounts: dict[str, int]) -> None:
        self._unchecked += self._share(amounts)

    async def percent_if_near(self) -> int | None:
        """Of the whole bot's cap. It asks the store only when enough has been spent to matter."""
        if self._unchecked < _LOOK_AFTER:
            return None
        self._unchecked, day = 0.0, int(self.store.clock.now() // DAY)
        tokens, cost = await self.store.counters(*(_key(day, _EVERYONE, m) for m in _CAPPED))
        share = self._share({"tokens": tokens, "cost": cost})
        return min(int(100 * share), 100) if share >= _NEAR else None

    def _share(self, amounts: dict[str, int]) -> float:
        caps = ((amounts[measure], self.overall.of(measure)) for measure in _CAPPED)
        return max((amount / cap for amount, cap in caps if cap), default=0.0)

    def payers(self, account: Account | None) -> list[tuple[str, Caps]]:
        own = [(str(account.user.id), account.caps)] if account else []
        return [*own, (_EVERYONE, self.overall)]


async def spent_on(store: SessionStore, day: int, who: str = _EVERYONE) -> tuple[Usage, float]:
    keys = (_key(day, who, measure) for measure in ("tokens", "output", "cached", "cost"))
    tokens, output, cached, cost = await store.counters(*keys)
    return Usage(tokens - output, output, cached), cost / MICRO


def _cap(kind: Callable[[float], N], own: float | None, usual: N | None) -> N | None:
    return usual if own is None else None if own == math.inf else kind(own)


async def _is_under(session: HeldSession, account: Account, counter: str, least: int) -> bool:
    if account.turns_per_minute is None:
        return True
    cap = max(account.turns_per_minute, least)
    try:
        await session.charge([Charge(f"{counter}:{account.user.id}", 1, 60, cap)])
    except OverCap:
        return False
    return True


@dataclass(frozen=True, slots=True)
class _Reservation:
    day: int
    estimate: int
    """Of the input, before the host's scale. For audio it is 0, since that tells nothing of it."""
    input: int
    amounts: dict[str, int]


@dataclass(frozen=True, slots=True)
class Metered:
    """A provider whose every call is held to the prompt's budget, and charged to one user."""

    provider: Provider
    budgets: Budgets
    session: HeldSession
    account: Account
    prompts: HistoryBudget
    prepare: Callable[[Request], Awaitable[Request]]
    """Gives the request as it is sent, within the prompt's budget."""
    on_usage: Callable[[int, Usage], None]
    """Gets the estimate of the input, and what the call really used."""
    on_response: Callable[[Response], None]

    async def complete(self, request: Request) -> Response:
        reservation = await self._reserve_for(request := await self.prepare(request))
        used = Usage(reservation.input)  # what a cancelled call is taken to have cost
        try:
            response = await self.provider.complete(request)
            used = _usage_of(response, reservation)
            self.on_response(response)
        except LLMError:
            used = Usage()
            raise
        finally:
            self._settle(reservation, used)
        return response

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        attempt: _Reservation | None
        attempt = await self._reserve_for(request := await self.prepare(request))
        used: Usage | None = None
        characters = 0
        try:
            async with aclosing(self.provider.stream(request)) as events:
                async for event in events:
                    if isinstance(event, Completed):
                        used = _usage_of(event.response, attempt)
                        self.on_response(event.response)
                    elif isinstance(event, TextDelta):
                        characters += len(event.text)
                    elif event.is_new_call:  # the attempt that broke off is billed too
                        self._settle(attempt, Usage(attempt.input, characters // CHARS_A_TOKEN))
                        attempt, characters = None, 0  # in case there is no room for another
                        attempt = await self._reserve_for(request)
                    yield event
        except LLMError:
            used = None if characters else Usage()
            raise
        finally:
            if attempt:
                self._settle(attempt, used or Usage(attempt.input, characters // CHARS_A_TOKEN))

    async def listen(self, seconds: int, transcribe: Callable[[], Awaitable[str]]) -> str:
        """Charges audio as input. The sender states its length, so the words count too."""
        reservation = await self._reserve(0, seconds * _AUDIO_TOKENS_A_SECOND, 0)
        try:
            transcript = await transcribe()
            seconds = max(seconds, text_tokens(transcript) // _SPOKEN_TOKENS_A_SECOND)
        except LLMError:
            seconds = 0
            raise
        finally:
            self._settle(reservation, Usage(seconds * _AUDIO_TOKENS_A_SECOND))
        return transcript

    async def _reserve_for(self, request: Request) -> _Reservation:
        estimate = request_tokens(request)
        scaled = round(estimate * self.prompts.scale)
        return await self._reserve(estimate, scaled, request.max_tokens or None)

    async def _reserve(self, estimate: int, tokens: int, answer: int | None) -> _Reservation:
        day, charges = int(self.session.now() // DAY), []
        for who, caps in self.budgets.payers(self.account):
            # A small cap must not be used up by the allowance alone.
            allowance = min(_ANSWER_ALLOWANCE, (caps.tokens or 10 * _ANSWER_ALLOWANCE) // 10)
            expected = Usage(tokens, allowance if answer is None else answer)
            for measure, amount in self.account.measure(expected).items():
                if (cap := caps.of(measure)) is not None:
                    key = _key(day, who, measure)
                    charges.append(Charge(key, max(amount, 1), _lifetime(who), cap))
        try:
            if charges:
                await self.session.charge(charges)
        except OverCap as error:
            if is_overall := _payer_of(error.key) == _EVERYONE:
                self.budgets.note_spent({m: self.budgets.overall.of(m) or 0 for m in _CAPPED})
            raise BudgetSpent(is_overall) from None
        return _Reservation(
            day, estimate, tokens, {charge.key: charge.amount for charge in charges}
        )

    def _settle(self, reservation: _Reservation, used: Usage) -> None:
        self.on_usage(reservation.estimate, used)
        amounts = self.account.measure(used)
        self.budgets.note_spent(amounts)
        for who, _ in self.budgets.payers(self.account):
            for measure, amount in amounts.items():
                key = _key(reservation.day, who, measure)
                if owed := amount - reservation.amounts.get(key, 0):
                    self.session.stage(Charge(key, owed, _lifetime(who)))


def _key(day: int, who: str, measure: str) -> str:
    return f"{measure}:{day}:{who}"


def _lifetime(who: str) -> float:
    return (KEPT_DAYS if who == _EVERYONE else 2) * DAY


def _payer_of(key: str) -> str:
    return key.split(":", 2)[2]


def _usage_of(response: Response, reservation: _Reservation) -> Usage:
    """A host that reports no usage is not free."""
    if response.usage.total_tokens:
        return response.usage
    return Usage(reservation.input, message_tokens([response.message]))
