"""Bytes to JSON events, for server-sent events, JSON lines and whole JSON bodies alike.

The framing is told from the lines themselves, because hosts mislabel their streams and answer a
request for one with a plain body, or the other way round.
"""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from proteus_bot.providers.codec import loads

DONE = {"type": "[DONE]"}
"""The event for the terminator of a Chat Completions stream."""

# A Chat Completions event that has text and no other news: all that is before the text, and after.
_AROUND_TEXT = re.compile(
    rb'(data: \{[^\[{\n]*"choices": ?\[\{(?:"\w+": ?(?:null|0), ?)*+"delta": ?\{'
    rb'(?:"role": ?"assistant", ?)?"content": ?")'
    rb'(?:[^"\\\n]|\\.)*+("\}(?:, ?"\w+": ?(?:null|0))*+\}\]'
    rb'(?:, ?"\w+": ?(?:null|\d+|"[\w.:/-]*"))*+\}\n\n)'
)


class Frames:
    """Raises ValueError at broken JSON."""

    def __init__(self) -> None:
        self._line: list[bytes] = []  # the line so far
        self._spread: list[bytes] = []  # JSON that runs over several lines
        self._spread_is_body = False
        self._is_error = False

    def feed(self, chunk: bytes) -> list[Any]:
        """The events that `chunk` completes. An empty chunk ends the body."""
        events: list[Any] = []
        start = 0
        if not self._is_between_events() and b"\n\n" in chunk:
            start = chunk.index(b"\n\n") + 2
            events = self._by_line(chunk[:start])
        end = chunk.rfind(b"}\n\n") + 3
        if end > start + 3 and self._is_between_events() and chunk.startswith(b"data: {", start):
            with suppress(ValueError):  # nearly all of a chunk is whole events and nothing else
                events += _whole_events(chunk[start:end])
                start = end
        return events if 0 < start == len(chunk) else events + self._by_line(chunk[start:])

    def _is_between_events(self) -> bool:
        return not (any(self._line) or self._spread or self._is_error)

    def _by_line(self, chunk: bytes) -> list[Any]:
        self._line.append(chunk)
        if chunk and b"\n" not in chunk:
            return []
        lines = b"".join(self._line).split(b"\n")
        self._line = [lines.pop()] if chunk else []
        events: list[Any] = []
        for line in lines:
            if self._spread:
                self._continue(line, events)
            elif line.startswith(b"data: {") and not self._is_error:
                self._parse(line[6:], events)
            elif line:
                self._read_other(line.removeprefix(b"\xef\xbb\xbf").strip(), events)
        if self._spread and not chunk:
            self._flush(events)
        return events

    def _parse(self, data: bytes, events: list[Any], *, is_body: bool = False) -> None:
        try:
            events.append(loads(data))
        except ValueError:
            self._spread, self._spread_is_body = [data], is_body

    def _read_other(self, line: bytes, events: list[Any]) -> None:
        field, _, value = line.partition(b":")
        value = value.lstrip()
        if line.startswith((b"{", b"[")):
            self._parse(line, events, is_body=True)
        elif field == b"event":
            self._is_error = value == b"error"
        elif field == b"error" or (field == b"data" and self._is_error):
            events.append({"error": json_or_text(value) or "unknown error"})
        elif field == b"data" and value == b"[DONE]":
            events.append(DONE)
        elif field == b"data" and value.startswith((b"{", b"[")):
            self._parse(value, events)

    def _continue(self, line: bytes, events: list[Any]) -> None:
        if self._spread_is_body or line.strip():
            self._spread.append(line.removeprefix(b"data:"))
        else:
            self._flush(events)

    def _flush(self, events: list[Any]) -> None:
        events.append(loads(b"\n".join(self._spread)))
        self._spread = []


def _whole_events(chunk: bytes) -> list[Any]:
    """Those that differ only in their text become one, which is far less to parse and read."""
    for start in 0, chunk.index(b"\n\n") + 2:  # a stream's first event has a form of its own
        if (first := _AROUND_TEXT.match(chunk, start)) and chunk.startswith(first[1], first.end()):
            end = chunk.rfind(first[2]) + len(first[2])
            with suppress(ValueError):
                run = _as_one(chunk[start:end], first[1], first[2])
                return [*_each(chunk[:start]), run, *_each(chunk[end:])]
    return _each(chunk)


def _each(events: bytes) -> list[Any]:
    if not events:
        return []
    if not events.startswith(b"data: {"):
        raise ValueError("not an event")
    return list(from_json(b"[%b]" % events[6:].replace(b"\n\ndata: {", b",{")))


def _as_one(events: bytes, before: bytes, after: bytes) -> Any:
    # Any other difference leaves something here that is no list of strings.
    texts = [text.removeprefix(before) for text in events.split(after)]
    event = from_json(before[6:] + after)
    event["choices"][0]["delta"]["content"] = "".join(from_json(b'["%b"]' % b'","'.join(texts)))
    return event


def json_or_text(data: bytes) -> Any:
    """JSON from a host, but a page or plain text from a proxy in front of it."""
    try:
        return loads(data)
    except ValueError:
        return data.decode(errors="replace")
