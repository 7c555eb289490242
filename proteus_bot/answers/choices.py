"""Labels the options of a question, and finds the one that a typed answer means."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import Enum
from typing import Any

from proteus_bot.answers.spelling import plain, trimmed, unaccented

MAX_CHOICES = 96
"""Telegram shows 100 buttons. The rest are kept for Skip, Cancel and the like."""

YES = "yes|y|yeah|yep|sure|ok|okay|true|ja|j|sí|si|s|claro|vale|sim|да|д|ага|是|是的|对|好|好的|👍"
NO = "no|n|nope|nah|false|nein|nee|não|nao|нет|н|不|不是|否|不要|不对|👎"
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
    """The labels that are nearest to `text`. `loosely` overlooks accents, emoji and spaces too."""
    folds: list[Callable[[str], str]] = [str.strip, plain, trimmed]
    for fold in [*folds, _letters, lambda text: unaccented(_letters(text))] if loosely else folds:
        typed = fold(text)
        if typed and (found := [label for label in labels if fold(label) == typed]):
            return found
    return []


def numbered(text: str, labels: Sequence[str]) -> str | None:
    """The label at that place in the list, unless the number could stand for a label itself."""
    typed = re.fullmatch(r"#?([1-9][0-9]?)", trimmed(text))
    if not typed or (place := int(typed[1])) > len(labels):
        return None
    for index, label in enumerate(map(plain, labels), 1):
        numbers = [digits.lstrip("0") for digits in re.findall("[0-9]+", label)]
        # Among "2", "4" and "6", a 3 is a wish for three, and not for the third.
        is_amount = numbers and not any(map(str.isalpha, label))
        if is_amount or (index != place and typed[1] in numbers):
            return None
    return labels[place - 1]


def is_among(text: str, words: str) -> bool:
    return re.sub("[\U0001f3fb-\U0001f3ff]", "", trimmed(text)) in words.split("|")


def _label(value: object) -> str:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else str(value.name)
    return str(value)


def _letters(text: str) -> str:
    """Its letters and digits. What stands in or before a number stays: 1.5 is not 15 or -1.5."""
    return "".join(re.findall(r"(?<!\w)[-+.,<>](?=\d)|(?<=\d)[\W_]+(?=\d)|[^\W_]", trimmed(text)))
