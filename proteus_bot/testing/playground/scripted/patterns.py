"""Short, readable strings that match a regular expression.

The libraries for this draw at random from all printable characters, which suits no example.
"""

import itertools
import re
import string
import warnings
from collections.abc import Iterator, Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_PLAIN = string.ascii_lowercase + string.ascii_uppercase + "1234567890 _-." + string.punctuation
_MIXED = "aA1!"  # for lookaheads that ask for one of each kind
_MOST_REPEATS = 4000
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
# Pydantic's and JavaScript's spellings that Python lacks. A class may shrink to one member.
_FOREIGN = {
    r"\\p\{Lu\}": "A",
    r"\\p\{N\w*\}": "1",
    r"\\p\{\w+\}": "a",
    r"\(\?<(?=\w)": "(?P<",
    r"(?<!\\)\\z": "$",
}


def matching(pattern: str, shortest: int) -> Iterator[str]:
    """Growing longer, until well past `shortest`. Nothing for a pattern that cannot be read."""
    for foreign, own in _FOREIGN.items():
        pattern = re.sub(foreign, own, pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree, search = _parser.parse(pattern), re.compile(pattern).search
    except (re.error, OverflowError):
        return
    spares = {*range(12), *range(max(shortest - 40, 0), shortest + 1)}
    for spare, is_mixed in itertools.product(sorted(spares), (False, True)):
        if search(text := _Writer(spare, is_mixed).write(tree)):
            yield text


class _Writer:
    """Repeats each part as seldom as it may, but for `spare` more repeats in all."""

    def __init__(self, spare: int, is_mixed: bool) -> None:
        self._spare, self._repeats_left = spare, _MOST_REPEATS
        self._preferred = itertools.cycle(_MIXED if is_mixed else "a")
        self._groups: dict[int, str] = {}

    def write(self, tree: Sequence[tuple[Any, Any]]) -> str:
        return "".join(self._part(str(kind), value) for kind, value in tree)

    def _part(self, kind: str, value: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(value)
            case "ANY":
                return next(self._preferred)
            case "NOT_LITERAL":
                return self._one_of([("NEGATE", None), ("LITERAL", value)])
            case "IN":
                return self._one_of([(str(name), member) for name, member in value])
            case "BRANCH":
                return self.write(value[1][0])
            case "SUBPATTERN":
                self._groups[value[0]] = self.write(value[-1])
                return self._groups[value[0]]
            case "ATOMIC_GROUP":
                return self.write(value)
            case "GROUPREF":
                return self._groups.get(value, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, part = value
                more = min(self._spare, most - least)
                self._spare -= more
                repeats = min(least + more, self._repeats_left)
                self._repeats_left -= repeats
                return "".join(self.write(part) for _ in range(repeats))
        return ""  # an anchor or a lookaround, which the search afterwards checks

    def _one_of(self, members: list[tuple[str, Any]]) -> str:
        is_negated = members[0][0] == "NEGATE"
        named = [
            chr(v if k == "LITERAL" else v[0]) for k, v in members if k in ("LITERAL", "RANGE")
        ]
        for letter in (next(self._preferred), *_PLAIN, *named):
            if any(_holds(*member, letter) for member in members) != is_negated:
                return letter
        return ""


def _holds(kind: str, value: Any, letter: str) -> bool:
    if kind == "CATEGORY":
        category = _CATEGORIES[str(value).rpartition("_")[2]]
        return bool(re.match(category, letter)) != ("NOT" in str(value))
    if kind == "RANGE":
        return bool(value[0] <= ord(letter) <= value[1])
    return kind == "LITERAL" and ord(letter) == value
