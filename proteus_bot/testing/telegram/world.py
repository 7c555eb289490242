"""The state that the people's side and the bot's side of the simulator share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from proteus_bot.testing.telegram.files import Files
from proteus_bot.testing.telegram.records import Call, ChatMessage, Draft, Json, Refusal, User
from proteus_bot.testing.telegram.updates import UpdateQueue
from proteus_bot.testing.telegram.waiting import Signal

T = TypeVar("T")

DEFAULT_USER_ID = 1001
_SHOWN_ON_TIMEOUT = 20


@dataclass(slots=True, eq=False)
class Feed:
    """What happened in a chat, or in one of its topics."""

    thread_id: int | None = None
    transcript: list[ChatMessage] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    draft: Draft | None = None
    is_deleted: bool = False
    changed: Signal = field(default_factory=Signal)


@dataclass(slots=True, eq=False)
class Room:
    """A chat as the server knows it. `feed` takes in what happens in its topics too."""

    id: int
    info: Json
    admins: set[int] = field(default_factory=set)
    feed: Feed = field(default_factory=Feed)
    topics: dict[int, Feed] = field(default_factory=dict)
    messages: dict[int, ChatMessage] = field(default_factory=dict)
    returned: set[int] = field(default_factory=set)  # the messages that a test has been handed
    last_message_id: int = 0
    refusal: Refusal | None = None  # why the bot can no longer write here

    def feeds(self, thread_id: int | None) -> list[Feed]:
        return [self.feed] if thread_id is None else [self.feed, self.topics[thread_id]]

    def find(self, message_id: int) -> ChatMessage | None:
        message = self.messages.get(message_id)
        return message if message and not message.deleted else None


@dataclass(slots=True, eq=False)
class Press:
    """A press of a button. `text` and `is_alert` come with the bot's answer."""

    id: str
    at: float
    _world: "World" = field(repr=False)
    room: Room = field(repr=False)
    is_answered: bool = False
    text: str = ""
    is_alert: bool = False

    async def answer(self, timeout: float | None = None) -> str:
        """Wait for the bot to answer, and return what the presser alone is told, if anything."""
        await self._world.expect(
            lambda: self.is_answered, self.room.feed, "an answer to the press", timeout
        )
        return self.text


@dataclass(kw_only=True)
class World:
    bot: User
    now: Callable[[], float]
    files: Files
    updates: UpdateQueue
    timeout: float
    privacy_mode: bool
    on_change: Callable[[int], object]
    users: dict[int, User] = field(default_factory=dict)
    rooms: dict[int, Room] = field(default_factory=dict)
    presses: dict[str, Press] = field(default_factory=dict)
    refusals: list[Call] = field(default_factory=list)
    changed: Signal = field(default_factory=Signal)
    ids: "count[int]" = field(default_factory=lambda: count(1))

    def user(self, who: User | int) -> User:
        if isinstance(who, User):
            self.users[who.id] = who
            return who
        return self.users.get(who) or self.user(User(who, f"User {who}"))

    def open_room(self, info: Json) -> Room:
        if info["id"] not in self.rooms:
            self.rooms[info["id"]] = Room(info["id"], info)
        return self.rooms[info["id"]]

    def post(self, room: Room, message: ChatMessage) -> ChatMessage:
        """Give a message its id and what Telegram adds, and put it in the chat."""
        message.id = message.id or room.last_message_id + 1
        room.last_message_id = max(room.last_message_id, message.id)
        message.fields = {
            "chat": room.info,
            "date": int(self.now()),
            **(self.files.describe(message.file) if message.file else {}),
            **self._thread_fields(room, message),
            **message.fields,
        }
        room.messages[message.id] = message
        for feed in room.feeds(message.thread_id):
            feed.transcript.append(message)
            if message.sender is self.bot:
                feed.draft = None
        self.touch(room, message.thread_id)
        return message

    def mark_edited(self, room: Room, message: ChatMessage) -> None:
        message.edits += 1
        message.fields["edit_date"] = int(self.now())
        self.touch(room, message.thread_id)

    def delete(self, room: Room, message: ChatMessage) -> None:
        message.deleted = True
        self.touch(room, message.thread_id)

    def touch(self, room: Room, thread_id: int | None = None) -> None:
        for feed in room.feeds(thread_id):
            feed.changed.notify()
        self.changed.notify()
        self.on_change(room.id)

    def remove_bot(self, room: Room, status: str, reason: str) -> None:
        room.refusal = Refusal(403, f"Forbidden: {reason}")
        self.announce_status(room, "member", status)

    def announce_status(self, room: Room, old: str, new: str) -> None:
        by = self.user(room.id if room.id > 0 else min(room.admins, default=DEFAULT_USER_ID))
        change = {
            "chat": room.info,
            "from": by.to_json(),
            "date": int(self.now()),
            "old_chat_member": {"user": self.bot.to_json(), "status": old},
            "new_chat_member": {"user": self.bot.to_json(), "status": new},
        }
        self.updates.push({"my_chat_member": change})
        self.touch(room)

    async def expect(
        self, condition: Callable[[], T | None], feed: Feed | None, what: str, timeout: float | None
    ) -> T:
        """Wait on one feed, or on everything. A timeout tells what happened instead."""
        seconds = self.timeout if timeout is None else timeout
        try:
            async with asyncio.timeout(seconds):
                return await (feed or self).changed.until(condition)
        except TimeoutError:
            raise TimeoutError(f"Waited {seconds:g} s for {what}.\n{self._story(feed)}") from None

    def _story(self, feed: Feed | None) -> str:
        feeds = [feed] if feed else [room.feed for room in self.rooms.values()]
        said = [message for each in feeds[-_SHOWN_ON_TIMEOUT:] for message in each.transcript]
        lines = [f"  {message}" for message in said[-_SHOWN_ON_TIMEOUT:]] or ["  (no messages)"]
        lines += (f"Refused {c.method}: {c.description}" for c in self.refusals[-5:])
        if self.updates.pending:
            lines.append(f"Updates that the bot has not taken: {len(self.updates.pending)}")
        return "\n".join(lines)

    def _thread_fields(self, room: Room, message: ChatMessage) -> Json:
        if message.thread_id is not None:
            thread = {"message_thread_id": message.thread_id, "is_topic_message": True}
            # What replies to nothing "replies" to the topic's creation, here the bot's doing.
            creation = {
                "message_id": message.thread_id,
                "from": self.bot.to_json(),
                "chat": room.info,
                "date": int(self.now()),
                "forum_topic_created": {
                    "name": f"Topic {message.thread_id}",
                    "icon_color": 7322096,
                },
            }
            return {**thread, "reply_to_message": creation | thread}
        if message.reply_to and room.info["type"] == "supergroup" and "is_forum" not in room.info:
            root = message.reply_to.fields.get("message_thread_id", message.reply_to.id)
            return {"message_thread_id": root}
        return {}
