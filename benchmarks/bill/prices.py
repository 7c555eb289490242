"""Anthropic's prompt cache and its prices, in units of one uncached input token."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from benchmarks.bill.week import CHARS_A_TOKEN

Json = dict[str, Any]

PRICES = {"uncached": 1, "read": 0.1, "5m": 1.25, "1h": 2, "output": 5}
PHOTO_TOKENS = 1400
_SECONDS = {"5m": 300, "1h": 3600}
_MOST_MARKS = 4
_LOOKBACK_BLOCKS = 20
_LEAST_TOKENS = 1024


@dataclass(frozen=True)
class _Prefix:
    """A prompt up to the end of one of its blocks."""

    key: int
    tokens: int
    ttl: str | None
    """That of its cache mark, if it has one."""


class Cache:
    def __init__(self) -> None:
        self._entries: dict[int, tuple[float, str]] = {}  # when each was last used, and its ttl

    def charge(self, body: Json, now: float) -> Counter[str]:
        """A request's input tokens, by their names in `PRICES`."""
        prefixes = _prefixes_of(body)
        marks = [at for at, prefix in enumerate(prefixes) if prefix.ttl]
        ttls = [prefixes[at].ttl or "" for at in marks]
        if len(marks) > _MOST_MARKS or ttls != sorted(ttls):
            raise ValueError(f"The host would refuse these cache marks: {ttls}")
        reaches = (prefixes[: at + 1][-_LOOKBACK_BLOCKS:] for at in marks)
        tokens = Counter(read=max((self._read(reach, now) for reach in reaches), default=0))
        for at, ttl in zip(marks, ttls, strict=True):
            prefix = prefixes[at]
            if prefix.tokens >= _LEAST_TOKENS and not self._has(prefix, now):
                tokens[ttl] += max(prefix.tokens - tokens.total(), 0)
                self._entries[prefix.key] = now, ttl
        tokens["uncached"] = prefixes[-1].tokens - tokens.total()
        return tokens

    def _read(self, prefixes: list[_Prefix], now: float) -> int:
        """The tokens of the longest that is cached. Reading it begins its lifetime anew."""
        for prefix in reversed(prefixes):
            if self._has(prefix, now):
                self._entries[prefix.key] = now, self._entries[prefix.key][1]
                return prefix.tokens
        return 0

    def _has(self, prefix: _Prefix, now: float) -> bool:
        entry = self._entries.get(prefix.key)
        return entry is not None and now < entry[0] + _SECONDS[entry[1]]


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _prefixes_of(body: Json) -> list[_Prefix]:
    choice = body.get("tool_choice", {}).get("type", "auto")  # a new one spoils the messages' cache
    placed = [
        *(("tools", tool) for tool in body.get("tools", [])),
        *(("system", block) for block in blocks_of(body.get("system", []))),
        *((m["role"] + choice, b) for m in body["messages"] for b in blocks_of(m["content"])),
    ]
    marks = [block.get("cache_control") for _, block in placed]
    marks[-1] = marks[-1] or body.get("cache_control")
    keys = accumulate((hash((place, _spelled(b))) for place, b in placed), lambda *pair: hash(pair))
    sizes = accumulate(tokens_in(block) for _, block in placed)
    ttls = (mark.get("ttl", "5m") if mark else None for mark in marks)
    return list(map(_Prefix, keys, sizes, ttls))


def tokens_in(block: Json) -> int:
    return PHOTO_TOKENS if block.get("type") == "image" else len(_spelled(block)) // CHARS_A_TOKEN


def _spelled(block: Json) -> str:
    unmarked = {name: value for name, value in block.items() if name != "cache_control"}
    return json.dumps(unmarked, sort_keys=True)
