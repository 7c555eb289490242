"""Reads messages that format version 1 stored. It told some apart by their wording alone.

The wordings here are that release's, and never change with the prompts.
"""

from typing import Any

_TAGS = {
    "[Summary of the earlier conversation]\n": "summary",
    "[Nobody wrote, and you spoke on your own. ": "unprompted",
}
_UNKNOWN = "The outcome is unknown: the call was cut off, and may or may not have taken effect. "


def with_tags(stored: Any) -> Any:
    """Parsed JSON, with the tags added to each message and result in it that has none."""
    match stored:
        case list():
            return [with_tags(one) for one in stored]
        case {"role": "user", "text": str(text)} if "tag" not in stored:
            tags = (tag for wording, tag in _TAGS.items() if text.startswith(wording))
            return stored | {"tag": next(tags, None)}
        case {"call_id": _, "text": str(text), "is_error": True} if "is_unknown" not in stored:
            return stored | {"is_unknown": text.startswith(_UNKNOWN)}
        case dict():
            return {k: v if k in ("arguments", "data") else with_tags(v) for k, v in stored.items()}
    return stored
