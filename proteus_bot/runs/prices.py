"""What a model's tokens cost."""

import math
from dataclasses import dataclass, fields

from proteus_bot.llm import Usage

_WRITE_SURCHARGE = 1.25
_LONG_WRITE_SURCHARGE = 0.6  # twice the input's price, where a short one is 1.25 times


@dataclass(frozen=True, slots=True)
class Prices:
    """For a million tokens, in the one currency of the bot's caps.

    Unless they are given, a read from the host's cache costs as input does, and a write 1.25 times.
    """

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            if (price := getattr(self, name)) is None and name.startswith("cache"):
                continue
            if not 0 <= float(price) < math.inf:
                raise ValueError(f"Prices.{name} must be a number of 0 or more, not {price!r}.")
            object.__setattr__(self, name, float(price))  # a Decimal does not mix with floats

    def millionths(self, usage: Usage) -> int:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input * _WRITE_SURCHARGE if self.cache_write is None else self.cache_write
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        return round(
            fresh * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * read
            + usage.cache_write_tokens * write
            + usage.long_cache_write_tokens * write * _LONG_WRITE_SURCHARGE
        )
