"""A person's formatting as Markdown, which is how a model knows it."""

import re

from proteus_bot.telegram.rendering import utf16_length
from proteus_bot.telegram.types import Entity, Message

MARKS = {"bold": "**", "italic": "*", "underline": "__", "strikethrough": "~~", "spoiler": "||"}
_QUOTES = ("blockquote", "expandable_blockquote")
_CLOSES, _QUOTE, _OPENS = range(3)  # the order of marks at one place


def as_markdown(message: Message) -> str:
    """Nothing is escaped: the model is to read their characters as they typed them."""
    if not (spans := message.spans(*MARKS, *_QUOTES, "code", "pre")):
        return message.words
    spans.sort(key=lambda span: (span[0].offset, -span[0].length, span[0].type not in MARKS))
    marks: list[tuple[int, int, int, str]] = []
    for depth, (entity, text) in enumerate(spans):
        if entity.type in _QUOTES:
            at = entity.offset
            for line in text.splitlines(keepends=True):
                marks.append((at, _QUOTE, depth, "> "))
                at += utf16_length(line)
        elif inner := text.strip("\n") if entity.type == "pre" else text.strip():
            start = entity.offset + utf16_length(text[: text.index(inner)])
            opening, closing = _marks_for(entity, inner)
            marks += [
                (start, _OPENS, depth, opening),
                (start + utf16_length(inner), _CLOSES, -depth, closing),
            ]
    units, pieces, done = message.words.encode("utf-16-le"), [], 0
    for at, _, _, mark in sorted(marks):
        pieces += [units[2 * done : 2 * at], mark.encode("utf-16-le")]
        done = at
    return b"".join([*pieces, units[2 * done :]]).decode("utf-16-le", "replace")


def _marks_for(entity: Entity, text: str) -> tuple[str, str]:
    if entity.type in MARKS:
        return MARKS[entity.type], MARKS[entity.type]
    ticks = "`" * max(map(len, re.findall("`+", text)), default=0) + "`"
    if entity.type == "code":
        return (ticks, ticks) if ticks == "`" else (f"{ticks} ", f" {ticks}")
    fence, language = ticks.ljust(3, "`"), "".join(entity.language.split())
    return f"{fence}{language}\n", f"\n{fence}"
