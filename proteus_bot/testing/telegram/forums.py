"""The methods that make, close, reopen and delete a forum's topics."""

from functools import partial

from proteus_bot.testing.telegram.faults import FloodControl
from proteus_bot.testing.telegram.records import ChatMessage, Json, Method, bad_request
from proteus_bot.testing.telegram.world import TOPIC_COLOR, Feed, Room, World

_MAX_NAME = 128


class ForumMethods:
    """The bot must be an admin. Each change is a service message, which meets the flood limits."""

    def __init__(self, world: World, flood: FloodControl) -> None:
        self._world, self._flood = world, flood
        self.by_name: dict[str, Method] = {
            "createForumTopic": self.create,
            "closeForumTopic": partial(self.set_closed, is_closed=True),
            "reopenForumTopic": partial(self.set_closed, is_closed=False),
            "deleteForumTopic": self.delete,
        }

    def create(self, params: Json) -> Json:
        room = self._forum(params, "not enough rights to create a topic")
        if not (name := str(params.get("name", "")).strip()[:_MAX_NAME]):
            raise bad_request("topic name must be non-empty")
        self._flood.admit(room.id, is_message=True)
        topic = {"name": name, "icon_color": int(params.get("icon_color") or TOPIC_COLOR)}
        thread_id = room.next_topic_id
        room.last_message_id, room.topics[thread_id] = thread_id - 1, Feed(thread_id, name=name)
        self._announce(room, thread_id, forum_topic_created=topic)
        return {"message_thread_id": thread_id, **topic}

    def set_closed(self, params: Json, *, is_closed: bool) -> bool:
        room, feed = self._topic(params)
        if feed.is_closed == is_closed:
            raise bad_request("TOPIC_NOT_MODIFIED")
        self._flood.admit(room.id, is_message=True)
        feed.is_closed = is_closed
        event = "forum_topic_closed" if is_closed else "forum_topic_reopened"
        self._announce(room, feed.thread_id, **{event: {}})
        return True

    def delete(self, params: Json) -> bool:
        room, feed = self._topic(params)
        feed.is_deleted = True
        for message in feed.transcript:
            self._world.delete(room, message)
        return True

    def _announce(self, room: Room, thread_id: int | None, **fields: Json) -> None:
        self._world.post(
            room, ChatMessage(0, self._world.bot, "", thread_id=thread_id, fields=fields)
        )

    def _topic(self, params: Json) -> tuple[Room, Feed]:
        room = self._forum(params, "CHAT_ADMIN_REQUIRED")
        feed = room.topics.get(int(params.get("message_thread_id") or 0))
        if feed is None or feed.is_deleted:
            raise bad_request("TOPIC_ID_INVALID")
        return room, feed

    def _forum(self, params: Json, without_rights: str) -> Room:
        room = self._world.room_of(params)
        if room.id < 0 and "is_forum" not in room.info:
            raise bad_request("the chat is not a forum")
        if room.id < 0 and self._world.bot.id not in room.admins:
            raise bad_request(without_rights)
        return room
