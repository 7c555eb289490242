"""Telegram's `MarkdownV2`, and the older `Markdown`, whose entities do not nest."""

import re

from proteus_bot.testing.telegram.markup.reader import (
    Reader,
    emoji_entity,
    tg_parameters,
    time_entity,
)
from proteus_bot.testing.telegram.records import Json, present

_ESCAPE = r"\\([\x01-\x7e])"
_RESERVED = "_*[]()~`>#+-=|{}.!"
_OPENING = r"```|`|__|_|\*|~|\|\||!?\["
_AFTER_FENCE = r"(?:([^\s`]+)(?=\s))?(?:\r\n|\n\r|\n|\r)?"  # a language, and one line break
_QUOTE = ">"
_MARKS = {
    # The entity's type, its name in errors, and what ends it.
    "*": ("bold", "Bold", r"\*"),
    "_": ("italic", "Italic", r"_(?!_)"),
    "__": ("underline", "Underline", "__"),
    "~": ("strikethrough", "Strikethrough", "~"),
    "||": ("spoiler", "Spoiler", r"\|\|"),
    "`": ("code", "Code", "`"),
    "```": ("pre", "Pre", "```"),
    "[": ("text_link", "TextUrl", r"\]"),
    "![": ("custom_emoji", "CustomEmoji", r"\]"),
    _QUOTE: ("blockquote", "BlockQuote", "(?!)"),
}


def parse_legacy(source: str) -> tuple[str, list[Json]]:
    reader = Reader(source)
    while not reader.is_done:
        start = reader.at
        if plain := reader.take(r"\\([_*`\[])|([^_*`\[\\]+|\\)"):
            reader.write(plain[1] or plain[2])
            continue
        mark = "```" if source.startswith("```", start) else source[start]
        _begin(reader, mark, start)
        closing = "]" if mark == "[" else mark
        if not (inside := reader.take(f"(.*?){re.escape(closing)}")):
            raise reader.error("Can't find end of the entity starting", start)
        reader.write(inside[1])
        if mark == "[":
            address = reader.take(r"\(([^)]*)\)?")
            reader.end(reader.link(address[1] if address else None))
        else:
            reader.end(reader.spans[-1].details)
    return reader.result()


def parse_v2(source: str) -> tuple[str, list[Json]]:
    reader = Reader(source)
    while not reader.is_done:
        _read_next(reader)
    if _is_quoting(reader):
        _end_quote(reader)
    _require_ended(reader)
    return reader.result()


def _read_next(reader: Reader) -> None:
    start, char = reader.at, reader.source[reader.at]
    inner = reader.spans[-1].name if reader.spans else ""
    is_code = inner in ("`", "```")
    if escaped := reader.take(_ESCAPE):
        reader.write(escaped[1])
    elif inner and reader.take(_MARKS[inner][2]):
        _end(reader)
    elif is_code and char != "`":
        reader.write(char)
        reader.at += 1
    elif inner == _QUOTE and reader.take(r"\|\|(?=\r?\n(?!>)|\Z)"):
        reader.spans[-1].details["type"] = "expandable_blockquote"
    elif char == _QUOTE and _is_at_line_start(reader):
        if not _is_quoting(reader):
            _begin(reader, _QUOTE, start)
        else:
            reader.at += 1
    elif char not in _RESERVED:
        if char == "\n" and _is_quoting(reader) and not reader.source.startswith(">", start + 1):
            _end_quote(reader)
        reader.write(char)
        reader.at += 1
    elif opening := reader.take(_OPENING):
        _begin(reader, opening[0], start)
    else:
        reason = f"Character '{char}' is reserved and must be escaped with the preceding '\\'"
        raise reader.error(reason)


def _begin(reader: Reader, mark: str, start: int) -> None:
    reader.at = start + len(mark)
    header = reader.take(_AFTER_FENCE) if mark == "```" else None
    reader.begin(mark, start, present(type=_MARKS[mark][0], language=header and header[1]))


def _end(reader: Reader) -> None:
    span = reader.spans[-1]
    if span.name == "[":
        reader.end(reader.link(_address(reader)))
    elif span.name == "![":
        url = _address(reader) or ""
        emoji = emoji_entity(tg_parameters(url, "emoji").get("id", ""))
        if not (entity := emoji or time_entity(tg_parameters(url, "time"))):
            raise reader.error("Custom emoji entity must contain a tg://emoji URL")
        reader.end(entity)
    else:
        reader.end(span.details)


def _address(reader: Reader) -> str | None:
    if not reader.take(r"\("):
        return None
    if not (found := reader.take(r"((?:\\.|[^)\\])*+)\)")):
        raise reader.error("Can't find end of a URL", reader.at)
    return re.sub(_ESCAPE, r"\1", found[1])


def _is_at_line_start(reader: Reader) -> bool:
    """An empty entity, as in `**>`, may come first: it parts a quote from the one above."""
    before = reader.source[max(reader.at - 3, 0) : reader.at]
    return before.removesuffix("**")[-1:] in ("", "\n", "\r")


def _is_quoting(reader: Reader) -> bool:
    return reader.depths[_QUOTE] > 0


def _end_quote(reader: Reader) -> None:
    if reader.spans[-1].name != _QUOTE:
        _require_ended(reader)
    reader.end(reader.spans[-1].details)


def _require_ended(reader: Reader) -> None:
    if reader.spans:
        span = reader.spans[-1]
        raise reader.error(f"Can't find end of {_MARKS[span.name][1]} entity", span.source_at)
