"""A chat's move to a new id, as when a group becomes a supergroup."""

from collections.abc import Sequence
from dataclasses import replace

from proteus_bot.conversation.announcements import is_unprompted
from proteus_bot.conversation.state import Conversation
from proteus_bot.messaging.chat_data import ChatKeeper
from proteus_bot.messaging.entries import AddTurns, Incoming, Moved, Origin, post_to


def ask_again(conversation: Conversation, moved: Moved, messages: Sequence[Incoming]) -> None:
    """Hands unanswered messages to the new id, where their old message ids mean nothing."""
    for message in messages:
        there = replace(message, origin=Origin(message.origin.user, moved.new))
        conversation.session.stage(post_to(moved.new, there))


async def move(conversation: Conversation, moved: Moved, keepers: Sequence[ChatKeeper]) -> None:
    """Hands over the history, and has each keeper hand over what is its own."""
    session = conversation.session
    session.stage(*[await keeper.move(moved.old, moved.new) for keeper in keepers])
    # What a job or a goal says to the old id after the upgrade is news, and not the past.
    is_news = all(map(is_unprompted, turns := conversation.turns))
    # Sent even if it is empty, since the new conversation waits for it.
    session.stage(post_to(moved.new, AddTurns([] if is_news else turns, come_first=True)))
    if turns and is_news:
        session.stage(post_to(moved.new, AddTurns(turns)))
    conversation.clear()
