"""What the page shows: the people, their chats on the simulator, and what the bot has done."""

import time
from collections.abc import Callable
from functools import partial

from proteus_bot.testing.playground.activity import Activity
from proteus_bot.testing.playground.chat_views import chat_view
from proteus_bot.testing.playground.open_telegram import OpenTelegram
from proteus_bot.testing.playground.people import ADMIN, BOT_USERNAME, MEMBER, OWNER
from proteus_bot.testing.telegram import Chat, User
from proteus_bot.testing.telegram.records import Json
from proteus_bot.testing.telegram.waiting import Signal

_TYPING_SECONDS = 5


class Scene:
    def __init__(self, app: str) -> None:
        self.changed = Signal()
        self.telegram = OpenTelegram(self._on_change)
        self.activity = Activity()
        for method, listen in (self.activity.listeners | {"reportRoles": self._add_roles}).items():
            self.telegram.define(method, partial(self._hear, listen))
        self._status: Json = {"app": app, "phase": "loading", "error": None, "about": None}
        self._owners: set[int] = {OWNER.id}
        self._approvers: set[int] = set()
        self._typing: dict[tuple[int, int | None], tuple[float, int]] = {}

    def set_status(self, **status: object) -> None:
        self._status |= status
        self.changed.notify()

    def view(self) -> Json:
        return {
            **self._status,
            "bot": BOT_USERNAME,
            "people": [self._person_view(person) for person in self.telegram.people.values()],
            "chats": [self._chat_view(chat) for chat in self.telegram.conversations()],
            **self.activity.view(),
        }

    def _person_view(self, person: User) -> Json:
        holders = {
            "owner": self._owners,
            "group admin": self.telegram.admins,
            "member": {MEMBER.id, ADMIN.id},
            "approver": self._approvers,
        }
        return {
            "id": person.id,
            "name": person.name,
            "language": person.language_code,
            "roles": [role for role, ids in holders.items() if person.id in ids] or ["guest"],
        }

    def _chat_view(self, chat: Chat) -> Json:
        until, messages_then = self._typing.get((chat.id, chat.thread_id), (0, 0))
        is_staff = chat.id < 0 and chat.id != self.telegram.team.id
        return chat_view(chat, self.telegram.people.values()) | {
            "speaker": chat.id if chat.id > 0 else ADMIN.id if is_staff else OWNER.id,
            "is_staff": is_staff,
            "is_forum": self.telegram.is_forum(chat.id),
            "is_typing": time.monotonic() < until and len(chat.messages) == messages_then,
        }

    def _on_change(self, chat: Chat) -> None:
        if chat.actions:
            topic = next((topic.thread_id for topic in chat.topics if topic.actions), None)
            messages = self.telegram.conversation(chat.id, topic).messages
            self._typing[chat.id, topic] = time.monotonic() + _TYPING_SECONDS, len(messages)
        # The simulator keeps these for tests to read. Here they would only pile up.
        for place in (chat, *chat.topics):
            place.actions.clear()
            place.drafts.clear()
        self.telegram.calls.clear()
        self.changed.notify()

    def _hear(self, listen: Callable[[Json], None], params: Json) -> bool:
        listen(report := params["report"])
        if card := report.get("card"):  # a rule names its approvers only when it asks them
            self._bring_in(card["approvers"])
        self.changed.notify()
        return True

    def _add_roles(self, report: Json) -> None:
        self._owners = {*report["owners"]}
        for user_id in sorted(self._owners):
            self.telegram.meet(user_id)
        for approvers in report["approvers"]:
            self._bring_in(approvers)

    def _bring_in(self, approvers: Json) -> None:
        self._approvers.update(self.telegram.meet(user_id).id for user_id in approvers["users"])
        if approvers["chat"]:
            self.telegram.open(approvers["chat"], approvers["topic"])
