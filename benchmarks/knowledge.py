"""What a folder of documents costs to index, open and search."""

import asyncio
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

from proteus_bot import Knowledge
from tests.documents.samples import pdf

PAGES = 1000
_LINES_A_PAGE, _WORDS_A_LINE = 40, 12  # about 3,000 characters
_PAGES_A_PDF = 100
_QUERIES = 200
_ENGLISH_LETTERS = (
    "e" * 12 + "t" * 9 + "ao" * 8 + "in" * 7 + "shr" * 6 + "dl" * 4 + "cumwfgyp" * 2 + "bvk"
)
# What a bot without knowledge imports is loaded before the clock starts.
_START = """
import asyncio, sys, time
import proteus_bot.llm, proteus_bot.logs
async def main():
    began = time.perf_counter()
    from proteus_bot import Knowledge
    async with Knowledge(sys.argv[1], index_dir=sys.argv[2]):
        print(time.perf_counter() - began)
asyncio.run(main())
"""


def prose(pages: int) -> list[str]:
    """Made-up words that are as unevenly used as real ones, the short ones most."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices(_ENGLISH_LETTERS, k=2 + len(str(n)) + n % 3)) for n in range(50_000)
    ]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def line() -> str:
        return " ".join(chance.choices(words, cum_weights=zipf, k=_WORDS_A_LINE)) + "."

    return ["\n".join(line() for _ in range(_LINES_A_PAGE)) for _ in range(pages)]


def as_pdfs(folder: Path, pages: list[str]) -> None:
    for first in range(0, len(pages), _PAGES_A_PDF):
        (folder / f"{first}.pdf").write_bytes(pdf(pages[first : first + _PAGES_A_PDF]))


def as_small_files(folder: Path, pages: list[str]) -> None:
    for number, page in enumerate(pages):
        (folder / f"{number}.md").write_text(page)


async def index_and_search(folder: Path, data: Path, pages: list[str]) -> tuple[float, list[float]]:
    chance, searches = random.Random(1), []
    began = time.perf_counter()
    async with Knowledge(folder, index_dir=data) as knowledge:
        indexing = time.perf_counter() - began
        for _ in range(_QUERIES):
            query = chance.choice(chance.choice(pages).splitlines())
            began = time.perf_counter()
            found = await knowledge.search(query)
            searches.append(time.perf_counter() - began)
            if not any(query in passage.text for passage in found):
                raise RuntimeError(f"The search missed {query!r}.")
    return indexing, sorted(searches)


def measure(write: Callable[[Path, list[str]], None], count: int) -> list[float]:
    pages = prose(count)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        write(Path(folder), pages)
        indexing, searches = asyncio.run(index_and_search(Path(folder), Path(data), pages))
        command = [sys.executable, "-c", _START, folder, data]
        start = statistics.median(float(subprocess.check_output(command)) for _ in range(3))
        megabytes = sum(file.stat().st_size for file in Path(data).rglob("*")) / 2**20
    median, slow = statistics.median(searches), searches[len(searches) * 95 // 100]
    return [indexing, median * 1000, slow * 1000, start, megabytes]


def table(pages: int) -> Iterator[str]:
    """The lines of a Markdown table, each as it is measured."""
    yield "| Folder | Pages | First index, s | Search, ms | 95%, ms | Later start, s | Index, MB |"
    yield "|---" + "|--:" * 6 + "|"
    for name, write in (("PDFs of 100 pages", as_pdfs), ("A file for each page", as_small_files)):
        for count in (pages, 10 * pages):
            figures = " | ".join(f"{figure:.3g}" for figure in measure(write, count))
            yield f"| {name} | {count:,} | {figures} |"
