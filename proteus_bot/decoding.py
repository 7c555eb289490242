"""Bytes from a file or a pipe, as text."""

import json


def decode_text(data: bytes) -> str:
    """UTF-8, or what a byte-order mark says. Raises `UnicodeError`."""
    return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
