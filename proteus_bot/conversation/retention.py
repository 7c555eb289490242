"""Finds the conversations that were idle already when the retention was set."""

from dataclasses import dataclass

from proteus_bot.messaging import entries
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.sessions.records import DAY, nudge
from proteus_bot.store import Release, SessionStore
from proteus_bot.store.base import SavedSession, lane_of

LANE = "retention"
_AGAIN_SECONDS = 7 * DAY  # the setting may have been off for a while


@dataclass(frozen=True)
class RetentionSweep(Processor):
    """Nudges each conversation that has a history and no timer, so that it sets one."""

    store: SessionStore

    def lane(self) -> Lane:
        return Lane(self, 1, standing=[f"{LANE}:all"])

    async def process(self, session: HeldSession) -> Release:
        if (due := float(session.state or 0)) <= session.now():
            async for saved in self.store.export_all():
                if not (isinstance(saved, SavedSession) and lane_of(saved.id) == entries.LANE):
                    continue
                if saved.history and saved.due is None:
                    await session.write(nudge(saved.id))
            due = session.now() + _AGAIN_SECONDS
            session.stage_state(repr(due).encode())
        return Release(due, waiting=True)

    async def give_up(self, session: HeldSession, reason: str) -> None:
        session.stage_state(repr(session.now() + DAY).encode())
