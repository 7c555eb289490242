r"""Hide from the parser the syntax that CommonMark would swallow but a chat reader needs.

In an answer, `<div>`, `&amp;`, `[Note]: x` and `C:\Users\*` are meant as written. An inert
character after the first one of each makes it ordinary text, and the Markdown around it still
works. Shields are control characters, which cleaned text never holds, and they are taken out of
everything that is written, so one that lands in code does no harm.
"""

import re
from unicodedata import category

import pyromark

PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)

_INERT = "\x01"
_PIPE = "\x02"

_NEEDS_INERT = re.compile(
    r"""
      <                                 # HTML
    | &(?=\#?\w{1,32};)                 # a character reference
    | \](?=:)                           # a link definition or a footnote
    | \\(?:[^\W_][\w.-]*+\\)+           # the last backslash of a Windows path
    | :\\(?=\*)
    | \$(?=_)                           # a shell's variable
    | \\(?![*_`\#~|>$])                 # LaTeX, a regular expression: not an escape of markup
    | :(?=\*\*\w)                       # CommonMark does not close bold in **Note:**text
    """,
    re.VERBOSE,
)
_PYTHON_PROMPT = re.compile(r"^(?=>>> )", re.MULTILINE)
# Lines of bare algebra, in which a sign that opens one is no bullet and underlines no heading.
_ALGEBRA = r"(?:[-+*/^=<>()\d .,×·−²³]|[^\W\d_]{1,2}+(?![^\W\d_]))++$"
_WORKING = re.compile(
    rf"^(?![-+*>\s]|\d+[.)] )(?=.*[-+=^\d]){_ALGEBRA}(?:\n{_ALGEBRA})+", re.MULTILINE
)
_OPENING_SIGN = re.compile(r"\n(?=[-+=>])")
_CODE_SPAN = re.compile(r"`[^`\n]+`")
# The parser pads each short row to the header's width, which is quadratic with no cap on columns.
_TOO_MANY_COLUMNS = re.compile(r"(?:\|[ :]*+-[-: ]*+){25,}")

# From Thai on, scripts put no space between a word and what follows it.
_UNSPACED = re.compile(r"[^\x00-\u0dff\u1d00-\u2e7f\ufe00-\ufe0f\U0001d000-\U0001ffff]")
_DELIMITERS = re.compile(r"[*~](?<=[^\s*~\\].)[*~]*+(?=\S)")
_ONE_DELIMITER = re.compile(r"\*+|~+")
_NEVER_FIRST = ".,;:!?/。，、；：！？～"


def shield(markdown: str) -> str:
    if _OPENING_SIGN.search(markdown):
        markdown = _WORKING.sub(lambda lines: _OPENING_SIGN.sub(f"\n{_INERT}", lines[0]), markdown)
    markdown = _NEEDS_INERT.sub(lambda found: found[0] + _INERT, markdown)
    if ">>> " in markdown:
        markdown = _PYTHON_PROMPT.sub(_INERT, markdown)
    if not markdown.isascii() and _UNSPACED.search(markdown):
        markdown = _DELIMITERS.sub(_free_emphasis, markdown)
    return hide_pipes(markdown)


def hide_pipes(markdown: str) -> str:
    if "|" in markdown:
        markdown = _CODE_SPAN.sub(_hide_pipes, markdown)
        markdown = _TOO_MANY_COLUMNS.sub(_hide_pipes, markdown)
    return markdown


def unshield(text: str) -> str:
    return text.replace(_INERT, "").replace(_PIPE, "|")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def is_spaced_letter(character: str) -> bool:
    """Whether markup right after `character` would be in the middle of a word."""
    return character.isalnum() and not is_unspaced(character)


def _free_emphasis(found: re.Match[str]) -> str:
    """CommonMark wants a space outside emphasis that has punctuation inside: `是**「这」**的`."""
    run, before, after = found[0], found.string[found.start() - 1], found.string[found.end()]
    if before.isascii() and after.isascii():  # as in **缓存(Cache)**API, but not in (a+b)**n
        _, opening, inside = found.string[max(found.start() - 60, 0) : found.start()].rpartition(
            run
        )
        if not (opening and is_unspaced(inside[:1]) and inside[0].isalpha() and after.isalpha()):
            return run
    if run == "~":
        return run
    apart = _INERT.join(_ONE_DELIMITER.findall(run))
    is_letter_before, is_letter_after = (category(c)[0] in "LNMC" for c in (before, after))
    if is_letter_before and not is_letter_after:
        is_product = run == "*" and after == "("
        may_open = after not in _NEVER_FIRST and category(after) not in ("Pe", "Pf")
        return apart + _INERT if may_open and not is_product else run
    if is_letter_after and not is_letter_before:
        return run if category(before) in ("Ps", "Pi") else _INERT + apart
    return apart if is_letter_before else run


def _hide_pipes(found: re.Match[str]) -> str:
    # A pipe that the author escaped is already safe in a table, where the parser unescapes it.
    return found[0].replace("|", _PIPE).replace("\\" + _PIPE, "\\|")
