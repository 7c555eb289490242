"""Telegram's rules for a message, written apart from the renderer."""

import re
from itertools import combinations

from proteus_bot.telegram.rendering import render

STYLES = {"bold", "italic", "strikethrough", "spoiler"}


def covered(message, entity):
    """An entity's text. Raises if it cuts a surrogate pair."""
    start, end = entity["offset"], entity["offset"] + entity["length"]
    units = message.text.encode("utf-16-le")
    assert 0 <= start < end <= len(units) // 2
    return units[start * 2 : end * 2].decode("utf-16-le")


def spans(*messages):
    return [(e["type"], covered(message, e)) for message in messages for e in message.entities]


def assert_valid(message):
    assert 0 < len(message.text.encode("utf-16-le")) // 2 <= 4096
    assert message.text == message.text.strip()
    assert not re.search(r"[\x00-\x09\x0b-\x1f\u2028-\u202e\u030a\u0333\u033f]", message.text)
    assert len(spans(message)) <= 100
    urls = [entity["url"] for entity in message.entities if entity["type"] == "text_link"]
    assert all(re.match(r"(?i)https?://[^/]+\.", url) for url in urls)
    assert len(message.text) + sum(map(len, urls)) < 9500
    ordered = sorted(message.entities, key=lambda entity: (entity["offset"], -entity["length"]))
    for outer, inner in combinations(ordered, 2):
        outer_end = outer["offset"] + outer["length"]
        if inner["offset"] < outer_end:
            assert inner["offset"] + inner["length"] <= outer_end
            kinds = {outer["type"], inner["type"]}
            assert len(kinds) == 2
            assert "blockquote" in kinds or kinds <= STYLES | {"text_link"}


def rendered(markdown):
    messages = render(markdown)
    for message in messages:
        assert_valid(message)
    return messages


def only(markdown):
    [message] = rendered(markdown)
    return message


def in_the_clear(message):
    """The text that no spoiler covers."""
    units = bytearray(message.text.encode("utf-16-le"))
    for entity in message.entities:
        if entity["type"] == "spoiler":
            start, size = entity["offset"] * 2, entity["length"] * 2
            units[start : start + size] = bytes(size)
    return units.decode("utf-16-le").replace("\0", "")
