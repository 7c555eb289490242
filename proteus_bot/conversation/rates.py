"""Keeps each user within their rate of turns and of commands."""

import sys
from dataclasses import dataclass, replace

from proteus_bot.agent.calling import Failed
from proteus_bot.chat import has_group_limits
from proteus_bot.conversation.state import Conversation, turns_of
from proteus_bot.conversation.work import (
    Answer,
    Work,
    asker_of,
)
from proteus_bot.languages import Languages
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.outbox import Outbox, room_for
from proteus_bot.runs.budgets import Budgets
from proteus_bot.runs.profiles import Profile
from proteus_bot.store import OverCap

_RETRY_SECONDS = 5.0
_UNSENT_ANSWERS = 50


@dataclass(frozen=True)
class Rates:
    """Counts work against its sender's rate. One who is over it is told once, and put off."""

    budgets: Budgets
    outbox: Outbox
    languages: Languages

    async def allow(
        self, conversation: Conversation, work: Work, profile: Profile | Failed | None
    ) -> bool:
        session, state = conversation.session, conversation.state
        origin = asker_of(work, state)
        if origin is None:
            return True
        if not await _has_room_for_answer(conversation, origin):
            state.deferred[str(origin.user.id)] = session.now() + _RETRY_SECONDS
            return False
        if isinstance(work, Answer):
            if not isinstance(profile, Profile):  # the turn waits for it, and theirs wait behind
                return True
            account = self.budgets.account(origin.user, profile)
            is_allowed = await self.budgets.allows_turn(session, account)
            # A caller is told and may try again, and a rate of zero never passes.
            if not is_allowed and (origin.receipt or not account.turns_per_minute):
                self._tell(conversation, origin)
                session.consume(work.items)
                return False
        else:
            is_allowed = await self.budgets.allows_command(session, origin.user)
        own, turns = str(origin.user.id), turns_of(origin.user)
        if is_allowed:
            state.deferred.pop(own, None)
            if isinstance(work, Answer):
                state.deferred.pop(turns, None)
        else:
            self._tell(conversation, origin)
            what = turns if isinstance(work, Answer) else own
            state.deferred[what] = session.now() + _RETRY_SECONDS
        return is_allowed

    def _tell(self, conversation: Conversation, origin: Origin) -> None:
        if not {str(origin.user.id), turns_of(origin.user)} & conversation.state.deferred.keys():
            notice = Reply(self.languages.of(origin.user).too_fast, to=origin, failure="limit")
            self.outbox.say(conversation.session, origin.chat, notice)


async def _has_room_for_answer(conversation: Conversation, origin: Origin) -> bool:
    """A group takes so few messages that its members can ask faster than it can be answered."""
    try:
        if has_group_limits(origin.chat):
            room = room_for(origin.chat, origin.user)
            await conversation.session.write(replace(room, cap=_UNSENT_ANSWERS, size=sys.maxsize))
    except OverCap:
        return False
    return True
