"""A Telegram in which every chat and person that the bot names turns out to exist."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from proteus_bot.testing.playground.people import ADMIN, BOT_USERNAME, MEMBER, OWNER
from proteus_bot.testing.telegram import Chat, TelegramSimulator, User
from proteus_bot.testing.telegram.records import Json, Method
from proteus_bot.testing.telegram.world import GENERAL_TOPIC, Feed

_MOST_CHATS = 100  # or a broadcast to real customers' ids would swamp the page


class OpenTelegram(TelegramSimulator):
    """Everyone is in every group, and `OWNER`, `ADMIN` and the bot are its admins."""

    def __init__(self, on_change: Callable[[Chat], object]) -> None:
        # Any page in the browser can reach the simulator's port, but it cannot guess this token.
        super().__init__(
            token=f"7000000001:{secrets.token_urlsafe(24)}",
            username=BOT_USERNAME,
            privacy_mode=False,
            on_change=on_change,
        )
        self.people = self._world.users
        self.people.update({person.id: person for person in (OWNER, MEMBER, ADMIN)})
        self.admins = {OWNER.id, ADMIN.id}
        self.private(OWNER.id)
        self.private(MEMBER.id)
        self._public_chats: dict[str, int] = {}
        self.team = self._open_group(None, "Team")
        for name, method in self._methods.items():
            self.define(name, partial(self._serve, name, method))

    def meet(self, user_id: int, name: str | None = None) -> User:
        if user_id not in self.people:
            self.user(user_id, name, language_code="en")
            for room in self._world.rooms.values():
                if room.id < 0:
                    room.statuses[user_id] = "member"
        return self.people[user_id]

    def open(self, chat_id: int, topic: int | None = None) -> None:
        """Makes that chat exist, and with a topic, makes it a forum that has it."""
        if chat_id > 0:
            self.private(self.meet(chat_id))
        elif chat_id not in self._world.rooms:
            has_staff = any(chat.title == "Staff" for chat in self.conversations() if chat.id < 0)
            self._open_group(chat_id, f"Group {chat_id}" if has_staff else "Staff")
        room = self._world.rooms[chat_id]
        is_reply_thread = topic in room.messages and not self.is_forum(chat_id)
        if topic and not is_reply_thread and topic not in room.topics:
            self.turn_on_topics(chat_id)
            self.chat(chat_id).topic(topic)

    def turn_on_topics(self, chat_id: int) -> None:
        if chat_id < 0:
            self._world.rooms[chat_id].info["is_forum"] = True

    def is_forum(self, chat_id: int) -> bool:
        return "is_forum" in self._world.rooms[chat_id].info

    def add_topic(self, chat_id: int) -> None:
        room = self._world.rooms[chat_id]
        room.last_message_id = topic = room.next_topic_id
        room.topics[topic] = Feed(topic)

    def conversations(self) -> Iterator[Chat]:
        """People's chats, then groups. Each is followed by its topics."""
        for room in sorted(self._world.rooms.values(), key=lambda room: room.id < 0):
            chat = self.chat(room.id)
            yield chat.topic(GENERAL_TOPIC) if self.is_forum(room.id) else chat
            yield from chat.topics

    def conversation(self, chat_id: int, topic: int | None = None) -> Chat:
        return {(chat.id, chat.thread_id): chat for chat in self.conversations()}[chat_id, topic]

    def _open_group(self, chat_id: int | None, title: str) -> Chat:
        admins = [*self.admins, self.bot.id]
        return self.group(chat_id, title=title, admins=admins, members=list(self.people))

    def _serve(self, name: str, method: Method, params: Json) -> Any:
        if len(self._world.rooms) < _MOST_CHATS:
            self._open_named(name, params)
        if public := self._public_chats.get(str(params.get("chat_id"))):
            params = params | {"chat_id": public}
        return method(params)

    def _open_named(self, method: str, params: Json) -> None:
        chat_id, user_id = params.get("chat_id"), params.get("user_id")
        if isinstance(user_id, int) and 0 < user_id != self.bot.id:
            self.meet(user_id)
        if isinstance(chat_id, str) and chat_id[:1] == "@" and chat_id not in self._public_chats:
            self._public_chats[chat_id] = self._open_group(None, chat_id).id
        if isinstance(chat_id, int) and chat_id not in (0, self.bot.id):
            self.open(chat_id, int(params.get("message_thread_id") or 0))
            if method == "createforumtopic":
                self.turn_on_topics(chat_id)
