"""Finds the manual's pages and their Python blocks."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.kit import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Fences of every language are matched, so that a comment in one is not taken for a heading.
HEADING_OR_FENCE = re.compile(
    r"^#+ (?P<heading>[^\n]*)|^ *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    code: str

    @property
    def has_tests(self):
        return bool(re.search(r"(?m)^ *(async )?def test_", self.code))


def key_of(page, heading, number):
    return f"{page}: {heading}" + (f" ({number})" if number > 1 else "")


def blocks_of(page):
    text, heading, counts = page.read_text(), "", Counter()
    for match in HEADING_OR_FENCE.finditer(text):
        if match["heading"]:
            heading = match["heading"]
        elif match["language"].strip().lower().startswith("py"):
            counts[heading] += 1
            line = text.count("\n", 0, match.start("code")) + 1
            block = Block(page, line, textwrap.dedent(match["code"]))
            yield key_of(page.name, heading, counts[heading]), block


BLOCKS = {key: block for page in PAGES for key, block in blocks_of(page)}
