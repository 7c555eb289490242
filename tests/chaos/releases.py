"""The bot's releases, which deploys take in turn. They differ in one gated tool, `credit`."""

from dataclasses import dataclass

MANAGER = 90_000
CLERKS = (91_001, 91_002)


@dataclass(frozen=True)
class Release:
    has_credit: bool = True
    amount: int = 10
    """The default of an argument."""
    has_currency: bool = False
    """Whether there is a further argument, with a default."""
    approver: int | None = None
    """None is the asker."""


RELEASES = (
    Release(),
    Release(has_currency=True),
    Release(has_currency=True, approver=MANAGER),
    Release(has_currency=True, approver=MANAGER, amount=20),
    Release(has_credit=False),
)


def release_after(deploys):
    return RELEASES[deploys % len(RELEASES)]
