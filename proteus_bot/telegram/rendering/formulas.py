r"""Find formulas, and tell them from prices, shell variables and escaped brackets.

`$` and `\[` have other uses, so the less clearly a delimiter is set, the more the text inside
must look like mathematics. What is in doubt is left to the Markdown parser.
"""

import re
from collections.abc import Iterator

from proteus_bot.telegram.rendering.lifted import Lifted, Role
from proteus_bot.telegram.rendering.shielding import is_unspaced

# No body runs past the next opening of its own kind, which keeps the search linear.
_CANDIDATE = re.compile(
    r"""
      https?://[!-~]++
    | (?<![\w\\]) (?:[A-Z]:\\(?!begin)\w|\\\\(?=[\w.-]++\\[\w-]++\$)) [!-~]++  # a Windows path
    | (?<![\w/\\]) s/[^/\s]++/[^/\s]*+/                                     # a command of sed
    | \\[\\$] | \${3,}+
    | (?P<opening>
          \$\$  (?=(?P<dollars> (?:[^$`\\]|\\[^`]|\$(?!\$))*+ ) (?P<dollars_end>\$\$(?!\$))?)
        | \$    (?=(?P<dollar>  (?:[^$`\\]|\\[^`])*+ )          (?P<dollar_end>\$)?)
        | \\\(  (?=(?P<round>   (?:[^`\\]|\\[^`()])*+ )         (?P<round_end>\\\))?)
        | \\\[  (?=(?P<square>  (?:[^`\\]|\\[^`\[\]])*+ )       (?P<square_end>\\\])?)
        | \\begin\{(?P<name>
              (?:equation|align|alignat|gather|multline|eqnarray)\*?
            | aligned|gathered|split|displaymath|cases|array|[pbBvV]?matrix
          )\}
          (?=(?P<environment> (?:[^`\\]|\\(?!(?:begin|end)\{(?P=name)\})[^`])*+ )
             (?P<environment_end>\\end\{(?P=name)\})?)
      )
    """,
    re.VERBOSE,
)
_KINDS = {"$$": "dollars", "$": "dollar", "\\(": "round", "\\[": "square"}
_MAX_MARGIN = 40

_MARGIN = re.compile(r"(?:[ >]|[-*+] |[0-9]+[.)] )*+")
_BLANK_LINE = re.compile(r"\n[ >]*+\n")
_UNCLOSED_END = re.compile(r"\n[ >]*+\n|\|\||<[a-z]|>!|\Z")  # a spoiler may follow
_COMMAND = re.compile(r"\\(?:[A-Za-z]{2,}|[|{%$,])")
_NOT_WORDS = re.compile(
    r"\\(?:text|math|operator|mbox|begin|end)\w*+\{[^{}]*+\}|[_^]\{[^{}]*+\}|\\[A-Za-z]++"
    r"|\b(?:log|ln|sin|cos|tan|exp|mod|min|max|lim|d[a-z])\b"
)
_PROSE = re.compile(r"[\w,.:] ++[^\W\d_]{2}|[^\W\d_]{2}[,.:]?\s++\w|[。，、；：]")
_SENTENCE = re.compile(r"[^\W\d_]{3} [^\W\d_]{2,}+ [^\W\d_]{2}|[。，]|\*\*|^#", re.MULTILINE)
_EVIDENCE = re.compile(r"[\^_=<>]|\A[^\W\d]'*\Z|[A-Za-z)] ?[-+*/(,] ?[\w(]|\d ?[-+*/] ?[\w(]")
_CODE_OR_PRICE = re.compile(
    r"""["#@]|\*\*|\A[?!*/.,;:')\]]|[/:;(\[]\Z|[^^_][-+*]\Z|\A\w{5,}\Z(?<=[A-Za-z]{5})"""
    r"|\A[A-Z]{2,}+_[A-Z]{2}|\A[0-9][^=^_]*?[A-Za-z]{4}"
)
_PRICE_IN_A_CELL = re.compile(r"[0-9][\w.,]*+(?: ++\||\|[0-9.,]*+\Z)")
_PATTERN = re.compile(r"\\[dwsDWS.*+?1-9](?![A-Za-z])|\.[*+]|\[\^|\][*+]\Z|[a-z]{2}\\\|[a-z]{2}")
_ATTACHED = re.compile(r"\\[A-Za-z]{2}|[_^](?:\{|\\|[\w+*-]{1,2}\Z)|[\d.]++ ?\\[A-Za-z]{2}")
_WORD_GOES_ON = re.compile(r"(?!(?:th|st|nd|rd|s)\b)[A-Za-z0-9{]|_\w|\([a-z]{2,}+[ )]")


def find_formulas(markdown: str, prose: str, is_partial: bool) -> Iterator[Lifted]:
    """The formulas of `markdown`, of which `prose` is a copy with its code blanked out."""
    position = 0
    while found := _CANDIDATE.search(prose, position):
        formula = _formula(markdown, found, is_partial) if found["opening"] else None
        position = formula.end if formula else found.end()
        if formula:
            yield formula


def _formula(markdown: str, found: re.Match[str], is_partial: bool) -> Lifted | None:
    kind = _KINDS.get(found["opening"], "environment")
    start, end = found.start(), found.end(f"{kind}_end")
    body = markdown[found.end() : found.end(kind)]
    line = markdown[max(start - _MAX_MARGIN, 0) : start].rpartition("\n")[2]
    starts_line = bool(_MARGIN.fullmatch(line))
    is_set_apart = starts_line or (end >= 0 and body.rstrip(" >").endswith("\n"))
    is_block = kind != "dollar" and is_set_apart and body.lstrip(" ").startswith("\n")
    if end < 0:  # cut off, or still being written
        is_growing = is_partial and found.end(kind) >= len(markdown) - 1 and "\n" not in body
        if is_block or (is_growing and re.search(r"[\\^]|_\{", body)):
            rest = _UNCLOSED_END.split(body, maxsplit=1)[0]
            text = found["opening"] + _unquoted(rest, line)
            return Lifted(start, found.end() + len(rest), Role.TEXT, text)
        return None
    body = _unquoted(body, line)
    if not body.strip():
        return None
    if _BLANK_LINE.search(body.strip()) and (
        kind in ("dollar", "round") or _SENTENCE.search(_NOT_WORDS.sub("", body))
    ):
        return None
    if kind == "environment":
        body = found["opening"] + body + found["environment_end"]
    elif kind in ("dollar", "dollars"):
        if not (is_block or _is_between_dollars(body, line, markdown[end : end + 20])):
            return None
    elif not is_block:
        is_alone = starts_line and markdown[end : end + 1] in "\n"
        if not _is_between_brackets(body, is_usual=kind == "round" or is_alone):
            return None
    return Lifted(start, end, Role.FORMULA, body.strip())


def _unquoted(body: str, line: str) -> str:
    """`body` without the margin of the quote or list that it is in. Any other `>` is a sign."""
    if "\n" not in body:
        return body
    margin = _MARGIN.match(line)
    depth = margin[0].count(">") if margin else 0
    return re.sub(rf"\n(?: *+>){{0,{depth}}} *", "\n", body)


def _is_between_dollars(body: str, before: str, after: str) -> bool:
    inner = body.strip()
    if re.match("[A-Za-z0-9]", before[-1:]) or _WORD_GOES_ON.match(after):
        return inner == body and bool(_ATTACHED.match(body))  # H$_2$O, 5$\mu$m
    if before.rstrip().endswith("|") and _PRICE_IN_A_CELL.match(body):
        return False
    words = _NOT_WORDS.sub("+", inner)
    if _COMMAND.search(inner):
        return not (inner[0].isdigit() and inner != body and _SENTENCE.search(words))
    if inner in tuple("+-*/=<>"):
        return inner == body and inner != "/"
    is_balanced = sum(map(inner.count, "([{")) == sum(map(inner.count, ")]}"))
    if not is_balanced or _PROSE.search(words) or _CODE_OR_PRICE.search(inner.replace("{**}", "x")):
        return False
    if any(map(is_unspaced, words)) and (inner[0].isdigit() or "=" not in inner):
        return False
    if inner == body:
        return "\n" not in body or bool(re.search(r"[=^]|[A-Za-z] *\n[-+] ", body))
    is_even = body[0].isspace() and body[-1].isspace()
    follows_amount = before.rstrip()[-1:].isdigit()
    return is_even and not follows_amount and bool(_EVIDENCE.search(inner))


def _is_between_brackets(body: str, *, is_usual: bool) -> bool:
    if _PATTERN.search(body.replace("\\\\", " ")):
        return False
    if _COMMAND.search(body) or re.search("[=^]", body):
        return True
    words = _NOT_WORDS.sub("+", body)
    if _PROSE.search(words) or re.fullmatch(r"[A-Za-z][a-z]{3,}", body):
        return False
    if body.startswith(" ") or is_usual:
        return True
    return len(body) > 1 and bool(_EVIDENCE.search(body))
