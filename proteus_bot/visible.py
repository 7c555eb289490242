"""Text in which nothing can hide, for whoever must judge a call by it."""

import json
import re

# Printable by Python's rule, yet drawn as nothing: the rest of Unicode's default ignorable code
# points, and a few blanks.
BLANKS = (
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U00016fe4\U0001d159\U000e0100-\U000e01ef"
)
_BLANK = re.compile(f"[{BLANKS}]")


def visible(text: str) -> str:
    """Escapes, as JSON does, what would be invisible or would reorder the text around it."""
    return "".join(c if c.isprintable() and not _BLANK.match(c) else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1]
