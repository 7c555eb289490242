r"""Write a LaTeX formula as Unicode, wholly or not at all.

What a page shows by position, a line must show by brackets: `\frac{a+b}{c}` is `(a+b)/c`. The
converters on PyPI drop those, and commands that they do not know, and so give another formula.
"""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate, pairwise

from proteus_bot.telegram.rendering import latex_symbols as symbols

_MAX_LENGTH = 4000
_MAX_DEPTH = 12

_TOKEN = re.compile(
    r"\\(?:text(?:rm|bf|it|tt|sf)?|mbox|operatorname\*?|begin|end|tag) *"
    r"\{(?:[^{}\\$]|\\[%$&#_ ])*\}"
    r"|\\\\(?:\[[\d.]+[a-z]{2}\])?|\\[A-Za-z]+|\\.|\s+|.",
    re.DOTALL,
)
_ROWS = re.compile(
    r"(?:equation|displaymath|align(?:ed)?|gather(?:ed)?|split|multline|eqnarray)\*?"
)
_SCRIPTED = "".join(sign for table in symbols.SCRIPTS.values() for sign in table.values())
_UNIT = re.compile(rf"[0-9]+(?:\.[0-9]+)?|[^\W{_SCRIPTED}][\u0300-\u036f\u20d7]?|∞")
_FACTOR = re.compile(rf"(?:[d∂Δ][{_SCRIPTED}]*(?=\D))?(?:{_UNIT.pattern})[{_SCRIPTED}'!]*")
_OPENING, _CLOSING = "([{⟨⌊⌈", ")]}⟩⌋⌉"


class _NotSimple(Exception):
    pass


class _Kind(Enum):
    PLAIN = auto()
    SPACE = auto()
    LOOSE = auto()  # binds less tightly than a division: + = ,
    OPERATOR = auto()
    FUNCTION = auto()
    FRACTION = auto()
    ROOT = auto()
    GROUP = auto()
    OPEN_SCRIPT = auto()  # ends in ^x, so that what follows must stand apart


@dataclass(slots=True)
class _Piece:
    text: str
    kind: _Kind = _Kind.PLAIN


def to_unicode(latex: str) -> str | None:
    """The formula in plain characters, or None if any part of it has no faithful form."""
    if len(latex) > _MAX_LENGTH:
        return None
    try:
        text = _join(_Reader(latex).pieces(until=""))
    except _NotSimple:
        return None
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip()) or None


class _Reader:
    def __init__(self, latex: str) -> None:
        self._tokens = _TOKEN.findall(latex)[::-1]
        self._depth = 0
        self._line_break = "\n"
        self._in_matrix = False

    def pieces(self, until: str) -> list[_Piece]:
        pieces: list[_Piece] = []
        while self._peek() != until:
            if self._peek() in symbols.SCRIPTS:
                while pieces and pieces[-1].kind is _Kind.SPACE:
                    pieces.pop()
                base = pieces.pop() if pieces else _Piece("")
                if not base.text and pieces and pieces[-1].text.endswith(tuple(_SCRIPTED)):
                    raise _NotSimple  # a^2{}^3 is not a²³
                pieces.append(self._scripted(base))
            else:
                pieces.append(self._piece())
        del self._tokens[-1:]
        return pieces

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _skip_space(self) -> None:
        if self._peek().isspace():
            self._tokens.pop()

    def _piece(self) -> _Piece:
        self._depth += 1
        if not self._tokens or self._depth > _MAX_DEPTH:
            raise _NotSimple
        token = self._tokens.pop()
        piece = self._command(token) if token[0] == "\\" else self._character(token)
        self._depth -= 1
        return piece

    def _character(self, token: str) -> _Piece:
        if token.isspace():
            return _Piece(self._line_break if "\n" in token else " ", _Kind.SPACE)
        if token == "~" and self._peek().startswith("\\"):
            return _Piece(" ", _Kind.SPACE)
        if token == "{":
            return self._group(self._inline("}"))
        if token == "&":
            return _Piece(", ", _Kind.LOOSE) if self._in_matrix else _Piece(" ", _Kind.SPACE)
        if token in "}^_":
            raise _NotSimple
        return _Piece(token, _Kind.LOOSE if token in "+-−=<>,;≤≥≠≈" else _Kind.PLAIN)

    def _command(self, token: str) -> _Piece:
        if token in symbols.OPERANDS:
            if self._peek() == " " and "".join(self._tokens[-2:-1]).isalnum():
                self._tokens.pop()  # it only ends the command's name
            return _Piece(symbols.OPERANDS[token])
        if sign := symbols.MARKS.get(token):
            return _Piece(sign, _Kind.LOOSE if sign in "±∓" else _Kind.PLAIN)
        if token in symbols.RELATIONS:
            return _Piece(f" {symbols.RELATIONS[token]} ", _Kind.LOOSE)
        if token in symbols.OPERATORS:
            return _Piece(f" {symbols.OPERATORS[token]} ", _Kind.OPERATOR)
        if token in symbols.FUNCTIONS:
            return _Piece(symbols.FUNCTIONS[token], _Kind.FUNCTION)
        if token in symbols.SPACES:
            return _Piece(" ", _Kind.SPACE)
        if token in symbols.SIZES or token in symbols.LAYOUT:
            if token in symbols.SIZES and self._peek() == ".":
                self._tokens.pop()
            return _Piece("", _Kind.SPACE)
        if token.startswith("\\\\"):
            return _Piece("; " if self._in_matrix else "\n", _Kind.LOOSE)
        return self._named(token) if token.endswith("}") else self._with_arguments(token)

    def _named(self, token: str) -> _Piece:
        command, _, name = token[:-1].partition("{")
        if command.startswith("\\end"):
            raise _NotSimple
        if command.startswith("\\begin"):
            return self._environment(name)
        if command.startswith("\\tag"):
            return _Piece(f" [{name}]", _Kind.LOOSE)
        is_function = command.startswith("\\operatorname")
        return _Piece(name.replace("\\", ""), _Kind.FUNCTION if is_function else _Kind.PLAIN)

    def _with_arguments(self, token: str) -> _Piece:
        if token in symbols.FRACTIONS:
            above, below = (_bracketed(self._argument(), _FACTOR) for _ in range(2))
            return _Piece(f"{above}/{below}", _Kind.FRACTION)
        if token in symbols.BINOMIALS:
            return _Piece(f"C({self._argument()}, {self._argument()})", _Kind.FUNCTION)
        if token == "\\boxed":
            return self._group(self._argument_pieces())
        if token in symbols.FONTS:  # no group: \mathrm{m/s}^2 is m/s²
            return _Piece(self._argument())
        if token in symbols.ALPHABETS:
            letters = self._group(self._argument_pieces())
            style = symbols.ALPHABETS[token]
            return _Piece("".join(_styled(sign, style) for sign in letters.text), letters.kind)
        if token == "\\sqrt":
            return self._root()
        if token == "\\pmod":
            return _Piece(f" (mod {self._argument()})", _Kind.LOOSE)
        if token in symbols.ACCENTS and len(letter := self._argument()) == 1:
            return _Piece(letter + symbols.ACCENTS[token])
        if token == "\\not":
            negated = unicodedata.normalize("NFC", f"{self._argument()}\u0338")
            if len(negated) == 1:
                return _Piece(f" {negated} ", _Kind.LOOSE)
        raise _NotSimple

    def _inline(self, until: str) -> list[_Piece]:
        outer, self._line_break = self._line_break, " "
        pieces = self.pieces(until)
        self._line_break = outer
        return pieces

    def _argument_pieces(self) -> list[_Piece]:
        self._skip_space()
        if self._peek() != "{":
            if self._peek() in tuple("([-+") or self._peek() in symbols.SIZES:
                raise _NotSimple  # x^(n+1) and x^-1 do not mean what TeX would make of them
            return [self._piece()]
        self._tokens.pop()
        return self._inline("}")

    def _argument(self) -> str:
        return _join(self._argument_pieces()).strip()

    def _group(self, pieces: list[_Piece]) -> _Piece:
        solid = [piece for piece in pieces if piece.kind is not _Kind.SPACE]
        if len(solid) == 1 and solid[0].text != ",":  # 1{,}000 is one number
            return solid[0]
        text = _join(pieces)
        is_compound = len(solid) > 1 and any(piece.kind is not _Kind.PLAIN for piece in solid)
        if is_compound or (len(solid) > 1 and self._peek() == "^" and not text.isalpha()):
            return _Piece(text.strip(), _Kind.GROUP)
        return _Piece(text)

    def _root(self) -> _Piece:
        index = "2"
        if self._peek() == "[":
            self._tokens.pop()
            index = _join(self._inline("]")).strip()
        radicand = _bracketed(self._argument(), _UNIT)
        if sign := {"2": "√", "3": "∛", "4": "∜"}.get(index):
            return _Piece(sign + radicand, _Kind.ROOT)
        if raised := _script("^", index):
            return _Piece(f"({raised}√{radicand})")
        raise _NotSimple

    def _environment(self, name: str) -> _Piece:
        outer, self._in_matrix = self._in_matrix, name in symbols.MATRICES
        if not (self._in_matrix or _ROWS.fullmatch(name)):
            raise _NotSimple
        end = f"\\end{{{name}}}"
        text = _join(self._inline(end) if self._in_matrix else self.pieces(end))
        if self._in_matrix:
            brackets = symbols.MATRICES[name]
            cells = re.sub(r",? ?(, |; )", r"\1", " ".join(text.split()))
            text = cells.removesuffix(";").join(brackets)
        self._in_matrix = outer
        return _Piece(text)

    def _scripted(self, base: _Piece) -> _Piece:
        scripts: dict[str, str] = {}
        while (mark := self._peek()) in symbols.SCRIPTS:
            self._tokens.pop()
            self._skip_space()
            ahead = "".join(self._tokens[:-4:-1])
            if mark in scripts or re.match(r"[0-9]\.?[0-9]|[a-z][a-z0-9]{2}", ahead):
                raise _NotSimple  # TeX takes one character of 2^10 or v_max, and the writer all
            scripts[mark] = self._argument()
            if self._peek() == " " and "".join(self._tokens[-2:-1]) in symbols.SCRIPTS:
                self._tokens.pop()
        text = base.text
        is_compound = base.kind in (_Kind.FRACTION, _Kind.ROOT, _Kind.GROUP, _Kind.OPEN_SCRIPT)
        if is_compound or text.endswith(tuple(symbols.SCRIPTS["^"].values())):
            text = _bracketed(text, _UNIT)
        is_open = False
        for mark, script in sorted(scripts.items(), reverse=True):
            small = None if is_open else _script(mark, script)
            text += small or mark + (script if len(script) == 1 else _bracketed(script, _UNIT))
            is_open = not small
        if base.kind in (_Kind.FUNCTION, _Kind.LOOSE, _Kind.OPERATOR):
            return _Piece(f"{text} " if is_open else text, base.kind)
        return _Piece(text, _Kind.OPEN_SCRIPT if is_open else _Kind.PLAIN)


def _join(pieces: list[_Piece]) -> str:
    """Put pieces in a line, with brackets or a space wherever two would run into one."""
    edge = _Piece("", _Kind.LOOSE)
    solid = [edge, *(piece for piece in pieces if piece.kind is not _Kind.SPACE), edge]
    for before, piece in pairwise(solid):
        if before.text.strip() in ("/", "÷") and piece.kind is _Kind.LOOSE:
            piece.kind = _Kind.PLAIN  # the sign of a divisor
    neighbours = zip(solid, solid[2:], strict=False)
    texts = []
    for piece in pieces:
        texts.append(piece.text if piece.kind is _Kind.SPACE else _fit(piece, *next(neighbours)))
    return "".join(texts)


def _fit(piece: _Piece, before: _Piece, after: _Piece) -> str:
    text = piece.text
    starts = before.kind is _Kind.LOOSE or before.text in tuple(_OPENING)
    ends = after.kind is _Kind.LOOSE or after.text.startswith((*_CLOSING, "."))
    if piece.kind is _Kind.FRACTION:
        above, _, below = text.partition("/")
        if before.text.isdecimal() and (above + below).isdecimal():  # a mixed number
            return f"{_script('^', above) or above}⁄{_script('_', below) or below}"
        return text if starts and ends else f"({text})"
    if piece.kind is _Kind.GROUP:
        is_alone = all(side.kind is _Kind.LOOSE and side.text in "=" for side in (before, after))
        return text if is_alone else _bracketed(text, _FACTOR)
    if piece.kind is _Kind.ROOT:
        is_closed = text.endswith(")") and after.text not in ("!", "'")
        return text if ends or is_closed or after.kind is _Kind.OPERATOR else f"({text})"
    if piece.kind is _Kind.FUNCTION:
        is_called = after.text in ("(", "[") or after.kind is _Kind.FRACTION
        return ("" if starts else " ") + text + ("" if ends or is_called else " ")
    return f"{text} " if piece.kind is _Kind.OPEN_SCRIPT and not ends else text


def _bracketed(text: str, bare: re.Pattern[str]) -> str:
    """`text` in brackets, unless it is `bare` or in a pair of them already."""
    depths = accumulate((sign in "([") - (sign in ")]") for sign in text[:-1])
    is_enclosed = text.startswith("(") and text.endswith(")") and all(depths)
    return text if is_enclosed or bare.fullmatch(text) else f"({text})"


def _script(mark: str, text: str) -> str | None:
    table, signs = symbols.SCRIPTS[mark], text.replace(" ", "")
    return "".join(table[sign] for sign in signs) if set(signs) <= table.keys() else None


def _styled(sign: str, style: str) -> str:
    if not sign.isalpha():
        return sign
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(sign, ""))
    for name in (f"MATHEMATICAL {style} {letter}", f"{style} {letter}"):
        try:
            return unicodedata.lookup(name)
        except KeyError:
            continue
    raise _NotSimple
