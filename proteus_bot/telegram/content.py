"""What a Telegram message says, as text for the model and files to fetch."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from proteus_bot.runtime.inbox import Attachment
from proteus_bot.telegram.types import FileInfo, Me, Message, Peer

_QUOTE_CHARS = 1500
_LONGEST_PHOTO_SIDE = 1600  # hosts scale larger ones down anyway
_BLOCK_LISTS = {"blocks", "items", "cells", "rows"}
_RICH_METADATA = {"type", "language", "align", "valign", "file_id", "file_unique_id", "mime_type"}


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _location(place: dict[str, Any]) -> str:
    return f"{place.get('latitude')}, {place.get('longitude')}"


def _fields(*names: str) -> Callable[[dict[str, Any]], str]:
    return lambda thing: _quoted(" ".join(str(thing[name]) for name in names if name in thing))


def _with_list(title: str, items: str) -> Callable[[dict[str, Any]], str]:
    return lambda thing: _quoted([thing.get(title), *(i.get("text") for i in thing.get(items, ()))])


_DESCRIPTIONS: dict[str, tuple[str, Callable[[dict[str, Any]], str]]] = {
    "venue": ("Place", _fields("title", "address")),
    "location": ("Location", _location),
    "contact": ("Contact", _fields("first_name", "last_name", "phone_number")),
    "sticker": ("Sticker", _fields("emoji")),
    "dice": ("Dice", _fields("emoji", "value")),
    "poll": ("Poll", _with_list("question", "options")),
    "checklist": ("Checklist", _with_list("title", "tasks")),
    "video": ("Video, which you cannot see", _fields("file_name")),
    "animation": ("Animation, which you cannot see", _fields("file_name")),
    "story": ("Story, which you cannot see", _fields()),
    "paid_media": ("Paid media, which you cannot see", _fields()),
    "game": ("Game", _fields("title")),
}


def describe(message: Message, me: Me) -> str:
    """Empty for a service message."""
    body = _body(message)
    if not body and not attachments(message):
        return ""
    return "\n".join(filter(None, [_forwarded(message), _reply(message, me), body]))


def attachments(message: Message) -> list[Attachment]:
    if message.photo:
        return [_photo(message.photo)]
    if sound := message.voice or message.audio or message.video_note:
        name = "voice.ogg" if message.voice else "audio.mp3" if message.audio else "video.mp4"
        return [_attachment(sound, name, is_speech=True)]
    if message.document and "animation" not in message.extra:
        is_speech = (message.document.mime_type or "").startswith("audio/")
        return [_attachment(message.document, "file", is_speech=is_speech)]
    return [_photo(sizes) for sizes in _rich_photos(message.extra.get("rich_message"))]


def _attachment(file: FileInfo, name: str, *, is_speech: bool) -> Attachment:
    return Attachment(
        file.file_id, file.file_name or name, file.mime_type or "", file.file_size, is_speech
    )


def _photo(sizes: tuple[FileInfo, ...]) -> Attachment:
    small_enough = [size for size in sizes if max(size.width, size.height) <= _LONGEST_PHOTO_SIDE]
    best = max(small_enough or sizes, key=lambda size: size.width * size.height)
    return Attachment(best.file_id, "photo.jpg", "image/jpeg", best.file_size)


def _body(message: Message) -> str:
    lines = [message.words, _flatten(message.extra.get("rich_message")).strip()]
    lines += [
        f"[The words {_quoted(text)} link to {e.url}]" for e, text in message.spans("text_link")
    ]
    for kind, (label, detail) in _DESCRIPTIONS.items():
        if isinstance(thing := message.extra.get(kind), dict):
            lines.append(f"[{label}: {detail(thing)}]")
    return "\n".join(filter(None, lines))


def _forwarded(message: Message) -> str:
    origin = message.extra.get("forward_origin")
    return f"[Forwarded from {_origin_name(origin)}]" if origin else ""


def _origin_name(origin: dict[str, Any]) -> str:
    peer = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return _quoted(Peer.model_validate(peer).name if peer else origin.get("sender_user_name", ""))


def _reply(message: Message, me: Me) -> str:
    quote = message.extra.get("quote") or {}
    passage = quote.get("text") or _flatten(quote.get("rich_texts"))
    if target := message.replied_to:
        author = target.author
        whom = "you" if author and author.id == me.id else _quoted(author.name if author else "")
        passage = passage or _body(target)[:_QUOTE_CHARS]
    elif external := message.extra.get("external_reply"):
        whom = f"{_origin_name(external.get('origin', {}))}, in another chat"
    else:
        return ""
    return f"[In reply to {whom}: {_quoted(passage)}]"


def _flatten(node: Any, separator: str = "") -> str:
    """Every word of a rich message, whatever its blocks and inline types are called."""
    if isinstance(node, list):
        return separator.join(_flatten(item, " | " if separator == "\n" else "") for item in node)
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    parts = [
        f"({value})" if name == "url" else _flatten(value, "\n" if name in _BLOCK_LISTS else "")
        for name, value in node.items()
        if name not in _RICH_METADATA
    ]
    return " ".join(filter(None, parts))


def _rich_photos(node: Any) -> Iterator[tuple[FileInfo, ...]]:
    if (
        isinstance(node, dict)
        and node.get("type") == "photo"
        and isinstance(node.get("photo"), list)
    ):
        yield tuple(map(FileInfo.model_validate, node["photo"]))
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _rich_photos(child)
