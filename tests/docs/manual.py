"""Finds the manual's pages and their code blocks."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.kit import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"

# Fences of every language are matched, so that a comment in one is not taken for a heading.
HEADING_OR_FENCE = re.compile(
    r"^#+ (?P<heading>[^\n]*)|^ *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    heading: str
    language: str
    code: str

    @property
    def has_tests(self):
        return bool(re.search(r"(?m)^ *(async )?def test_", self.code))


def key_of(page, heading, number):
    return f"{page}: {heading}" + (f" ({number})" if number > 1 else "")


def blocks_of(page):
    text, heading = page.read_text(), ""
    for match in HEADING_OR_FENCE.finditer(text):
        if match["heading"]:
            heading = match["heading"]
        else:
            line = text.count("\n", 0, match.start("code")) + 1
            language = match["language"].strip().lower()
            yield Block(page, line, heading, language, textwrap.dedent(match["code"]))


def examples_of(page):
    counts = Counter()
    for block in blocks_of(page):
        if block.language.startswith("py"):
            counts[block.heading] += 1
            yield key_of(page.name, block.heading, counts[block.heading]), block


# The tutorial's blocks build on each other, so test_tutorial.py runs them, in order.
BLOCKS = {key: block for page in PAGES if page != TUTORIAL for key, block in examples_of(page)}
