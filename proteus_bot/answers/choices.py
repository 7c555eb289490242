"""Labels the options of a question, and finds the one that a typed answer means."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import Enum
from typing import Any

from proteus_bot.answers.spelling import plain, trimmed, unaccented

MAX_CHOICES = 96
"""Telegram shows 100 buttons. The rest are kept for Skip, Cancel and the like."""

_YES = "yes|y|yeah|yep|sure|ok|okay|true|ja|j|sí|si|s|claro|vale|sim|да|д|ага|👍"
_YES += "|是|是的|对|好|好的|可以"
_NO = "no|n|nope|nah|false|nein|nee|não|nao|нет|н|不|不是|否|不要|不对|不用|不行|👎"
_COURTESY = "please|thanks|thank you|bitte|danke|por favor|gracias|obrigad[oa]|пожалуйста|спасибо"
SKIP = "skip|überspringen|omitir|saltar|pular|пропустить|跳过"


def labelled(choices: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Any]]:
    if isinstance(choices, str | bytes) or not isinstance(choices, Iterable):
        raise TypeError(f"choices= takes a list, or a dict of label to value, not {choices!r}.")
    if isinstance(choices, Mapping):
        return [(str(label), value) for label, value in choices.items()]
    pairs = [(_label(value), value) for value in choices]
    # A set's order changes with a restart.
    return sorted(pairs, key=lambda pair: pair[0]) if isinstance(choices, Set) else pairs


def checked(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > MAX_CHOICES:
        raise ValueError(f"A question can have {MAX_CHOICES} choices, not {len(pairs)}.")
    seen = set()
    for label, value in pairs:
        if not (shown := label.strip()):
            raise ValueError(f"The choice {value!r} has an empty label.")
        if shown in seen:
            raise ValueError(
                f"Two choices have the label {label!r}. Give choices= a dict of label to value."
            )
        seen.add(shown)
    return dict(pairs)


def matching(text: str, labels: Iterable[str], *, loosely: bool) -> list[str]:
    """The labels that are nearest to `text`. `loosely` overlooks accents and spaces too."""
    folds: list[Callable[[str], str]] = [str.strip, plain, trimmed]
    for fold in [*folds, _joined, lambda text: unaccented(_joined(text))] if loosely else folds:
        typed = fold(text)
        if typed and (found := [label for label in labels if fold(label) == typed]):
            return found
        # An emoji may be left out, but another in its place may mean something else.
        if typed and loosely and (found := [one for one in labels if fold(_bare(one)) == typed]):
            return found
    return []


def yes_or_no(text: str) -> bool | None:
    words = re.sub(f"{_COURTESY}|谢谢|[,!.]", " ", plain(text)).split()
    for meaning, spellings in ((True, _YES), (False, _NO)):
        if words and all(is_among(word, spellings) for word in words):
            return meaning
    return None


def is_among(text: str, words: str) -> bool:
    return re.sub("[\U0001f3fb-\U0001f3ff]", "", trimmed(text)) in words.split("|")


def _label(value: object) -> str:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else str(value.name)
    return str(value)


def _bare(label: str) -> str:
    """Without its emoji."""
    return "".join(
        one for one in label if unicodedata.category(one) not in ("So", "Sk") and one != "\ufe0f"
    )


def _joined(text: str) -> str:
    """Without what only parts words. Signs stay: A- is not A+, and 1.5 is not 15."""
    of_a_number = r"(?<=\d)[\W_]+(?=\d)|(?<!\w)[.,](?=\d)"
    gap = r"""[ .,;:!?'"()_]|(?<=\w)-(?=[^\W\d])|(?<= )-(?= )"""
    return re.sub(f"({of_a_number})|{gap}", r"\1", trimmed(text))
