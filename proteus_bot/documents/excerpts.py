"""How text from a file stands in a prompt: whole, or as a stub and excerpts."""

import json
import re
from itertools import islice

from proteus_bot.documents.reading import Document
from proteus_bot.llm.messages import beginning_of, text_tokens
from proteus_bot.messaging.headers import escape_headers, unescape_headers

PAGE = re.compile(r"^--- Page (\d+) ---$", re.MULTILINE)
_OPENS = r"^[ >*+\d.)-]*+(?=`{3,}+[^`\n]*+$|~{3})|(?<!`)(?=`{3,}+\w++$)"
_CLOSES = r"^[ >]*+(?P=fence)|(?P=fence)$|\Z"
CODE = rf"(?m:(?:{_OPENS})(?P<fence>`++|~++)(?s:.*?)(?:{_CLOSES}))|`[^`\n]++`"
"""A block or a span of it in Markdown, for a pattern that must leave code as it is."""
_MOST_HEADINGS = 10_000


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def stub(what: str, part_id: str) -> str:
    return f"[{what} is on the shelf as {part_id}.]"


def page_mark(number: int) -> str:
    return f"--- Page {number} ---"


def text_of(document: Document) -> str:
    if not document.is_paged:
        return "\n".join(document.pages)
    scanned = set(document.scanned)
    return "\n".join(
        f"{page_mark(number)}\n{'(A scanned page) ' if number in scanned else ''}{page}"
        for number, page in enumerate(document.pages, 1)
    )


def whole_file(title: str, text: str) -> str:
    return f"[File {title}]\n{escape_headers(text)}\n[End of file]"


def text_within(whole: str) -> str:
    """Undoes `whole_file`."""
    return unescape_headers(whole[whole.index("\n") + 1 : whole.rindex("\n")])


def excerpts(about: str, body: str) -> str:
    """`about` completes "Excerpts". What is in `body` must be escaped."""
    return f"[Excerpts {about}]\n{body}\n[End of excerpts]"


def outline_and_beginning(text: str, tokens: float) -> str:
    """It goes through the whole text, so call it in a thread."""
    outline = _outline(text, tokens / 3)
    beginning = beginning_of(text, tokens - text_tokens(outline))
    beginning = beginning[: beginning.rfind("\n", len(beginning) // 2) + 1] or beginning
    first = "its outline, with where each heading starts, and then its" if outline else "its"
    about = f"of it: {first} first {len(beginning)} characters. You have not seen the rest"
    return excerpts(about, escape_headers(f"{outline}\n\n{beginning}".strip()))


def _outline(text: str, tokens: float) -> str:
    """The deepest levels give way first, and then all but every so many, so it spans the text."""
    from proteus_bot.documents.sections import headings  # slow to import, and seldom needed

    found = [
        (level, f"{start}: {'#' * level} {title[:80]}")
        for start, level, title in islice(headings(text), _MOST_HEADINGS)
    ]
    levels = sorted({level for level, _ in found})
    while (size := sum(text_tokens(line) + 1 for _, line in found)) > tokens:
        upper = [one for one in found if one[0] < levels[-1]]
        if len(upper) > 2:
            found, levels = upper, levels[:-1]
        else:
            found = found[:: int(size / max(tokens, 1)) + 1] if len(found) > 1 else []
    return "\n".join(line for _, line in found)
