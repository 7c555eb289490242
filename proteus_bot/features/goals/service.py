"""The goals' lane. Every claim starts from the goal's record, so going on after a crash, a verdict
or an outage is one and the same path."""

from collections.abc import Mapping

from proteus_bot.chat import Chat
from proteus_bot.features.builtin import Service
from proteus_bot.features.goals.goal import GOAL, LANE, Goal, find_goal, record_of
from proteus_bot.features.goals.progress import GoalInProgress, GoalParts, mail_of, state_of
from proteus_bot.messaging.attached import AttachedSessions
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.entries import Wake
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.store import Conflict, Release, Writes

_AT_ONCE = 16  # so that a storm of events leaves the model's host to the chats
_LISTED = 50


class Goals(AttachedSessions, Service, Processor):
    """Carries on each goal. One ends when its chat is erased, and follows that to a new id."""

    def __init__(self, parts: GoalParts, channels: Channels) -> None:
        super().__init__(parts.store, LANE)
        self.store, self.channels, self.languages = parts.store, channels, parts.executor.languages
        self._parts = parts

    def lanes(self) -> Mapping[str, Lane]:
        return {LANE: Lane(self, _AT_ONCE)}

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        """Spares a goal that was raised since, unless something said in this chat raised it."""
        writes = await super().erase(chat, asked_at)
        for session_id in await self.sessions_of(chat):
            record = record_of(self.store, session_id.removeprefix(f"{LANE}:"))
            if (value := await record.load()) and (goal := GOAL.decode(value)).path[
                0
            ].at > asked_at:
                is_own = goal.creator and goal.creator.chat.key == chat.key
                writes.add(Writes() if is_own else record.spare(chat))
        return writes

    async def unfinished(self, chat: Chat) -> list[Goal]:
        sessions = (await self.sessions_of(chat))[-_LISTED:]
        found = [await find_goal(self.store, one.removeprefix(f"{LANE}:")) for one in sessions]
        return [goal for goal in found if goal]

    async def process(self, session: HeldSession) -> Release:
        if (progress := await self._open(session)) is None:
            return Release()
        try:
            return await progress.go_on()
        except Conflict:  # cancelled or erased meanwhile, as the next claim will find
            session.discard()
            return Release(session.now())

    async def give_up(self, session: HeldSession, reason: str) -> None:
        if progress := await self._open(session):
            await progress.end("failed", progress.texts.goal_broke)

    async def _open(self, session: HeldSession) -> GoalInProgress | None:
        """None for a goal that has ended or is erased, whose session is then cleared up."""
        record = record_of(self.store, session.id.removeprefix(f"{LANE}:"))
        if (value := await record.load()) and not (goal := GOAL.decode(value)).ending:
            if goal.chat:
                self.channels.require(goal.chat.channel)
            return GoalInProgress(self._parts, session, record, goal)
        state = state_of(session)
        state.waiting.abandon(session)
        late = [entry.caller for _, entry in mail_of(session) if isinstance(entry, Wake)]
        for caller in (state.caller, *late):
            self._parts.executor.turn_away(session, caller)
        session.stage_state(b"")
        session.consume(session.items)
        return None
