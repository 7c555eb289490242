"""Gives a turn the newest position of an asker who shares a live location.

A move starts no turn: the channel only keeps it among the chat's data. The conversation notes who
shares one, so that no other turn pays for looking.
"""

from collections.abc import Sequence

from proteus_bot.conversation.state import Conversation
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import Incoming, location_key
from proteus_bot.store import SessionStore


async def location_notes(
    store: SessionStore, conversation: Conversation, messages: Sequence[Incoming]
) -> list[str]:
    key, shared = location_key(messages[-1].origin.user), conversation.state.live_locations
    if key not in shared and not any(message.is_live for message in messages):
        return []
    note = await ChatData(store, conversation.chat).get(key)
    conversation.state.live_locations = sorted({*shared, key} if note else {*shared} - {key})
    return [note.decode()] if note else []
