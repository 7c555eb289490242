"""`parse_mode`: markup becomes text with entities, or is refused in Telegram's words."""

from proteus_bot.testing.telegram.markup.html import parse_html
from proteus_bot.testing.telegram.markup.markdown import parse_legacy, parse_v2
from proteus_bot.testing.telegram.records import Json, bad_request

_PARSERS = {"html": parse_html, "markdown": parse_legacy, "markdownv2": parse_v2}


def parse(text: str, mode: str, entities: list[Json]) -> tuple[str, list[Json]]:
    """With a mode, the entities that were given are ignored."""
    if not text or mode.lower() in ("", "none"):
        return text, entities
    if mode.lower() not in _PARSERS:
        raise bad_request("unsupported parse_mode")
    return _PARSERS[mode.lower()](text)
