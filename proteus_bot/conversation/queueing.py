"""A turn's wait for a slot. Its chat shows typing meanwhile, and its commands go ahead."""

from proteus_bot.conversation import agenda
from proteus_bot.conversation.state import Conversation
from proteus_bot.conversation.work import Mail, Queue, Work
from proteus_bot.messaging.channel import Channels
from proteus_bot.store import Release

_REVISIT_SECONDS = 4.5  # a sign of life lasts about that long
_LATEST_REVISIT = 30.0  # and so the longest delay, if a restart loses the queue
_REVISITS_A_SECOND = 50  # for the process, so that a long queue costs no more than a short one


class TurnQueue:
    """Gives a conversation a turn slot, or a place in the queue that all replicas share."""

    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self._last_revisit = 0.0

    def admit(self, conversation: Conversation, mail: Mail) -> Work:
        """The conversation's next work, of what it may do now."""
        state, session = conversation.state, conversation.session
        work = agenda.next_work(state, mail, conversation.chat, now := session.now())
        if not agenda.needs_slot(work, mail) or session.take_slot():
            if state.queued_at:  # its revisit is not needed, so the next may come sooner
                self._last_revisit -= 1 / _REVISITS_A_SECOND
            state.queued_at = None
            return work
        state.queued_at = state.queued_at or now
        return agenda.without_slot(state, mail, conversation.chat, now)

    def peek(self, conversation: Conversation, mail: Mail) -> Work:
        """What `admit` would give, with no change to its place in the queue."""
        situation = conversation.state, mail, conversation.chat, conversation.session.now()
        work = agenda.next_work(*situation)
        if not agenda.needs_slot(work, mail) or conversation.session.has_slot_at_hand():
            return work
        return agenda.without_slot(*situation)

    def at_fault(self, conversation: Conversation, mail: Mail) -> Work:
        """The work that the last claim failed at."""
        situation = conversation.state, mail, conversation.chat, conversation.session.now()
        work = agenda.next_work(*situation)
        if conversation.state.queued_at and agenda.needs_slot(work, mail):
            ahead = agenda.without_slot(*situation)
            return work if isinstance(ahead, Queue) else ahead
        return work

    def wait(self, conversation: Conversation, until: float | None) -> Release:
        chat, now = conversation.chat, conversation.session.now()
        self._channels[chat.channel].show_waiting(chat)
        revisit = max(now + _REVISIT_SECONDS, self._last_revisit + 1 / _REVISITS_A_SECOND)
        self._last_revisit = revisit = min(revisit, now + _LATEST_REVISIT)
        conversation.session.is_postponed = True
        place = conversation.state.queued_at
        return Release(min(revisit, until or revisit), waiting=True, queued_at=place)
