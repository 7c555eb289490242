r"""Hide from the parser the syntax that CommonMark would swallow but a chat reader needs.

In an answer, `<div>`, `&amp;`, `[Note]: x` and `C:\Users\*` are meant as written. An inert
character after the first one of each makes it ordinary text, and the Markdown around it still
works. Shields are control characters, which cleaned text never holds, and they are taken out of
everything that is written, so one that lands in code does no harm.
"""

import re

_INERT = "\x01"
_PIPE = "\x02"

_NEEDS_INERT = re.compile(
    r"""
      <                                 # HTML
    | &(?=\#?\w{1,32};)                 # a character reference
    | \](?=:)                           # a link definition or a footnote
    | \\(?:[^\W_][\w.-]*+\\)+           # the last backslash of a Windows path
    | :\\(?=\*)
    | \\(?![*_`\#~|>$])                 # LaTeX, a regular expression: not an escape of markup
    | :(?=\*\*\w) | ：(?=\*\*\w) | 。(?=\*\*\w)  # CommonMark does not close bold in **Note:**text
    """,
    re.VERBOSE,
)
_PYTHON_PROMPT = re.compile(r"^(?=>>> )", re.MULTILINE)
_CODE_SPAN = re.compile(r"`[^`\n]+`")
# The parser pads each short row to the header's width, which is quadratic with no cap on columns.
_TOO_MANY_COLUMNS = re.compile(r"(?:\|[ :]*+-[-: ]*+){25,}")


def shield(markdown: str) -> str:
    markdown = _NEEDS_INERT.sub(lambda found: found[0] + _INERT, markdown)
    if ">>> " in markdown:
        markdown = _PYTHON_PROMPT.sub(_INERT, markdown)
    if "|" in markdown:
        markdown = _CODE_SPAN.sub(_hide_pipes, markdown)
        markdown = _TOO_MANY_COLUMNS.sub(_hide_pipes, markdown)
    return markdown


def unshield(text: str) -> str:
    return text.replace(_INERT, "").replace(_PIPE, "|")


def _hide_pipes(found: re.Match[str]) -> str:
    # A pipe that the author escaped is already safe in a table, where the parser unescapes it.
    return found[0].replace("|", _PIPE).replace("\\" + _PIPE, "\\|")
