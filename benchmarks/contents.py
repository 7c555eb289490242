"""Real files of about a given size, which is in bytes unless it says otherwise."""

import math
from random import Random
from string import ascii_uppercase

from PIL import Image

from benchmarks.bots.common import PARAGRAPH
from tests.documents import samples

_LINE_WORDS, _PAGE_LINES = 12, 50
_SCAN = b"q 612 0 0 792 0 0 cm BI /W %d /H %d /BPC 8 /CS /G ID %s EI Q\n"


def text(size: int) -> bytes:
    """Its words are drawn anew for each line, so it packs no better than prose does."""
    random, words = Random(0), [word for word in PARAGRAPH.split() if word.isalpha()]
    lines = (
        f"Order {number}: {' '.join(random.choices(words, k=_LINE_WORDS))}.\n"
        for number in range(size // 40)
    )
    return "".join(lines).encode()[:size]


def book(size: int) -> bytes:
    """A PDF that is all text, which is the slowest kind to convert."""
    lines = text(size * 9 // 20).decode().splitlines()  # the file spells it in hex
    starts = range(0, len(lines), _PAGE_LINES)
    return samples.pdf("\n".join(lines[at : at + _PAGE_LINES]) for at in starts)


def scan(size: int) -> bytes:
    """A PDF of one page, which fits a prompt and so goes to the model whole."""
    side = math.isqrt(size)
    return samples.pdf([_SCAN % (side, side, Random(0).randbytes(side * side))])


def workbook(rows: int) -> bytes:
    """Of twenty columns."""
    places = ((column, row) for row in range(1, rows + 1) for column in ascii_uppercase[:20])
    return samples.xlsx({f"{column}{row}": str(row) for column, row in places})


def png(size: int) -> bytes:
    return samples.saved(_noise(size / 3), "PNG", compress_level=0)


def jpeg(size: int) -> bytes:
    return samples.saved(_noise(size / 0.6), "JPEG")  # noise takes 0.6 bytes a pixel


def _noise(pixels: float) -> Image.Image:
    side = math.isqrt(int(pixels))
    return Image.frombytes("RGB", (side, side), Random(0).randbytes(3 * side * side))
