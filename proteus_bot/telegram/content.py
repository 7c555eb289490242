"""What a Telegram message says, as text for the model and files to fetch."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from proteus_bot.messaging.entries import Incoming, SentFile
from proteus_bot.messaging.headers import escape_headers, when
from proteus_bot.telegram import rich
from proteus_bot.telegram.formatting import MARKS, as_markdown
from proteus_bot.telegram.types import FileInfo, Me, Message, Peer

EDITED = "[Edited an earlier message to read:]\n"
_UNQUOTED = "[In reply to a message that you are not shown]"
_QUOTING = ("reply_to_message", "external_reply", "quote")
_QUOTE_CHARS, _OWN_QUOTE_CHARS = 5000, 1500  # the model has its own words in the history
_LONGEST_PHOTO_SIDE = 1600  # hosts scale larger ones down anyway
_VIDEOS = ("video", "animation")
_SOUND_NAMES = {"voice_note": "voice.ogg", "audio": "audio.mp3", "video_note": "video.mp4"}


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
    "invoice": ("Invoice", _fields("title", "description")),
    "giveaway": ("Giveaway", _fields("prize_description")),
}


def words(message: Message) -> str:
    """What its sender wrote."""
    return message.words or rich.flatten(message.extra.get("rich_message"))


def describe(message: Message, me: Me, *, is_formatted: bool = False) -> str:
    """Empty for a service message."""
    body = _body(message, is_formatted=is_formatted)
    if not body and not _attachments(message):
        return ""
    return "\n".join(filter(None, [_forwarded(message), _reply(message, me, is_formatted), body]))


def without_quote(entry: Incoming) -> Incoming:
    raw = {name: part for name, part in json.loads(entry.raw).items() if name not in _QUOTING}
    message, lead = Message.model_validate(raw), EDITED if entry.edits else ""
    text, formatted = (
        lead + "\n".join(filter(None, [_forwarded(message), _UNQUOTED, body]))
        for body in (_body(message), _body(message, is_formatted=True))
    )
    own = tuple(_attachments(message))
    return replace(entry, text=text, formatted=formatted, attachments=own, raw=json.dumps(raw))


def has_formatting(message: Message) -> bool:
    if message.entities or message.caption_entities or "rich_message" in message.extra:
        return True
    return bool(message.replied_to and has_formatting(message.replied_to))


def files(message: Message, me: Me) -> tuple[SentFile, ...]:
    """Its own, and those of the message that it replies to."""
    own, target = _attachments(message), message.replied_to
    if not (target and target.author and (own or _body(message))):
        return tuple(own)
    is_ours = target.author.id == me.id
    theirs = (file for file in _attachments(target) if not (is_ours and file.is_speech))
    return (*own, *(replace(file, is_optional=is_ours) for file in theirs))


def originals(message: Message) -> list[SentFile]:
    """Its own, for the author's code: a photo at its best, and also what no model is given."""
    if message.photo:
        return [_photo(message.photo, math.inf)]
    videos = (FileInfo.model_validate(message.extra[k]) for k in _VIDEOS if k in message.extra)
    return _attachments(message) + [
        SentFile(v.file_id, v.file_name or "video.mp4", v.mime_type or "video/mp4", v.file_size)
        for v in videos
    ]


def live_location(message: Message) -> str:
    """A note of where it is now, for a location that is live or has been."""
    place = message.extra.get("location")
    if not (isinstance(place, dict) and (message.edit_date or "live_period" in place)):
        return ""
    if message.is_forward or "venue" in message.extra:
        return ""
    return f"[Their live location at {when(message.edit_date or message.date)}: {_location(place)}]"


def _attachments(message: Message) -> list[SentFile]:
    if message.photo:
        return [_photo(message.photo)]
    kinds = {
        "voice_note": message.voice,
        "audio": message.audio,
        "video_note": message.video_note,
        "document": None if "animation" in message.extra else message.document,
    }
    found = [_attachment(kind, file) for kind, file in kinds.items() if file]
    for block in rich.objects(message.extra.get("rich_message")):
        match block:
            case {"type": "photo", "photo": [_, *_] as sizes}:
                found.append(_photo(tuple(map(FileInfo.model_validate, sizes))))
            case {"type": str(kind)} if kind in kinds and kind in block:
                found.append(_attachment(kind, FileInfo.model_validate(block[kind])))
    return found


def _attachment(kind: str, file: FileInfo) -> SentFile:
    name, mime_type = file.file_name or _SOUND_NAMES.get(kind, "file"), file.mime_type or ""
    is_speech = kind in _SOUND_NAMES or mime_type.startswith("audio/")
    return SentFile(file.file_id, name, mime_type, file.file_size, is_speech, file.duration)


def _photo(sizes: tuple[FileInfo, ...], longest: float = _LONGEST_PHOTO_SIDE) -> SentFile:
    small_enough = [size for size in sizes if max(size.width, size.height) <= longest]
    best = max(small_enough or sizes, key=lambda size: size.width * size.height)
    return SentFile(best.file_id, "photo.jpg", "image/jpeg", best.file_size, is_photo=True)


def _body(message: Message, *, is_formatted: bool = False) -> str:
    lines = [escape_headers(_formatted(message) if is_formatted else words(message))]
    for entity, text in message.spans("text_link", "text_mention"):
        target = f"the user with id {entity.user.id}" if entity.user else entity.url
        lines.append(f"[The words {_quoted(text)} link to {target}]")
    if not is_formatted:  # a language can be any words, and a guard must see what the model will
        languages = (entity.language for entity, _ in message.spans("pre") if entity.language)
        lines += (f"[The code is in {_quoted(language)}]" for language in languages)
    for kind, (label, detail) in _DESCRIPTIONS.items() if message.extra else ():
        if isinstance(thing := message.extra.get(kind), dict):
            whose = _whose(thing, message.author) if kind == "contact" else ""
            lines.append(f"[{label}{whose}: {detail(thing)}]")
    return "\n".join(filter(None, lines))


def _formatted(message: Message) -> str:
    blocks = message.extra.get("rich_message")
    return as_markdown(message) or rich.flatten(blocks, {**MARKS, "code": "`"})


def _whose(contact: dict[str, Any], sender: Peer | None) -> str:
    """It stands before the contact's own words, so that no name can claim it."""
    is_own = sender and contact.get("user_id") == sender.id
    return ", the sender's own" if is_own else ", not the sender's"


def _forwarded(message: Message) -> str:
    origin = message.extra.get("forward_origin")
    return f"[Forwarded from {_origin_name(origin)}]" if origin else ""


def _origin_name(origin: dict[str, Any]) -> str:
    peer = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return _quoted(Peer.model_validate(peer).name if peer else origin.get("sender_user_name", ""))


def _reply(message: Message, me: Me, is_formatted: bool) -> str:
    quote, rest = message.extra.get("quote") or {}, ""
    passage = quote.get("text") or rich.lines(quote.get("rich_texts") or [])
    if target := message.replied_to:
        author = target.author
        whom = "you" if author and author.id == me.id else _quoted(author.name if author else "")
        if not passage:
            whole = _body(target, is_formatted=is_formatted)
            passage = whole[: _OWN_QUOTE_CHARS if whom == "you" else _QUOTE_CHARS]
            rest = ", which goes on" if passage != whole else ""
        if whom == "you" and (names := [_quoted(file.name) for file in _attachments(target)]):
            whom += f", on the file {' and '.join(names)}"
    elif external := message.extra.get("external_reply"):
        whom = f"{_origin_name(external.get('origin', {}))}, in another chat"
    else:
        return ""
    return f"[In reply to {whom}: {_quoted(passage)}{rest}]"
