"""The marks against a session whose work keeps failing. The store keeps them as one number."""

from typing import NamedTuple, Self

_BASE = 10


class Strikes(NamedTuple):
    """How often its processor has raised, and its holder has died, since it last made progress."""

    raises: int = 0
    deaths: int = 0

    @classmethod
    def of(cls, stored: int) -> Self:
        return cls(*divmod(stored, _BASE))

    @property
    def stored(self) -> int:
        return self.raises * _BASE + self.deaths

    def plus(self, *, raises: int = 0, deaths: int = 0) -> "Strikes":
        return Strikes(self.raises + raises, self.deaths + deaths)
