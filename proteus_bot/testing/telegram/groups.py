"""A group as its people see it: who is in it, its reply threads, and its upgrade."""

from typing import Any

from proteus_bot.testing.telegram.chats import Chat
from proteus_bot.testing.telegram.members import change_status
from proteus_bot.testing.telegram.payments.checkout import Ledger
from proteus_bot.testing.telegram.records import ChatMessage, User, bad_request
from proteus_bot.testing.telegram.world import DEFAULT_USER_ID, Room, World

SUPERGROUP_IDS = -1_000_000_000_000  # a supergroup's id is below this
_LINKED_CHANNEL = {"id": -1_009_000_000_001, "type": "channel", "title": "News"}
_TELEGRAM = User(777000, "Telegram")


class Group(Chat):
    @property
    def admins(self) -> set[int]:
        """The admins' ids. Change the set to promote or demote someone."""
        return self._room.admins

    def join(self, user: User | int) -> None:
        person = self._world.user(user)
        if self._room.statuses.get(person.id) != "kicked":
            change_status(self._world, self._room, person, "member", person)
        self.send(user=person, new_chat_members=[person.to_json()])

    def leave(self, user: User | int) -> None:
        person = self._world.user(user)
        self.send(user=person, left_chat_member=person.to_json())
        change_status(self._world, self._room, person, "left", person)

    def ban(self, user: User | int) -> None:
        by = self._world.user(min(self.admins, default=DEFAULT_USER_ID))
        change_status(self._world, self._room, self._world.user(user), "kicked", by)

    def kick(self) -> None:
        """Remove the bot."""
        reason = f"bot was kicked from the {self._room.info['type']} chat"
        self._world.remove_bot(self._room, "kicked", reason)

    def thread(self, first: ChatMessage) -> "Thread":
        """The replies to that message, and the replies to those."""
        if self._room.info["type"] != "supergroup" or "is_forum" in self._room.info:
            raise LookupError("Only a supergroup that is no forum has reply threads.")
        return Thread(self._world, self._ledger, self._room, first)

    def post(self, text: str) -> "Thread":
        """Publish in the channel whose discussion group this is, and open the post's comments."""
        copy = self.send(
            text, user=_TELEGRAM, sender_chat=_LINKED_CHANNEL, is_automatic_forward=True
        )
        return self.thread(copy)

    def upgrade(self, *, announce: bool = True) -> "Group":
        """Move to a supergroup with a new id. Unannounced, the bot learns it from a refusal."""
        old, new_id = self._room, SUPERGROUP_IDS - next(self._world.ids)
        room = self._world.open_room({**old.info, "id": new_id, "type": "supergroup"})
        room.admins, room.statuses, room.creator = set(old.admins), dict(old.statuses), old.creator
        successor = Group(self._world, self._ledger, room)
        if announce:
            self.send(migrate_to_chat_id=new_id)
            successor.send(migrate_from_chat_id=self.id)
        reason = "group chat was upgraded to a supergroup chat"
        old.refusal = bad_request(reason, migrate_to_chat_id=new_id)
        return successor


class Thread(Chat):
    """Shows only what is in the thread, as a post's comments do. What is sent here replies."""

    def __init__(self, world: World, ledger: Ledger, room: Room, first: ChatMessage) -> None:
        super().__init__(world, ledger, room)
        self.first = first

    @property
    def transcript(self) -> list[ChatMessage]:
        root = self.first.fields.get("message_thread_id", self.first.id)
        everything = self._feed.transcript
        return [m for m in everything if root in (m.id, m.fields.get("message_thread_id"))]

    def send(self, text: str = "", **options: Any) -> ChatMessage:
        options["reply_to"] = options.get("reply_to") or self.first
        return super().send(text, **options)
