"""Where in a chat the bot's message lands: its topic, and the message that it replies to."""

from proteus_bot.testing.telegram.records import ChatMessage, Json, bad_request
from proteus_bot.testing.telegram.world import Room, World


def topic_of(room: Room, params: Json) -> int | None:
    if room.is_direct_messages:
        if not (topic_id := int(params.get("direct_messages_topic_id") or 0)):
            raise bad_request("Channel direct messages topic must be specified")
        if topic_id not in room.topics:
            raise bad_request("Topic not found")
        return topic_id
    thread_id = int(params.get("message_thread_id") or 0)
    if not thread_id or not (room.id > 0 or room.topics or "is_forum" in room.info):
        return None  # in any other group, only a reply puts a message in a thread
    if thread_id not in room.topics or room.topics[thread_id].is_deleted:
        raise bad_request("message thread not found")
    return thread_id


def check_open(world: World, room: Room, message: ChatMessage) -> None:
    """Only an admin may write in a closed topic."""
    is_closed = message.thread_id and room.topics[message.thread_id].is_closed
    if is_closed and world.bot.id not in room.admins:
        raise bad_request("TOPIC_CLOSED")


def reply_target(room: Room, params: Json) -> ChatMessage | None:
    reply = params.get("reply_parameters") or params
    message_id = int(reply.get("reply_to_message_id" if reply is params else "message_id") or 0)
    target = room.find(message_id)
    if message_id and not target and not reply.get("allow_sending_without_reply"):
        raise bad_request("message to be replied not found")
    return target
