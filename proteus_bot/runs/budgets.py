"""Daily caps on tokens and money, shared by replicas through the store's counters.

Each model call reserves its estimated cost first, and settles the difference after. A crash in
between leaves the reservation spent, which errs on the safe side.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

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
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Charge, OverCap, SessionStore
from proteus_bot.texts import Texts

_EVERYONE = "*"
_MICRO = 1_000_000  # money is counted in millionths
_ANSWER_ALLOWANCE = 1000
_LONG_WRITE_SURCHARGE = 0.6  # twice the input's price, where a short one is 1.25 times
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
class Prices:
    """Per million tokens, in any one currency."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def millionths(self, usage: Usage) -> int:
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        return round(
            fresh * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.long_cache_write_tokens * self.cache_write * _LONG_WRITE_SURCHARGE
        )


@dataclass(frozen=True, slots=True)
class Caps:
    """For one day, from 00:00 UTC. None is no cap, and zero is zero."""

    tokens: int | None = None
    cost: float | None = None

    def of(self, measure: str) -> int | None:
        if measure == "cost":
            return None if self.cost is None else round(self.cost * _MICRO)
        return self.tokens if measure == "tokens" else None


@dataclass(frozen=True, slots=True)
class Spending:
    usage: Usage
    cost: float | None
    caps: Caps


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

    async def allows_turn(self, session: HeldSession, user: User) -> bool:
        return await self._is_under(session, user, "turns", 0)

    async def allows_command(self, session: HeldSession, user: User) -> bool:
        """Counted apart from turns, so that `/forget` works however few of those are allowed."""
        return await self._is_under(session, user, "commands", _LEAST_COMMANDS)

    async def _is_under(self, session: HeldSession, user: User, counter: str, least: int) -> bool:
        if self.turns_per_minute is None or user.is_owner:
            return True
        cap = max(self.turns_per_minute, least)
        try:
            await session.charge([Charge(f"{counter}:{user.id}", 1, 60, cap)])
        except OverCap:
            return False
        return True

    async def today(self, user: User | None) -> Spending:
        """One user's, or the whole bot's."""
        who, caps = self.accounts(user)[0]
        day = int(self.store.clock.now() // DAY)
        keys = (_key(day, who, measure) for measure in ("tokens", "output", "cached", "cost"))
        tokens, output, cached, cost = await self.store.counters(*keys)
        usage = Usage(tokens - output, output, cached)
        return Spending(usage, cost / _MICRO if self.prices else None, caps)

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

    def accounts(self, user: User | None) -> list[tuple[str, Caps]]:
        own = [(str(user.id), Caps() if user.is_owner else self.user)] if user else []
        return [*own, (_EVERYONE, self.overall)]

    def measure(self, usage: Usage) -> dict[str, int]:
        return {
            "tokens": usage.total_tokens,
            "output": usage.output_tokens,
            "cached": usage.cache_read_tokens,
            "cost": self.prices.millionths(usage) if self.prices else 0,
        }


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
    user: User
    prompts: HistoryBudget
    prepare: Callable[[Request], Awaitable[Request]]
    """Gives the request as it is sent, within the prompt's budget."""
    on_usage: Callable[[int, Usage], None]
    """Gets the estimate of the input, and what the call really used."""

    async def complete(self, request: Request) -> Response:
        reservation = await self._reserve_for(request := await self.prepare(request))
        used = Usage(reservation.input)  # what a cancelled call is taken to have cost
        try:
            response = await self.provider.complete(request)
            used = _usage_of(response, reservation)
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
        for who, caps in self.budgets.accounts(self.user):
            # A small cap must not be used up by the allowance alone.
            allowance = min(_ANSWER_ALLOWANCE, (caps.tokens or 10 * _ANSWER_ALLOWANCE) // 10)
            expected = Usage(tokens, allowance if answer is None else answer)
            for measure, amount in self.budgets.measure(expected).items():
                if (cap := caps.of(measure)) is not None:
                    charges.append(Charge(_key(day, who, measure), max(amount, 1), 2 * DAY, cap))
        try:
            if charges:
                await self.session.charge(charges)
        except OverCap as error:
            if is_overall := _account_of(error.key) == _EVERYONE:
                self.budgets.note_spent({m: self.budgets.overall.of(m) or 0 for m in _CAPPED})
            raise BudgetSpent(is_overall) from None
        return _Reservation(
            day, estimate, tokens, {charge.key: charge.amount for charge in charges}
        )

    def _settle(self, reservation: _Reservation, used: Usage) -> None:
        self.on_usage(reservation.estimate, used)
        amounts = self.budgets.measure(used)
        self.budgets.note_spent(amounts)
        for who, _ in self.budgets.accounts(self.user):
            for measure, amount in amounts.items():
                key = _key(reservation.day, who, measure)
                if owed := amount - reservation.amounts.get(key, 0):
                    self.session.stage(Charge(key, owed, 2 * DAY))


def _key(day: int, who: str, measure: str) -> str:
    return f"{measure}:{day}:{who}"


def _account_of(key: str) -> str:
    return key.split(":", 2)[2]


def _usage_of(response: Response, reservation: _Reservation) -> Usage:
    """A host that reports no usage is not free."""
    if response.usage.total_tokens:
        return response.usage
    return Usage(reservation.input, message_tokens([response.message]))
