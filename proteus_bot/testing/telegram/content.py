"""Telegram's rules for text, entities and keyboards."""

import re

from proteus_bot.telegram.rendering import utf16_length
from proteus_bot.testing.telegram import markup
from proteus_bot.testing.telegram.records import Json, bad_request
from proteus_bot.testing.telegram.urls import is_link

MAX_TEXT = 4096
MAX_CAPTION = 1024
_MAX_RAW_BYTES = 32768
_MAX_ENTITIES = 100
_MAX_ENTITY_SIZE = 9500
_MAX_CALLBACK_BYTES = 64

_ENTITY_TYPES = {
    *("mention", "hashtag", "cashtag", "bot_command", "url", "email", "phone_number", "bold"),
    *("italic", "underline", "strikethrough", "spoiler", "blockquote", "expandable_blockquote"),
    *("code", "pre", "text_link", "text_mention", "custom_emoji", "date_time"),
}
_BECOMES_SPACE = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f]")
_DETECTED = re.compile(
    r"(?<![\w/])(?:(?P<bot_command>/(?a:\w{1,64}(?:@\w{3,32})?))|(?P<mention>@(?a:\w{3,32})))"
    r"(?![\w/])"
)


def detect_entities(text: str) -> list[Json]:
    """The commands and mentions that Telegram finds in what a person writes."""
    return [
        {
            "type": found.lastgroup,
            "offset": utf16_length(text[: found.start()]),
            "length": len(found[0]),
        }
        for found in _DETECTED.finditer(text)
    ]


def read_text(params: Json, *, may_be_empty: bool = False) -> tuple[str, list[Json]]:
    raw = str(params.get("text") or "")
    text, entities = _read(raw, params, "entities")
    if not text and not may_be_empty:
        raise bad_request("text must be non-empty" if raw else "message text is empty")
    if len(text) > MAX_TEXT:
        raise bad_request("message is too long")
    return text, entities


def read_caption(params: Json) -> tuple[str, list[Json]]:
    raw = str(params.get("caption") or "")
    text, entities = _read(raw, params, "caption_entities")
    if len(text) > MAX_CAPTION:
        raise bad_request("message caption is too long")
    return text, entities


def read_keyboard(params: Json) -> list[list[Json]]:
    rows = (params.get("reply_markup") or {}).get("inline_keyboard", [])
    for button in (button for row in rows for button in row):
        if "text" not in button:
            raise bad_request("can't parse inline keyboard button: Can't find field \"text\"")
        if button.keys() <= {"text", "style"}:
            raise bad_request("text buttons are unallowed in the inline keyboard")
        if not 0 < len(button.get("callback_data", "-").encode()) <= _MAX_CALLBACK_BYTES:
            raise bad_request("BUTTON_DATA_INVALID")
        if "url" in button:
            _check_url(button["url"], "inline keyboard button")
    return [row for row in rows if row]


def _read(raw: str, params: Json, entities_field: str) -> tuple[str, list[Json]]:
    if len(raw.encode()) > _MAX_RAW_BYTES:
        raise bad_request("text is too long")
    mode, entities = params.get("parse_mode") or "", params.get(entities_field) or []
    return _normalise(*markup.parse(raw, mode, entities))


def _normalise(raw: str, entities: list[Json]) -> tuple[str, list[Json]]:
    """Text as people will see it, with its entities moved to match."""
    untrimmed = _BECOMES_SPACE.sub(" ", raw).replace("\r", "")
    text = untrimmed.strip(" \n")
    units = raw.encode("utf-16-le")
    for entity in entities:
        _check_entity(entity, units)
    entities = entities[:_MAX_ENTITIES]
    if len(text) + sum(len(entity.get("url", "")) for entity in entities) > _MAX_ENTITY_SIZE:
        raise bad_request("ENTITIES_TOO_LONG" if len(text) <= MAX_TEXT else "message is too long")
    if text == raw:
        return text, [entity for entity in entities if entity["length"]]
    lead = len(untrimmed) - len(untrimmed.lstrip(" \n"))

    def move(offset: int) -> int:
        removed = lead + units[: offset * 2].decode("utf-16-le").count("\r")
        return min(max(offset - removed, 0), utf16_length(text))

    moved = ((e, move(e["offset"]), move(e["offset"] + e["length"])) for e in entities)
    return text, [
        {**entity, "offset": start, "length": end - start}
        for entity, start, end in moved
        if end > start
    ]


def _check_entity(entity: Json, units: bytes) -> None:
    start, length = entity.get("offset"), entity.get("length")
    if entity.get("type") not in _ENTITY_TYPES:
        raise bad_request("can't parse MessageEntity: Unsupported type specified")
    if not (isinstance(start, int) and isinstance(length, int)) or start < 0 or length < 0:
        raise bad_request("can't parse MessageEntity: Invalid offset or length")
    if (start + length) * 2 > len(units):
        raise bad_request(
            f"entity beginning at UTF-16 offset {start} ends after the end of the text"
            f" at UTF-16 offset {start + length}"
        )
    for verb, offset in (("begins", start), ("ends", start + length)):
        if offset * 2 < len(units) and 0xDC <= units[offset * 2 + 1] <= 0xDF:
            before = units[: offset * 2 + 2].decode("utf-16-le").encode()
            raise bad_request(
                f"entity {verb} in a middle of a UTF-16 symbol at byte offset {len(before)}"
            )
    if entity["type"] == "text_link":
        _check_url(entity.get("url", ""), "entity")


def _check_url(url: str, owner: str) -> None:
    if not is_link(url):
        raise bad_request(f"{owner} URL '{url}' is invalid: Wrong HTTP URL")
