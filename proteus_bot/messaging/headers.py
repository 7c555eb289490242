"""The bracketed lines that the bot adds for the model. What people write cannot pass for one."""

import re
from datetime import UTC, datetime
from itertools import dropwhile

from proteus_bot.visible import BLANKS

_LINE_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_UNSEEN = f"[{BLANKS}\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e007f]"
# Ours all open a line with a bracket, a capital and a word. JSON and `[section]` are left alone.
_LIKE_OURS = re.compile(
    rf"(?<![^{_LINE_BREAKS}])((?:[^\w\[{_LINE_BREAKS}]|_|{_UNSEEN})*+)"
    rf"(\[{_UNSEEN}*+[A-Z]{_UNSEEN}*+[a-z](?:[a-z]|{_UNSEEN})*+[ :,])"
)


def when(at: float, zone: str = "UTC") -> str:
    moment = datetime.fromtimestamp(at, UTC)
    if zone != "UTC":
        from zoneinfo import ZoneInfo  # most bots know nobody's zone

        moment = moment.astimezone(ZoneInfo(zone))
    return f"{moment:%a %Y-%m-%d %H:%M} {zone}"


def escape_headers(text: str) -> str:
    """Puts a backslash before each bracket that opens such a line."""
    return _LIKE_OURS.sub(r"\1\\\2", text) if "[" in text else text


def past_headers(escaped: str) -> str:
    """The text without the lines of ours that it begins with."""
    lines = escaped.split("\n")
    return "\n".join(dropwhile(_is_ours, lines))


def without_headers(escaped: str) -> str:
    """The text without any line of ours. Words behind one, as a transcript's, stay."""
    lines = (
        ("" if line.endswith("]") else line.partition("] ")[2] or line) if _is_ours(line) else line
        for line in escaped.split("\n")
    )
    return "\n".join(filter(None, lines))


def _is_ours(line: str) -> bool:
    return line[:1] == "[" and bool(_LIKE_OURS.match(line))


def unescape_headers(text: str) -> str:
    """The text as it was written."""
    if "[" not in text:
        return text
    return _LIKE_OURS.sub(lambda line: line[1].removesuffix("\\") + line[2], text)
