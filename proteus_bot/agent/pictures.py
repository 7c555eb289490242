"""Pictures from tools. They are part of their run, and are dropped when it ends.

So they survive what the run survives, are erased with it, and never weigh on a history.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from proteus_bot.chat import File
from proteus_bot.llm import Media, Message, ToolCall

MAX_PICTURES = 8
MAX_BYTES = 8_000_000
MAX_BYTES_EACH = 3_750_000  # 5 MB in base64, which is the most that Anthropic takes

NO_LONGER_SHOWN = "[Picture {number} is no longer shown.]"
NOT_TAKEN = "[Picture {number} could not be shown: the model's host refused it.]"

_NAME = "Picture {number} from {tool} ({call})"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def picture_type(data: bytes) -> str | None:
    """By its content, since a host refuses a picture whose stated type is wrong."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)


@dataclass(slots=True)
class Album:
    """Takes one call's pictures, while there is room `beside` those of its response's others."""

    call: ToolCall
    beside: Sequence[Media]
    pictures: list[Media] = field(default_factory=list)

    def add(self, file: File, mime_type: str) -> str:
        """What the result says in the picture's place."""
        number, size = len(self.pictures) + 1, len(file.data)
        if size > MAX_BYTES_EACH:
            return f"[Left out: a picture of {size:,} bytes. The most is {MAX_BYTES_EACH:,}.]"
        name = _NAME.format(number=number, tool=self.call.name, call=self.call.id)
        picture = Media(mime_type, bytes(file.data), name=name, size=size)
        if not _are_within_bounds([*self.beside, *self.pictures, picture]):
            return "[Left out: a picture, as there is no room for more at once.]"
        self.pictures.append(picture)
        return f"[Picture {number}: {file.name}]" if file.name else f"[Picture {number}]"


def pictures_in(messages: Iterable[Message]) -> list[Media]:
    return [picture for message in messages if message.results for picture in message.media]


def with_newest_pictures(
    messages: Sequence[Message], most: int = MAX_PICTURES, note: str = NO_LONGER_SHOWN
) -> list[Message]:
    """As many as `most` and the bounds allow. A result gets `note` for each one that it loses."""
    pictures = pictures_in(messages)
    surplus = max(len(pictures) - most, 0)
    while not _are_within_bounds(pictures[surplus:]):
        surplus += 1
    kept = []
    for message in messages:
        if surplus and message.results and (lost := message.media[:surplus]):
            surplus -= len(lost)
            message = _without(message, lost, note)
        kept.append(message)
    return kept


def _without(message: Message, first: Sequence[Media], note: str) -> Message:
    names, results = {picture.name for picture in first}, []
    for result in message.results:
        notes = [
            note.format(number=number)
            for number in range(1, MAX_PICTURES + 1)
            if _NAME.format(number=number, tool=result.name, call=result.call_id) in names
        ]
        results.append(replace(result, text="\n".join([result.text, *notes])))
    return replace(message, results=tuple(results), media=message.media[len(first) :])


def _are_within_bounds(pictures: Sequence[Media]) -> bool:
    return len(pictures) <= MAX_PICTURES and sum(one.size for one in pictures) <= MAX_BYTES
