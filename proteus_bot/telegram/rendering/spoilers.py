"""Find spoilers, and tell their bars from a logical or and from the norm of a vector."""

import re
from collections.abc import Iterator

from proteus_bot.telegram.rendering.lifted import ESCAPED_BARS, Lifted, Role
from proteus_bot.telegram.rendering.shielding import is_spaced_letter

_TAGS = {
    "<tg-spoiler>": "</tg-spoiler>",
    "<spoiler>": "</spoiler>",
    '<span class="tg-spoiler">': "</span>",
    "<span class='tg-spoiler'>": "</span>",
    ">!": "!<",
}
_MARK = re.compile(
    "|".join(
        [r"(?<!\\)\|{2,}+", ESCAPED_BARS, r"(?<!\S)>!(?![\[=])"]
        + [re.escape(tag) for tag in (*_TAGS, *_TAGS.values()) if tag != ">!"]
    )
)
_INTRODUCTION = re.compile(r"(?:\A|\n|[:：?？])[ *>-]*\Z")
_CLAUSE_END = re.compile(r" *+(?:\n|\Z|[.,。，]|[*_)]++(?!\w))")
_NEXT_OPERAND = re.compile(r"\w++\|\|")
_VECTOR = re.compile(r"[u-z][₀-₉]?|[A-Za-z]{1,2}(?: ?[-+−×] ?[A-Za-z]{1,2})+")
_SYMBOLS = re.compile(r"(?=.*[^\W\d])(?!.*[A-Za-z]{3})[ -~α-ω₀-₉−]{1,20}")
_SQL_SEPARATOR = re.compile(r" ?'\W{0,8}' ?")  # as in first ||' '|| last
_OPERATOR = re.compile(r"[²₁₂∞^]|_[\w{]| ?[=≤≥≈·×]| [<>+*/] ")


def has_opening(markdown: str) -> bool:
    marks = _MARK.finditer(markdown.replace("\\|\\|", ESCAPED_BARS))
    return any(_opens(mark.string, mark) for mark in marks)


def find_spoilers(prose: str, is_partial: bool) -> Iterator[Lifted]:
    """The starts and ends of spoilers. In a partial answer, the last may have no end yet."""
    opening: re.Match[str] | None = None
    for mark in _MARK.finditer(prose):
        if opening and opening[0] in _TAGS:
            if mark[0] == _TAGS[opening[0]]:
                yield from _spoiler(prose, opening.span(), mark.span())
                opening = None
        elif opening and _is_bars(mark) and _closes(prose, opening, mark):
            if not _is_notation(prose, opening, mark):
                yield from _spoiler(prose, _inner_bars(opening, True), _inner_bars(mark, False))
            opening = None
        elif _opens(prose, mark):
            opening = mark
        elif (
            opening
            and _is_bars(mark)
            and (prose[opening.end()] == " " or prose[mark.start() - 1] != " ")
        ):
            opening = None  # a chain of alternatives
    if opening and is_partial:
        yield from _spoiler(prose, opening.span(), (len(prose), len(prose)))


def _is_bars(mark: re.Match[str]) -> bool:
    return mark[0] == ESCAPED_BARS or mark[0] in ("||", "|||")


def _inner_bars(mark: re.Match[str], is_opening: bool) -> tuple[int, int]:
    """Of three bars, the outer one is the edge of a table's cell."""
    start, end = mark.span()
    if len(mark[0]) != 3:
        return start, end
    return (start + 1, end) if is_opening else (start, end - 1)


def _is_introduced(prose: str, start: int) -> bool:
    return bool(_INTRODUCTION.search(prose, max(start - 8, 0), start))


def _opens(prose: str, mark: re.Match[str]) -> bool:
    if not _is_bars(mark):
        return mark[0] in _TAGS
    before, after = prose[mark.start() - 1 : mark.start()], prose[mark.end() : mark.end() + 1]
    if not after.strip():
        return _is_introduced(prose, mark.start())
    if len(mark[0]) == 3:
        return True
    return not (is_spaced_letter(before) or before in tuple(")]`'\"") or after in ")],;=")


def _closes(prose: str, opening: re.Match[str], mark: re.Match[str]) -> bool:
    if prose[mark.start() - 1].isspace():
        is_cell_end = prose.startswith(" |", mark.end())
        return is_cell_end or bool(_CLAUSE_END.match(prose, mark.end()))
    following = prose[mark.end() : mark.end() + 1]
    return not (is_spaced_letter(following) and _NEXT_OPERAND.match(prose, mark.end()))


def _is_notation(prose: str, opening: re.Match[str], closing: re.Match[str]) -> bool:
    inside = prose[opening.end() : closing.start()]
    if not inside.strip() or _SQL_SEPARATOR.fullmatch(inside):
        return True
    if len(inside) <= 20 and _SYMBOLS.fullmatch(inside) and _OPERATOR.match(prose, closing.end()):
        return True
    if len(inside) == 1 and inside.islower():
        is_operand = prose.endswith(("|| ", "= ", "× ", "· ", "/ ", "+ "), 0, opening.start())
        if is_operand or prose.startswith(" ||", closing.end()):
            return True
    return bool(_VECTOR.fullmatch(inside)) and not _is_introduced(prose, opening.start())


def _spoiler(prose: str, opening: tuple[int, int], closing: tuple[int, int]) -> Iterator[Lifted]:
    inside = prose[opening[1] : closing[0]]
    start = opening[1] + len(inside) - len(inside.lstrip(" "))
    inside = inside.strip(" ")
    yield Lifted(opening[0], start, Role.SPOILER_START)
    if "\n" not in inside:  # in a table, a bar would put the rest in another cell
        for bar in re.finditer(r"\\?\|", inside):
            yield Lifted(start + bar.start(), start + bar.end(), Role.TEXT, "|")
    if closing[1] > closing[0]:
        yield Lifted(start + len(inside), closing[1], Role.SPOILER_END)
