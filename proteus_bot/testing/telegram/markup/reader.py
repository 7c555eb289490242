"""What the three syntaxes share: a place in the source, and the text and entities so far."""

import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from proteus_bot.telegram.rendering import utf16_length
from proteus_bot.testing.telegram.records import Json, Refusal, bad_request
from proteus_bot.testing.telegram.urls import is_link


@dataclass(frozen=True, slots=True)
class Span:
    """An entity that has begun. `name` is its mark or tag."""

    name: str
    source_at: int
    offset: int
    piece: int
    details: Json = field(default_factory=dict)


class Reader:
    def __init__(self, source: str) -> None:
        self.source, self.at = source, 0
        self.spans: list[Span] = []
        self.depths: Counter[str] = Counter()  # how many of the spans have each name
        self.entities: list[Json] = []
        self._pieces: list[str] = []
        self._units = 0

    @property
    def is_done(self) -> bool:
        return self.at >= len(self.source)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Moves past the pattern, if it comes next."""
        if found := re.compile(pattern, re.DOTALL).match(self.source, self.at):
            self.at = found.end()
        return found

    def write(self, text: str) -> None:
        self._pieces.append(text)
        self._units += utf16_length(text)

    def begin(self, name: str, source_at: int, details: Json | None = None) -> None:
        self.depths[name] += 1
        self.spans.append(Span(name, source_at, self._units, len(self._pieces), details or {}))

    def end(self, entity: Json | None) -> None:
        """Ends the innermost span. With no entity or no text, it leaves no trace."""
        span = self.spans.pop()
        self.depths[span.name] -= 1
        offset = span.offset
        if entity and self._units > offset:
            self.entities.append({**entity, "offset": offset, "length": self._units - offset})

    def link(self, url: str | None) -> Json | None:
        """The innermost span as a link, to its own text if no address is given."""
        if not url:  # a link within a link is none, which also keeps deep nesting cheap
            span = self.spans[-1]
            url = "".join(self._pieces[span.piece :]) if self.depths[span.name] == 1 else ""
        if (user_id := tg_parameters(url, "user").get("id", "")).isdecimal():
            return {"type": "text_mention", "user": {"id": int(user_id)}}
        return {"type": "text_link", "url": url} if is_link(url) else None

    def error(self, reason: str, at: int | None = None, detail: str = "") -> Refusal:
        where = "" if at is None else f" at byte offset {len(self.source[:at].encode())}"
        return bad_request(f"can't parse entities: {reason}{where}{detail}")

    def result(self) -> tuple[str, list[Json]]:
        in_order = sorted(self.entities, key=lambda e: (e["offset"], -e["length"]))
        return "".join(self._pieces), in_order


def tg_parameters(url: str, kind: str) -> dict[str, str]:
    """Those of an address such as `tg://user?id=5`. Another kind has none."""
    if not url.startswith(f"tg://{kind}?"):
        return {}
    return {name: values[0] for name, values in parse_qs(urlsplit(url).query).items()}


def emoji_entity(emoji_id: str) -> Json | None:
    return {"type": "custom_emoji", "custom_emoji_id": emoji_id} if emoji_id.isdecimal() else None


def time_entity(parameters: dict[str, str]) -> Json | None:
    if not parameters.get("unix", "").isdecimal():
        return None
    style = {"date_time_format": parameters["format"]} if "format" in parameters else {}
    return {"type": "date_time", "unix_time": int(parameters["unix"]), **style}
