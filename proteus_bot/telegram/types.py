"""The parts of the Bot API's objects that the bot reads. Unknown fields are ignored."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from proteus_bot.chat import Chat, User

UPDATE_TYPES = (
    "business_connection",
    "business_message",
    "callback_query",
    "channel_post",
    "chat_boost",
    "chat_join_request",
    "chat_member",
    "chosen_inline_result",
    "deleted_business_messages",
    "edited_business_message",
    "edited_channel_post",
    "edited_message",
    "guest_message",
    "inline_query",
    "message",
    "message_reaction",
    "message_reaction_count",
    "my_chat_member",
    "poll",
    "poll_answer",
    "pre_checkout_query",
    "purchased_paid_media",
    "removed_chat_boost",
    "shipping_query",
)
_PLACEHOLDER_IDS = {1087968824, 136817688, 777000}  # shared by all who write as a chat


class _Object(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Peer(_Object):
    """A user or a chat."""

    id: int
    type: str = "private"
    is_bot: bool = False
    is_forum: bool = False
    is_direct_messages: bool = False
    first_name: str = ""
    last_name: str = ""
    title: str = ""
    username: str | None = None
    language_code: str | None = None

    @property
    def name(self) -> str:
        return self.title or f"{self.first_name} {self.last_name}".strip()

    def as_user(self) -> User:
        if self.id < 0 or self.id in _PLACEHOLDER_IDS:
            return User(f"anonymous:{self.id}", self.name, is_anonymous=True)
        return User(self.id, self.name, self.username, self.language_code)

    def as_chat(self, topic: int | None = None) -> Chat:
        return Chat(self.id, topic, is_group=self.type != "private")


class Entity(_Object):
    type: str
    offset: int
    length: int
    url: str | None = None
    language: str = ""
    user: Peer | None = None


class FileInfo(_Object):
    file_id: str
    file_size: int = 0
    file_name: str | None = None
    mime_type: str | None = None
    width: int = 0
    height: int = 0
    duration: int = 0


class DirectMessagesTopic(_Object):
    topic_id: int
    user: Peer | None = None


class Located(_Object):
    """Anything that happens in a chat."""

    chat: Peer
    message_id: int = 0
    message_thread_id: int | None = None
    is_topic_message: bool = False
    direct_messages_topic: DirectMessagesTopic | None = None

    @property
    def place(self) -> Chat:
        chat, thread = self.chat, self.message_thread_id
        if self.direct_messages_topic:
            return Chat(chat.id, subscriber=self.direct_messages_topic.topic_id)
        if thread and not self.is_topic_message and chat.type != "private":
            return Chat(chat.id, is_group=True, thread=(self.message_id or thread, thread))
        return chat.as_chat(thread if self.is_topic_message else None)


class Message(Located):
    model_config = ConfigDict(extra="allow")  # the rarer kinds of content are read from the extras

    message_id: int
    date: int = 0
    edit_date: int = 0
    sender: Peer | None = Field(None, alias="from")
    sender_chat: Peer | None = None
    is_automatic_forward: bool = False
    media_group_id: str | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[Entity, ...] = ()
    caption_entities: tuple[Entity, ...] = ()
    photo: tuple[FileInfo, ...] = ()
    document: FileInfo | None = None
    voice: FileInfo | None = None
    audio: FileInfo | None = None
    video_note: FileInfo | None = None
    reply_to_message: "Message | None" = None
    migrate_to_chat_id: int | None = None
    migrate_from_chat_id: int | None = None

    @cached_property
    def extra(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def is_forward(self) -> bool:
        return "forward_origin" in self.extra

    @property
    def author(self) -> Peer | None:
        return self.sender_chat or self.sender

    @property
    def replied_to(self) -> "Message | None":
        """In a topic, a message that is no reply still points at the topic's first message."""
        target = self.reply_to_message
        return None if target is None or "forum_topic_created" in target.extra else target

    @property
    def words(self) -> str:
        return self.text or self.caption

    def spans(self, *types: str) -> list[tuple[Entity, str]]:
        """The entities of those types, each with its text. Offsets count UTF-16 units."""
        entities = [e for e in self.entities or self.caption_entities if e.type in types]
        units = self.words.encode("utf-16-le") if entities else b""
        return [
            (e, units[2 * e.offset : 2 * (e.offset + e.length)].decode("utf-16-le", "replace"))
            for e in entities
        ]


class CallbackQuery(_Object):
    id: str
    sender: Peer = Field(alias="from")
    message: Message | None = None
    data: str = ""


class StoppedGeneration(_Object):
    chat: Peer
    message_thread_id: int | None = None
    draft_id: int


class Me(Peer):
    active_usernames: tuple[str, ...] = ()
    can_read_all_group_messages: bool = False

    def is_called(self, username: str) -> bool:
        names = (self.username or "", *self.active_usernames)
        return username.lower() in (name.lower() for name in names)
