"""Text with entities, measured and cleaned the way Telegram does it."""

import re
from dataclasses import dataclass, field
from typing import Any

Entity = dict[str, Any]

_UNSENDABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


@dataclass(slots=True)
class Formatted:
    """The `text` and `entities` of a Bot API call. Offsets count UTF-16 units."""

    text: str
    entities: list[Entity] = field(default_factory=list)


def utf16_length(text: str) -> int:
    """The length of `text` in the units of entity offsets."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def clean(text: str) -> str:
    """Replace what Telegram would refuse or flatten: it turns a tab into a single space."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\t", "    ")
    return _UNSENDABLE.sub(lambda found: " " if found[0] < " " else "\ufffd", text)
