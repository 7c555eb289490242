"""Levels the many ways in which keyboards spell one thing."""

import re
import unicodedata

MAX_TYPED = 100
"""The most characters in a number, a date or a time."""

_SAME = str.maketrans("−–—‐٫٬’。", "----.''.")
_STRAY = " .,;:!?¡¿'\"«»„“”‘()[]、…_"


def plain(text: str) -> str:
    """In lower case, with ASCII digits and signs, single spaces, and nothing invisible."""
    level = "".join(map(_plain_character, text)).translate(_SAME)
    return " ".join(unicodedata.normalize("NFC", level).casefold().split())


def trimmed(text: str) -> str:
    """Plain, and with no punctuation around it. The point of ".5" is no punctuation."""
    return re.sub(rf"^(?:(?![.,]\d)[{re.escape(_STRAY)}])+", "", plain(text).rstrip(_STRAY))


def unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))


def _plain_character(character: str) -> str:
    match unicodedata.category(character):
        case "Nd":
            return str(unicodedata.decimal(character))
        case "Cf":
            return ""
        case "No":  # the usual folding would make 22 of 2²
            return character
    return unicodedata.normalize("NFKC", character)


def levelled(text: str) -> str:
    """As dates and times are matched. Empty if it is too long to be one."""
    return unaccented(trimmed(text)) if len(text) <= MAX_TYPED else ""
