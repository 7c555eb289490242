"""Keeps what people write from passing for the bracketed lines that the bot adds for the model."""

import re

_LINE_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
# Ours all open a line with a bracket, a capital and a word. JSON and `[section]` are left alone.
_LIKE_OURS = re.compile(rf"(?<![^{_LINE_BREAKS}])([^\w\[{_LINE_BREAKS}]*)(\[[A-Z][a-z]+[ :,])")


def escape_headers(text: str) -> str:
    """Puts a backslash before each bracket that opens such a line."""
    return _LIKE_OURS.sub(r"\1\\\2", text) if "[" in text else text
