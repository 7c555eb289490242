"""Text with entities, measured and cleaned the way Telegram does it."""

import re
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

Entity = dict[str, Any]

# Telegram deletes these, so each gives way to the nearest thing that it keeps.
_DELETED = {
    "\u2028": "\n",
    "\u2029": "\n\n",
    "\u030a": "\u02da",  # a ring above, where no single letter has it
    "\u0333": "\u0332",  # a double line below
    "\u033f": "\u0305",  # a double line above
    **dict.fromkeys("\u202a\u202b\u202c\u202d\u202e", ""),  # changes of direction
}
_UNSENDABLE = re.compile(rf"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff{''.join(_DELETED)}]")
_RINGED_LETTER = re.compile(r"[A-Za-z]\u030a")


@dataclass(slots=True)
class Formatted:
    """The `text` and `entities` of a Bot API call. Offsets count UTF-16 units."""

    text: str
    entities: list[Entity] = field(default_factory=list)


def utf16_length(text: str) -> int:
    """The length of `text` in the units of entity offsets."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def clean(text: str) -> str:
    """Replace what Telegram would refuse, delete or flatten: it turns a tab into a single space."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\t", "    ")
    if "\u030a" in text:
        text = _RINGED_LETTER.sub(lambda found: normalize("NFC", found[0]), text)
    return _UNSENDABLE.sub(_replacement, text)


def _replacement(found: re.Match[str]) -> str:
    return _DELETED.get(found[0], " " if found[0] < " " else "\ufffd")
