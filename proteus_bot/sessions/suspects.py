"""Finds the session that keeps killing the process, among those that merely die with it.

The more deaths a session has been in, the fewer other suspects run beside it. Bystanders then
finish and are cleared, and the culprit is left to die alone.
"""

from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.strikes import Strikes

ALONE = 4
"""The deaths from which a session runs beside no other suspect."""
_WEIGHTS = {0: 0, 1: 0, 2: 1, 3: 4}
_CAPACITY = 16


class Suspects:
    """The suspects that are at work in this process."""

    def __init__(self) -> None:
        self._at_work: set[HeldSession] = set()

    def admit(self, session: HeldSession) -> bool:
        if weight := _weight(session):
            if weight + sum(map(_weight, self._at_work)) > _CAPACITY:
                return False
            self._at_work.add(session)
        return True

    def dismiss(self, session: HeldSession) -> None:
        self._at_work.discard(session)


def _weight(session: HeldSession) -> int:
    return _WEIGHTS.get(Strikes.of(session.lease.strikes).deaths, _CAPACITY)
