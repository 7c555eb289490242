"""Remembers what was worked out for the beginning of a history, so that only its end costs CPU.

A history grows at its end, and each request repeats all of it. Nothing here holds a message: an
entry lasts for as long as its caller keeps the history's first one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import call, is_
from typing import Generic, TypeVar
from weakref import ref

from proteus_bot.llm import Message

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Entry(Generic[T]):
    messages: list[ref[Message]]
    value: T
    watch: ref[Message]
    """Its callback takes the entry out."""


class Beginnings(Generic[T]):
    """One value for each history, with the number of the messages that it covers."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry[T]] = {}

    def find(self, messages: Sequence[Message]) -> tuple[int, T] | None:
        """None unless `messages` begin with a value's own, and a user's comes next."""
        entry = self._entries.get(id(messages[0])) if messages else None
        if entry is None or (count := len(entry.messages)) >= len(messages):
            return None
        # Not by equality: 1 equals True, and a call's issuer is not compared.
        is_same = all(map(is_, map(call, entry.messages), messages))
        return (count, entry.value) if is_same and messages[count].role == "user" else None

    def keep(self, messages: Sequence[Message], value: T) -> None:
        entries, key = self._entries, id(messages[0])
        watch = ref(messages[0], lambda _: entries.pop(key, None))
        entries[key] = _Entry([*map(ref, messages)], value, watch)


def end_of_settled(messages: Sequence[Message], start: int) -> int:
    """How far the whole exchanges from `start` go, which no later message changes.

    It stops before a file, since its bytes are large and are filled in anew for each request.
    """
    end = start
    for at in range(start + 1, len(messages)):
        last = messages[at - 1]
        if last.media:
            break
        is_answer = last.role == "assistant" and not (last.tool_calls or last.results)
        if is_answer and messages[at].role == "user" and last.text.strip():
            end = at
    return end
