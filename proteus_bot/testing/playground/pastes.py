"""Splits a long text into messages, as Telegram's apps do when it is sent."""

from collections.abc import Iterator

from proteus_bot.testing.telegram.content import MAX_TEXT

_SHORTEST = MAX_TEXT * 3 // 4
_BREAKS = ("\n\n", "\n", ". ", " ")


def pieces_of(text: str) -> Iterator[str]:
    """Each ends at the best break near the limit, and has no space around it."""
    text = text.strip()
    while len(text) > MAX_TEXT:
        found = (text.rfind(mark, _SHORTEST, MAX_TEXT + 1) for mark in _BREAKS)
        end = next((at + 1 for at in found if at >= 0), MAX_TEXT)
        yield text[:end].rstrip()
        text = text[end:].lstrip()
    if text:
        yield text
