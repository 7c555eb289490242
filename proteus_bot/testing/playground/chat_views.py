"""A chat and its messages, as the page gets them."""

from collections.abc import Iterable
from dataclasses import asdict

from proteus_bot.testing.telegram import Chat, ChatMessage, User
from proteus_bot.testing.telegram.chats import Topic
from proteus_bot.testing.telegram.keyboards import keyboard_message, read_keys
from proteus_bot.testing.telegram.records import Json

_SHOWN = 200
_EXCERPT_CHARS = 120
# What a message may hold besides text and a file. The page has a view of each.
_CONTENTS = (
    *("contact", "location", "dice", "invoice", "successful_payment", "refunded_payment"),
    *("forum_topic_created", "forum_topic_closed", "forum_topic_reopened"),
)


def chat_view(chat: Chat, people: Iterable[User]) -> Json:
    topic = chat if isinstance(chat, Topic) and chat.thread_id else None
    messages = [m for m in chat.transcript if not m.deleted and m.thread_id == chat.thread_id]
    return {
        "id": chat.id,
        "topic": chat.thread_id,
        "title": (topic.name or f"Topic {topic.thread_id}") if topic else chat.title,
        "is_closed": bool(topic and topic.is_closed),
        "messages": [_message_view(message) for message in messages[-_SHOWN:]],
        "draft": (draft := chat.draft) and asdict(draft),
        "seats": {p.id: _seat_view(chat, p) for p in people if chat.id < 0 or chat.id == p.id},
    }


def _seat_view(chat: Chat, person: User) -> Json:
    """What only this person sees: their keyboard, the reply that is open, and their menu."""
    prompt = chat.prompt_for(person)
    return {
        "keyboard": _keyboard_view(chat, person),
        "prompt": prompt and prompt.id,
        "commands": chat.menu(person),
    }


def _keyboard_view(chat: Chat, person: User) -> Json | None:
    message = keyboard_message(chat.transcript, person)
    if not (message and (rows := read_keys(message.params))):
        return None
    has_written = any(m.id > message.id and m.sender.id == person.id for m in chat.transcript)
    is_spent = has_written and bool(message.params["reply_markup"].get("one_time_keyboard"))
    return {"message": message.id, "rows": rows, "is_spent": is_spent}


def _message_view(message: ChatMessage) -> Json:
    file, quoted = message.file, message.reply_to
    return {
        "id": message.id,
        "sender": message.sender.name,
        "sender_id": message.sender.id,
        "is_bot": message.sender.is_bot,
        "date": message.fields["date"],
        "is_edited": message.edits > 0,
        "is_pinned": message.pinned,
        "reaction": message.reaction,
        "text": message.text,
        "entities": message.entities,
        "keyboard": message.keyboard,
        "file": file and {"kind": file.kind, "name": file.name or file.kind, "size": file.size},
        "quote": quoted and {"sender": quoted.sender.name, "text": quoted.text[:_EXCERPT_CHARS]},
        "contents": {kind: message.fields[kind] for kind in _CONTENTS if kind in message.fields},
    }
