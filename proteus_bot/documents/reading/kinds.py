"""Which converter a file goes to, by how it begins."""

import re
from typing import Literal

from proteus_bot.agent.pictures import picture_type

Kind = Literal["office", "pdf", "picture", "text"]

_SIGNATURES: list[tuple[Kind, bytes]] = [
    ("pdf", rb"(\xef\xbb\xbf)?\s*%PDF-"),
    ("office", rb"PK\x03\x04"),
    ("office", rb"\xd0\xcf\x11\xe0"),  # Office before 2007, and any with a password
    ("office", rb"\{\\rtf"),
    ("picture", rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1|avi[fs])"),
    ("picture", rb"BM.{13}\0\0\0"),
    ("picture", rb"II[*+]\0|MM\0[*+]"),  # TIFF
]
_HEAD_BYTES = 1024


def kind_of(data: bytes, name: str) -> Kind:
    """What has no signature is taken for text, until decoding it shows otherwise."""
    head = data[:_HEAD_BYTES]
    if picture_type(head):
        return "picture"
    for kind, signature in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return kind
    # Viewers allow junk before a PDF's header, but a text may also mention one.
    return "pdf" if b"%PDF-" in head and name.lower().endswith(".pdf") else "text"
