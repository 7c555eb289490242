"""Cut formatted text into messages within Telegram's limits, at natural boundaries.

The work is done on a string of UTF-16 units, in which an entity's offset is an index.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from unicodedata import category

from proteus_bot.telegram.rendering.formatted import Entity, Formatted, clean, utf16_length

_MAX_LENGTH = 4096
_MAX_ENTITIES = 100  # Telegram drops the rest without a word
_MAX_URL_BYTES = 5000  # with the text, below the 9,500 or so at which entities are "too long"
_MAX_CLUSTER = 64  # UTF-16 units; the longest joined emoji has 15

# Telegram trims a message, so indented code cannot be the first thing in one.
_INDENT_GUARD = "…\n"

_BOUNDARIES = [
    re.compile(f".*{boundary}", re.DOTALL)
    for boundary in (r"\n(?=\n\S)", r"(?=\n\S)", r"(?=\n)", r"(?:[.!?](?= )|[。！？])", r"(?= )")
]
_VISIBLE = re.compile(r"[^\s\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc]")
_NOT_SPACE = re.compile(r"\S")
_ASTRAL = re.compile(r"[\U00010000-\U0010ffff]")
# A low surrogate, a joiner or what follows one, a skin tone, a tag.
_WITHIN_EMOJI = re.compile(r"[\udc00-\udfff\u200d]|(?<=\u200d)|\ud83c[\udffb-\udfff]|\udb40")
_FLAG = re.compile(r"(?:\ud83c[\udde6-\uddff]){2}")


def split(formatted: Formatted) -> list[Formatted]:
    """Turn plain or hand-built text into messages that Telegram accepts; none if it is blank."""
    if not formatted.entities:
        return split_clean(Formatted(clean(formatted.text)))
    # Cleaning changes lengths, so it is done between the entities' edges, which move with it.
    units = _to_units(formatted.text)
    spans = [(entity["offset"], _end(entity)) for entity in formatted.entities]
    edges = sorted({0, len(units)}.union(*spans))
    pieces = [clean(_from_units(units[start:end])) for start, end in pairwise(edges)]
    moved = dict(zip(edges, accumulate(map(utf16_length, pieces), initial=0), strict=True))
    entities = [
        {**entity, "offset": moved[start], "length": moved[end] - moved[start]}
        for entity, (start, end) in zip(formatted.entities, spans, strict=True)
        if moved[end] > moved[start]
    ]
    entities.sort(key=lambda entity: (entity["offset"], -entity["length"]))
    return split_clean(Formatted("".join(pieces), entities))


def split_clean(formatted: Formatted) -> list[Formatted]:
    """`split` for text that is clean already, with its entities in order."""
    text = formatted.text
    fits = utf16_length(text) <= _MAX_LENGTH and _first_excess(formatted.entities) is None
    messages = [formatted] if fits and text == text.strip() else _messages(formatted)
    return [message for message in messages if _VISIBLE.search(message.text)]


def _messages(formatted: Formatted) -> Iterator[Formatted]:
    units = _to_units(formatted.text)
    waiting = deque(formatted.entities)
    cut = 0
    while first := _NOT_SPACE.search(units, cut):
        start = first.start()
        entities = [entity for entity in _take(waiting, start + 1) if _end(entity) > start]
        del entities[_MAX_ENTITIES:]
        indent = _code_indent(units, cut, start, entities)
        guard = _INDENT_GUARD if indent else ""
        waiting.extendleft(reversed(entities))
        cut = _cut(units, start, start + _MAX_LENGTH - indent - len(guard), waiting)
        entities = _take(waiting, cut)[:_MAX_ENTITIES]
        start -= indent
        body = units[start:cut].rstrip()
        yield Formatted(guard + _from_units(body), _clip(entities, start, len(body), len(guard)))
        waiting.extendleft(entity for entity in reversed(entities) if _end(entity) > cut)


def _take(waiting: deque[Entity], before: int) -> list[Entity]:
    taken = []
    while waiting and waiting[0]["offset"] < before:
        taken.append(waiting.popleft())
    return taken


def _code_indent(units: str, cut: int, start: int, entities: list[Entity]) -> int:
    """How many spaces before `start` indent a line of a code block."""
    for entity in entities:
        if entity["type"] == "pre":
            line = max(units.rfind("\n", cut, start) + 1, cut, entity["offset"])
            return min(start - line, _MAX_LENGTH // 2)
    return 0


def _cut(units: str, start: int, limit: int, waiting: deque[Entity]) -> int:
    """Where the message ends: at the best boundary in the second half of what fits."""
    excess = _first_excess(waiting)
    if excess is not None and excess["offset"] > start:
        limit = min(limit, excess["offset"])
    if limit >= len(units):
        return len(units)
    middle = (start + limit + 1) // 2
    for entity in waiting:
        if entity["offset"] > limit:
            break
        if entity["type"] == "pre" and entity["offset"] >= middle and _end(entity) > limit:
            return int(entity["offset"])
    for boundary in _BOUNDARIES:
        found = boundary.match(units, middle, limit + 1)
        if found and found.end() <= limit:
            return found.end()
    return _between_characters(units, start, limit)


def _first_excess(entities: Iterable[Entity]) -> Entity | None:
    """The first entity for which a message has no room."""
    url_bytes = 0
    for count, entity in enumerate(entities):
        if "url" in entity:
            url_bytes += len(entity["url"].encode())
        if count == _MAX_ENTITIES or url_bytes > _MAX_URL_BYTES:
            return entity
    return None


def _between_characters(units: str, start: int, limit: int) -> int:
    """The last place up to `limit` that is not within what a reader sees as one character."""
    flag_middles = {flag.start() + 2 for flag in _FLAG.finditer(units, start, limit + 2)}
    for cut in range(limit, max(start, limit - _MAX_CLUSTER), -1):
        is_mark = category(units[cut]).startswith("M")
        if not (is_mark or cut in flag_middles or _WITHIN_EMOJI.match(units, cut)):
            return cut
    return limit - 1 if "\udc00" <= units[limit] <= "\udfff" else limit


def _clip(entities: list[Entity], start: int, length: int, shift: int) -> list[Entity]:
    clipped = []
    for entity in entities:
        left, right = max(entity["offset"] - start, 0), min(_end(entity) - start, length)
        if right > left:
            clipped.append({**entity, "offset": left + shift, "length": right - left})
    return clipped


def _end(entity: Entity) -> int:
    end: int = entity["offset"] + entity["length"]
    return end


def _to_units(text: str) -> str:
    return text if text.isascii() else _ASTRAL.sub(_surrogate_pair, text)


def _surrogate_pair(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _from_units(units: str) -> str:
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
