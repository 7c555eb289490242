"""Telegram's `HTML`: a few tags, strictly nested. Anything else is refused, unlike in a browser."""

import re
import sys

from proteus_bot.testing.telegram.markup.reader import Reader, emoji_entity, time_entity
from proteus_bot.testing.telegram.records import Json, bad_request, present

_STYLES = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "strike", "del"), "strikethrough"),
    **dict.fromkeys(("span", "tg-spoiler"), "spoiler"),
}
_TAGS = {*_STYLES, "a", "code", "pre", "blockquote", "tg-emoji", "tg-time"}
_NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}
_REFERENCE = re.compile(r"&(?:(lt|gt|amp|quot)(?![a-zA-Z])|#(\d{1,7})|#x([\da-fA-F]{1,6}));?")
_ATTRIBUTE = r"""\s*([^\s=>]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([\w.-]*)))?"""


def parse_html(source: str) -> tuple[str, list[Json]]:
    reader = Reader(source)
    while not reader.is_done:
        start = reader.at
        if text := reader.take("[^<]+"):
            reader.write(_unescaped(text[0]))
        elif tag := reader.take(r"</([^\s>]*)\s*"):
            _end(reader, tag[1].lower(), start)
        elif tag := reader.take(r"<([^\s>]*)"):
            _begin(reader, tag[1].lower(), start)
    if reader.spans:
        name = reader.spans[-1].name
        raise reader.error(f'Can\'t find end tag corresponding to start tag "{name}"')
    return reader.result()


def _begin(reader: Reader, name: str, start: int) -> None:
    if name not in _TAGS and not reader.is_done:
        raise reader.error(f'Unsupported start tag "{name}"', start)
    attributes = {}
    while found := reader.take(_ATTRIBUTE):
        attributes[found[1]] = _unescaped(found[2] or found[3] or found[4] or "")
    if not reader.take(r"\s*>"):
        raise reader.error("Unclosed start tag", start)
    if name == "span" and attributes.get("class") != "tg-spoiler":
        raise reader.error('Tag "span" must have class "tg-spoiler"', start)
    reader.begin(name, start, attributes)


def _end(reader: Reader, name: str, start: int) -> None:
    if not reader.spans:
        raise reader.error("Unexpected end tag", start)
    if not reader.take(">"):
        raise reader.error("Unclosed end tag", start)
    if name not in ("", expected := reader.spans[-1].name):
        detail = f', expected "</{expected}>", found "</{name}>"'
        raise reader.error("Unmatched end tag", start, detail)
    reader.end(_entity(reader))


def _entity(reader: Reader) -> Json | None:
    span = reader.spans[-1]
    attributes = span.details
    match span.name:
        case "a":
            return reader.link(attributes.get("href"))
        case "code" if len(reader.spans) > 1 and reader.spans[-2].name == "pre":
            _, _, language = attributes.get("class", "").partition("language-")
            reader.spans[-2].details["language"] = language
            return None
        case "code" | "pre":
            return present(type=span.name, language=attributes.get("language"))
        case "blockquote":
            return {"type": "expandable_blockquote" if "expandable" in attributes else span.name}
        case "tg-emoji":
            if not (entity := emoji_entity(attributes.get("emoji-id", ""))):
                raise reader.error("Invalid custom emoji identifier specified")
            return entity
        case "tg-time":
            return time_entity(attributes)
    return {"type": _STYLES[span.name]}


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1]:
            return _NAMED[found[1]]
        code = int(found[2]) if found[2] else int(found[3], 16)
        return chr(code) if 0 < code < sys.maxunicode else found[0]

    # The two halves of a surrogate pair may be written apart.
    try:
        return _REFERENCE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise bad_request("can't parse entities: Text has an unmatched surrogate") from None
