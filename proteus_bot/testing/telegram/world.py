"""The state that the people's side and the bot's side of the simulator share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from proteus_bot.testing.telegram.files import Files
from proteus_bot.testing.telegram.menus import Menus
from proteus_bot.testing.telegram.records import (
    Call,
    ChatMessage,
    Draft,
    Json,
    Refusal,
    User,
    bad_request,
    present,
)
from proteus_bot.testing.telegram.updates import UpdateQueue
from proteus_bot.testing.telegram.waiting import Signal

T = TypeVar("T")

DEFAULT_USER_ID = 1001
GENERAL_TOPIC = 1
TOPIC_COLOR = 7322096
_SHOWN_ON_TIMEOUT = 20
_RECHECK_SECONDS = 0.02


@dataclass(slots=True, eq=False)
class Feed:
    """What happened in a chat, or in one of its topics. A subscriber's messages are a topic too."""

    thread_id: int | None = None
    transcript: list[ChatMessage] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    draft: Draft | None = None
    is_deleted: bool = False
    is_closed: bool = False
    name: str = ""
    changed: Signal = field(default_factory=Signal)


@dataclass(slots=True, eq=False)
class Room:
    """A chat as the server knows it. `feed` takes in what happens in its topics too."""

    id: int
    info: Json
    admins: set[int] = field(default_factory=set)
    creator: int | None = None
    statuses: dict[int, str] = field(default_factory=dict)  # of people, but for their being admins
    hides_members: bool = False
    last_bot: User | None = None  # of all bots, the last to write here
    feed: Feed = field(default_factory=Feed)
    topics: dict[int, Feed] = field(default_factory=dict)
    messages: dict[int, ChatMessage] = field(default_factory=dict)
    returned: set[int] = field(default_factory=set)  # the messages that a test has been handed
    last_message_id: int = 0
    refusal: Refusal | None = None  # why the bot can no longer write here

    @property
    def is_direct_messages(self) -> bool:
        return "is_direct_messages" in self.info

    @property
    def next_topic_id(self) -> int:
        """A topic has the id of its first message."""
        return max(self.last_message_id, GENERAL_TOPIC) + 1

    def feeds(self, thread_id: int | None) -> list[Feed]:
        return [self.feed] if thread_id is None else [self.feed, self.topics[thread_id]]

    def find(self, message_id: int) -> ChatMessage | None:
        message = self.messages.get(message_id)
        return message if message and not message.deleted else None


@dataclass(slots=True, eq=False)
class Press:
    """A press of a button or a key of `message`. `text` and `is_alert` come with the bot's answer.

    A key sends an ordinary message, so its press counts as answered.
    """

    id: str
    at: float
    _world: "World" = field(repr=False)
    room: Room = field(repr=False)
    message: ChatMessage = field(repr=False)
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
    privacy_mode: bool | None
    on_change: Callable[[int], object]
    users: dict[int, User] = field(default_factory=dict)
    rooms: dict[int, Room] = field(default_factory=dict)
    presses: dict[str, Press] = field(default_factory=dict)
    menus: Menus = field(default_factory=Menus)
    has_warned: bool = False
    refusals: list[Call] = field(default_factory=list)
    changed: Signal = field(default_factory=Signal)
    ids: "count[int]" = field(default_factory=lambda: count(1))

    def user(self, who: User | int) -> User:
        if who in (self.bot, self.bot.id):
            return self.bot
        if isinstance(who, User):
            self.users[who.id] = who
            return who
        return self.users.get(who) or self.user(User(who, f"User {who}"))

    def open_room(self, info: Json) -> Room:
        if info["id"] not in self.rooms:
            self.rooms[info["id"]] = Room(info["id"], info)
        return self.rooms[info["id"]]

    def private_room(self, person: User) -> Room:
        info = present(id=person.id, first_name=person.name, username=person.username)
        return self.open_room(info | {"type": "private"})

    def room_of(self, params: Json) -> Room:
        """The chat that a call names, if the bot may act there."""
        chat_id = params.get("chat_id")
        if not chat_id:
            raise bad_request("chat_id is empty")
        room = self.rooms.get(chat_id)
        if room is None and chat_id in self.users:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        if room is None:
            raise bad_request("chat not found")
        if room.refusal:
            raise room.refusal.with_traceback(None)
        return room

    def post(self, room: Room, message: ChatMessage) -> ChatMessage:
        """Give a message its id and what Telegram adds, and put it in the chat."""
        message.id = message.id or room.last_message_id + 1
        room.last_message_id = max(room.last_message_id, message.id)
        if topic := message.fields.get("direct_messages_topic"):  # as a test wrote it out
            room.info["is_direct_messages"] = True
            message.thread_id = topic["topic_id"]
            room.topics.setdefault(topic["topic_id"], Feed(message.thread_id))
        if message.sender.is_bot:
            room.last_bot = message.sender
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
        self.announce_member("my_chat_member", room, self.bot, (old, new), by)

    def announce_member(
        self, kind: str, room: Room, user: User, statuses: tuple[str, str], by: User
    ) -> None:
        old, new = ({"user": user.to_json(), "status": status} for status in statuses)
        change = {"chat": room.info, "from": by.to_json(), "date": int(self.now())}
        self.updates.push({kind: change | {"old_chat_member": old, "new_chat_member": new}})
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

    async def until(self, condition: Callable[[], T | None], what: str, timeout: float | None) -> T:
        """As `expect`, and now and then too, for a condition on a clock or on something else."""
        ticker = asyncio.create_task(self._tick())
        try:
            return await self.expect(condition, None, what, timeout)
        finally:
            ticker.cancel()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            self.changed.notify()

    def _story(self, feed: Feed | None) -> str:
        feeds = [feed] if feed else [room.feed for room in self.rooms.values()]
        said = [message for each in feeds[-_SHOWN_ON_TIMEOUT:] for message in each.transcript]
        lines = [f"  {message}" for message in said[-_SHOWN_ON_TIMEOUT:]] or ["  (no messages)"]
        lines += (f"Refused {c.method}: {c.description}" for c in self.refusals[-5:])
        if self.updates.pending:
            lines.append(f"Updates that the bot has not taken: {len(self.updates.pending)}")
        return "\n".join(lines)

    def _thread_fields(self, room: Room, message: ChatMessage) -> Json:
        if message.thread_id is not None and room.is_direct_messages:
            subscriber = self.user(message.thread_id).to_json()
            return {"direct_messages_topic": {"topic_id": message.thread_id, "user": subscriber}}
        if message.thread_id is not None:
            thread = {"message_thread_id": message.thread_id, "is_topic_message": True}
            if room.id > 0 or "forum_topic_created" in message.fields:
                return thread
            # What replies to nothing "replies" to the topic's creation, here the bot's doing.
            creation = {
                "message_id": message.thread_id,
                "from": self.bot.to_json(),
                "chat": room.info,
                "date": int(self.now()),
                "forum_topic_created": {
                    "name": room.topics[message.thread_id].name or f"Topic {message.thread_id}",
                    "icon_color": TOPIC_COLOR,
                },
            }
            return {**thread, "reply_to_message": creation | thread}
        if message.reply_to and room.info["type"] == "supergroup" and "is_forum" not in room.info:
            root = message.reply_to.fields.get("message_thread_id", message.reply_to.id)
            return {"message_thread_id": root}
        return {}
