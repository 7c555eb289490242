"""The people's side: what they do in a chat, and what they see there."""

import mimetypes
import re
from collections.abc import Callable, Iterable
from typing import Any

from proteus_bot.testing.telegram.content import detect_entities
from proteus_bot.testing.telegram.keyboards import forced_reply, keyboard_message, read_keys
from proteus_bot.testing.telegram.payments.checkout import Ledger, Payment
from proteus_bot.testing.telegram.privacy import reaches_bot
from proteus_bot.testing.telegram.records import ChatMessage, Draft, File, Json, User, present
from proteus_bot.testing.telegram.world import (
    DEFAULT_USER_ID,
    GENERAL_TOPIC,
    Feed,
    Press,
    Room,
    World,
)

_DRAFT_LIFETIME = 30
# What Telegram itself posts in the bot's name.
_IN_ITS_NAME = {
    *("refunded_payment", "forum_topic_created", "forum_topic_closed", "forum_topic_reopened")
}
_SOMEWHERE = (52.52, 13.405)


class Chat:
    """Wherever `user` is taken it is an id or a `User`; left out, it is the chat's own person."""

    def __init__(self, world: World, ledger: Ledger, room: Room, feed: Feed | None = None) -> None:
        self._world = world
        self._ledger = ledger
        self._room = room
        self._feed = feed or room.feed
        self.id = room.id
        self.thread_id = self._feed.thread_id

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id}, {[str(m) for m in self.transcript[-5:]]})"

    @property
    def title(self) -> str:
        return str(self._room.info.get("title") or self._room.info.get("first_name", ""))

    @property
    def user(self) -> User:
        return self._world.user(self.id if self.id > 0 else DEFAULT_USER_ID)

    @property
    def transcript(self) -> list[ChatMessage]:
        """Both sides' messages, with those of the chat's topics and the deleted ones."""
        return self._feed.transcript

    @property
    def messages(self) -> list[ChatMessage]:
        """The bot's messages as they stand now."""
        own = (m for m in self.transcript if m.sender is self._world.bot and not m.deleted)
        return [m for m in own if not _IN_ITS_NAME & m.fields.keys()]

    @property
    def texts(self) -> list[str]:
        return [message.text for message in self.messages]

    @property
    def drafts(self) -> list[Draft]:
        """Every frame that the bot has streamed."""
        return self._feed.drafts

    @property
    def draft(self) -> Draft | None:
        """The frame on the screen now."""
        draft = self._feed.draft
        return draft if draft and self._world.now() < draft.at + _DRAFT_LIFETIME else None

    @property
    def actions(self) -> list[str]:
        """Every chat action, such as "typing", that the bot has sent."""
        return self._feed.actions

    @property
    def keyboard(self) -> list[list[str]]:
        """The rows of labels on the reply keyboard that the chat's own person sees."""
        return self.keyboard_of(self.user)

    def keyboard_of(self, user: User | int | None) -> list[list[str]]:
        message = keyboard_message(self.transcript, self._world.user(user or self.user))
        return (
            [[key["text"] for key in row] for row in read_keys(message.params)] if message else []
        )

    def prompt_for(self, user: User | int | None = None) -> ChatMessage | None:
        """The bot's message to which it has opened a reply for this person, if there is one."""
        return forced_reply(self.transcript, self._world.user(user or self.user))

    def menu(self, user: User | int | None = None) -> dict[str, str]:
        """The commands that this person is offered here, by their language and their rights."""
        person = self._world.user(user or self.user)
        return self._world.menus.seen_by(person, self.id, is_admin=person.id in self._room.admins)

    @property
    def topics(self) -> list["Topic"]:
        """Those that are not deleted, the oldest first."""
        return [self.topic(n) for n, feed in self._room.topics.items() if not feed.is_deleted]

    def topic(self, thread_id: int) -> "Topic":
        """The topic with this id, which is created if it is new."""
        if thread_id == GENERAL_TOPIC and self.id < 0:
            return _General(self._world, self._ledger, self._room)
        self._room.last_message_id = max(self._room.last_message_id, thread_id)
        feed = self._room.topics.setdefault(thread_id, Feed(thread_id))
        return Topic(self._world, self._ledger, self._room, feed)

    def send(
        self,
        text: str = "",
        *,
        user: User | int | None = None,
        reply_to: ChatMessage | None = None,
        file: File | None = None,
        **fields: Any,
    ) -> ChatMessage:
        """Write to the chat. `fields` go into the message as they are, such as `location=`."""
        message = ChatMessage(
            id=0,
            sender=self._actor(user),
            text=text,
            entities=detect_entities(text),
            file=file and self._world.files.add(file),
            thread_id=self.thread_id,
            reply_to=reply_to,
            fields=fields,
        )
        self._tell_bot("message", self._world.post(self._room, message))
        return message

    def send_photo(self, data: bytes, caption: str = "", **options: Any) -> ChatMessage:
        return self.send(caption, file=File("photo", data), **options)

    def send_voice(
        self, data: bytes, caption: str = "", *, duration: int = 1, **options: Any
    ) -> ChatMessage:
        file = File("voice", data, mime_type="audio/ogg", duration=duration)
        return self.send(caption, file=file, **options)

    def send_video(
        self, data: bytes, caption: str = "", *, duration: int = 1, **options: Any
    ) -> ChatMessage:
        file = File("video", data, mime_type="video/mp4", duration=duration)
        return self.send(caption, file=file, **options)

    def send_contact(
        self,
        phone_number: str | None = None,
        *,
        of: User | int | str | None = None,
        user: User | int | None = None,
        **options: Any,
    ) -> ChatMessage:
        """Share the sender's own contact, or that `of` another user, or `of` a mere name.

        Left out, the number is the one set for that user, or else is made from their id.
        """
        if isinstance(of, str):
            contact: Json = {"phone_number": phone_number or "+15550000000", "first_name": of}
        else:
            owner = self._world.user(of or user or self.user)
            number = phone_number or owner.phone_number or f"+1555{owner.id:07}"
            contact = {"phone_number": number, "first_name": owner.name, "user_id": owner.id}
        return self.send(contact=contact, user=user, **options)

    def send_location(self, latitude: float, longitude: float, **options: Any) -> ChatMessage:
        return self.send(location={"latitude": latitude, "longitude": longitude}, **options)

    def send_document(
        self,
        data: bytes,
        name: str,
        caption: str = "",
        *,
        mime_type: str | None = None,
        size: int = 0,
        **options: Any,
    ) -> ChatMessage:
        """Send a file. With `size` it passes for one of that many bytes."""
        file = File("document", data, name, mime_type or mimetypes.guess_type(name)[0], size)
        return self.send(caption, file=file, **options)

    def send_album(
        self, photos: Iterable[bytes], caption: str = "", **options: Any
    ) -> list[ChatMessage]:
        options.setdefault("media_group_id", str(next(self._world.ids)))
        return [
            self.send_photo(photo, "" if index else caption, **options)
            for index, photo in enumerate(photos)
        ]

    def edit(self, message: ChatMessage, text: str) -> None:
        message.text, message.entities = text, detect_entities(text)
        self._world.mark_edited(self._room, message)
        self._tell_bot("edited_message", message)

    def delete(self, message: ChatMessage) -> None:
        """Delete anyone's message. Telegram does not tell the bot."""
        self._world.delete(self._room, message)

    def press(
        self, label: str, *, user: User | int | None = None, message: ChatMessage | None = None
    ) -> Press:
        """Press the button or key whose label holds `label`, on `message` or the newest with one.

        Between a button and a key, one with just that label comes first, and then the newer.
        """
        messages = [message] if message else self.messages[::-1]
        matches: list[tuple[ChatMessage, Json]] = []
        for one in messages:
            buttons = [b for row in one.keyboard for b in row if label in b["text"]]
            if matches := [(one, button) for button in buttons if "callback_data" in button]:
                break
        shown = keyboard_message(self.transcript, self._world.user(user or self.user))
        if shown and shown in messages:
            matches += (
                (shown, k) for r in read_keys(shown.params) for k in r if label in k["text"]
            )
        if not matches:
            raise LookupError(self._why_not_pressed(label, messages))
        one, button = min(matches, key=lambda m: (*_distance(label, m[1]["text"]), -m[0].id))
        if one is shown:
            return self._press_key(button, one, user)
        return self.press_data(button["callback_data"], message=one, user=user)

    def _why_not_pressed(self, label: str, messages: list[ChatMessage]) -> str:
        for message in messages:
            for button in (button for button in message.buttons if label in button.label):
                if button.url:
                    return f"{button.label!r} opens {button.url}, and the bot is not told."
                if message.invoice:
                    return f"{button.label!r} is an invoice's button. Use pay()."
        return f"No button says {label!r}. Wait for its message first: {self!r}"

    def _press_key(self, key: Json, message: ChatMessage, user: User | int | None) -> Press:
        if key.get("request_contact"):
            self.send_contact(user=user)
        elif key.get("request_location"):
            self.send_location(*_SOMEWHERE, user=user)
        elif asked := [
            name for name in key if name.startswith(("request_", "web_app")) and key[name]
        ]:
            raise LookupError(f"A {asked[0]} key is not simulated. Give its result to send().")
        else:  # in a group it is a reply, and so it reaches a bot in privacy mode
            self.send(key["text"], user=user, reply_to=message if self.id < 0 else None)
        return Press("", self._world.now(), self._world, self._room, message, is_answered=True)

    def press_data(
        self, data: str, *, message: ChatMessage, user: User | int | None = None
    ) -> Press:
        """Send any callback data, as a stale or a modified client can."""
        world = self._world
        press = Press(str(next(world.ids)), world.now(), world, self._room, message)
        world.presses[press.id] = press
        inaccessible = {"chat": self._room.info, "message_id": message.id, "date": 0}
        query = {
            "id": press.id,
            "from": self._actor(user).to_json(),
            "message": inaccessible if message.deleted else message.to_json(),
            "chat_instance": str(self.id),
            "data": data,
        }
        world.updates.push({"callback_query": query})
        return press

    def pay(
        self,
        invoice: ChatMessage | str | None = None,
        *,
        user: User | int | None = None,
        tip: int = 0,
        shipping_option: str | None = None,
        **order: Any,
    ) -> Payment:
        """Begin to pay an invoice: a message, a link, or else the newest in this chat.

        `order` has what the invoice asks for, such as `email=` or `shipping_address={...}`. The
        rest is made up, and the shipping option is the first unless one is named by its id.
        """
        wanted = invoice or next((m for m in reversed(self.messages) if m.invoice), "")
        if (found := self._ledger.invoices.get(wanted)) is None:
            raise LookupError(f"The bot has made no such invoice. Wait for it first: {self!r}")
        if not 0 <= tip <= found.max_tip:
            raise ValueError(f"This invoice takes a tip of 0 to {found.max_tip}, not {tip}.")
        if unasked := order.keys() - found.needs:
            raise ValueError(f"This invoice does not ask for {min(unasked)}.")
        payment = Payment(self._ledger, found, self._actor(user), tip, shipping_option, order)
        payment.begin()
        return payment

    def stop_draft(self, draft: Draft | None = None) -> None:
        """Press Stop on the draft that is showing, or late on an earlier one."""
        draft = draft or self.draft
        if draft is None or not draft.can_stop:
            raise LookupError(f"No draft with a Stop button is showing. Wait for one: {self!r}")
        # Telegram sends this id as a string, though it is documented as an integer.
        stop = {"chat": self._room.info, "draft_id": str(draft.id)}
        stop |= present(message_thread_id=self.thread_id)
        self._world.updates.push({"stopped_message_generation": stop})

    async def reply(self, timeout: float | None = None) -> ChatMessage:
        """Wait for the bot's next message that neither this nor `wait_for` has returned."""
        return await self._expect(
            lambda message: message.id not in self._room.returned, "a reply", timeout
        )

    async def wait_for(
        self, wanted: str | Callable[[ChatMessage], object], timeout: float | None = None
    ) -> ChatMessage:
        """Wait until a message of the bot's, old or new, holds this text or passes this test."""
        if isinstance(wanted, str):
            return await self._expect(lambda m: wanted in m.text, repr(wanted), timeout)
        return await self._expect(wanted, "a matching message", timeout)

    async def _expect(
        self, test: Callable[[ChatMessage], object], what: str, timeout: float | None
    ) -> ChatMessage:
        returned = self._room.returned

        def find() -> ChatMessage | None:
            return min(filter(test, self.messages), key=lambda m: m.id in returned, default=None)

        message = await self._world.expect(find, self._feed, what, timeout)
        returned.add(message.id)
        return message

    def _tell_bot(self, kind: str, message: ChatMessage) -> None:
        if self._room.refusal is None and reaches_bot(self._world, self._room, message):
            self._world.updates.push({kind: message.to_json()})

    def _actor(self, user: User | int | None) -> User:
        """Whoever acts in a group is in it from then on, unless they are banned."""
        person = self._world.user(user or self.user)
        if self._room.statuses.get(person.id) == "kicked":
            raise PermissionError(f"{person.name} is banned from {self.title}.")
        self._room.statuses[person.id] = "member"
        return person


def _distance(label: str, text: str) -> tuple[bool, bool]:
    """So "Deny" means "❌ Deny" sooner than "✏️ Change Deny list"."""
    return text != label, re.sub(r"^\W+", "", text) != label


class PrivateChat(Chat):
    def block(self) -> None:
        self._world.remove_bot(self._room, "kicked", "bot was blocked by the user")

    def unblock(self) -> None:
        self._room.refusal = None
        self._world.announce_status(self._room, "kicked", "member")


class DirectMessages(Chat):
    """What one subscriber and a channel write to each other."""

    @property
    def user(self) -> User:
        return self._world.user(self.thread_id or DEFAULT_USER_ID)


class Topic(Chat):
    @property
    def name(self) -> str:
        return self._feed.name

    @property
    def is_closed(self) -> bool:
        return self._feed.is_closed

    def close(self, *, user: User | int | None = None) -> None:
        self._feed.is_closed = True
        self.send(user=user, forum_topic_closed={})

    def delete(self, message: ChatMessage | None = None) -> None:
        """Delete one message, or else the topic and all in it. Telegram does not tell the bot."""
        if message is None and self.thread_id is None:
            raise LookupError("The General topic cannot be deleted.")
        if message is None:
            self._feed.is_deleted = True
        for doomed in [message] if message else self.transcript:
            super().delete(doomed)


class _General(Topic):
    """A forum's topic 1. Its messages have no thread id, and the bot cannot send to that one."""

    @property
    def transcript(self) -> list[ChatMessage]:
        return [message for message in self._feed.transcript if message.thread_id is None]
