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
        is_between_events = not (any(self._line) or self._spread or self._is_error)
        if is_between_events and chunk.startswith(b"data: {") and chunk.endswith(b"}\n\n"):
            with suppress(ValueError):  # nearly every chunk is whole events and nothing else
                return _whole_events(chunk)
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
    """If they differ only in their text they become one, which is far less to parse and read."""
    if not ((first := _AROUND_TEXT.match(chunk)) and chunk.endswith(first[2])):
        return list(from_json(b"[%b]" % chunk[6:].replace(b"\n\ndata: {", b",{")))
    before, after = first.groups()
    # Any other difference leaves something here that is no list of strings.
    texts = from_json(b'["%b"]' % b'","'.join([t.removeprefix(before) for t in chunk.split(after)]))
    event = from_json(before[6:] + after)
    event["choices"][0]["delta"]["content"] = "".join(texts)
    return [event]


def json_or_text(data: bytes) -> Any:
    """JSON from a host, but a page or plain text from a proxy in front of it."""
    try:
        return loads(data)
    except ValueError:
        return data.decode(errors="replace")
