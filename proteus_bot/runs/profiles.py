"""What sets one user apart from the others: their model, prices, caps and language."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from proteus_bot.agent.calling import QUICK_LIMIT, Failed, attempt
from proteus_bot.chat import User, is_person
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Provider
from proteus_bot.runs.prices import Prices


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """What `@bot.profile` returns. What is None comes from the settings. `math.inf` lifts a cap."""

    provider: Provider | None = None
    prices: Prices | None = None
    daily_tokens: float | None = None
    daily_cost: float | None = None
    turns_per_minute: float | None = None
    language: str | None = None

    def __post_init__(self) -> None:
        if self.provider is not None and not hasattr(self.provider, "stream"):
            raise TypeError("Profile.provider takes an object from proteus_bot.providers.")
        if not isinstance(self.prices, Prices | None):
            raise TypeError("Profile.prices takes Prices(input, output).")
        if not isinstance(self.language, str | None):
            raise TypeError("Profile.language takes a language's code, such as 'de'.")
        if self.turns_per_minute not in (None, math.inf) and (self.turns_per_minute or 0) % 1:
            raise ValueError("Profile.turns_per_minute must be a whole number.")
        for name in ("daily_tokens", "daily_cost", "turns_per_minute"):
            if (cap := getattr(self, name)) is not None and not cap >= 0:
                raise ValueError(f"Profile.{name} must be 0 or more, not {cap!r}.")


USUAL = Profile()


@dataclass(frozen=True)
class Profiles:
    """Asks the author's function. `functions` has it, once one is declared."""

    functions: Sequence[Callable[[User], Any]]
    has_prices: bool
    """In the settings."""

    async def of(self, user: User) -> Profile | Failed:
        if not (self.functions and is_person(user)):
            return USUAL
        match await attempt(self.functions[0], user, timeout=QUICK_LIMIT):
            case Profile(prices=None, daily_cost=cap) if (
                cap not in (None, math.inf) and not self.has_prices
            ):
                remedy = "Give it prices=, or set LLM_PRICE_INPUT and LLM_PRICE_OUTPUT."
                return Failed(ConfigError(f"A Profile has a cap in money, and no prices. {remedy}"))
            case Profile() | Failed() as answer:
                return answer
            case None:
                return USUAL
            case other:
                kind = type(other).__name__
                return Failed(TypeError(f"@bot.profile returns a Profile, not a {kind}."))


def language_of(profile: Profile | Failed | None) -> str | None:
    return profile.language if isinstance(profile, Profile) else None
