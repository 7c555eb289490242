"""Text, CSV, source and HTML: the files that have no signature."""

import re

from proteus_bot.documents.reading.content import CannotRead, Document
from proteus_bot.documents.reading.html import html_to_markdown, is_html

_PLAIN_BYTES = 256 << 10
_PICTURE = re.compile(r"(?i)<img\s")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f](?<!\x1b(?=\[))")  # but for a log's colours


def read_text(data: bytes, name: str) -> Document:
    import chardet

    # All of it, since an export's first accent may come in its last row.
    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        prefer_superset=True,
    )
    if found["encoding"] is None:
        raise CannotRead("unknown", f"It is {found['mime_type']}, which cannot be read.")
    text = _with_unix_newlines(data.decode(found["encoding"], errors="replace"))
    if "\0" in text:
        raise CannotRead("unknown", "It is not text.")
    if not is_html(text, name):
        return Document((text,))
    return Document((html_to_markdown(text),), omits_pictures=bool(_PICTURE.search(text)))


def read_if_plain(data: bytes, name: str) -> Document | None:
    """A short UTF-8 text that needs no converting, which is not worth a trip to a worker."""
    if len(data) > _PLAIN_BYTES or _CONTROL.search(data):
        return None
    try:
        text = _with_unix_newlines(data.decode("utf-8-sig"))
    except UnicodeError:
        return None
    return Document((text,)) if text.strip() and not is_html(text, name) else None


def _with_unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
