"""Bounds the cards that one person has open, over all chats, topics and replicas."""

import contextlib

from proteus_bot.chat import User
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import Records, name_for
from proteus_bot.store import Conflict, Put, SessionStore

MAX_OPEN_CARDS = 20
_UNTIL_OPENED = 300.0  # a slot whose card never opens frees itself


class CardSlots:
    """One person's slots. Each is a record that holds the id of the call which took it."""

    def __init__(self, store: SessionStore, asker: User) -> None:
        self._records = Records(store, f"cards:{name_for(asker.id)}")

    async def take(self, session: HeldSession, call_id: str) -> str | None:
        """None if all are taken. After a crash, the same call finds its slot again."""
        while True:
            taken = {slot: holder.decode() async for slot, holder in self._records.scan("")}
            own = [slot for slot, holder in taken.items() if holder == call_id]
            free = [slot for slot in map(str, range(MAX_OPEN_CARDS)) if slot not in taken]
            if own or not free:
                return next(iter(own), None)
            with contextlib.suppress(Conflict):
                await session.write(
                    self._records.put(free[0], call_id.encode(), _UNTIL_OPENED, None)
                )
                return free[0]

    def hold(self, slot: str, call_id: str, seconds: float) -> Put:
        return self._records.put(slot, call_id.encode(), seconds)

    def free(self, slot: str) -> Put:
        return self._records.put(slot, None)
