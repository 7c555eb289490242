"""A call's arguments as labelled lines. No two calls read alike, and no value can pass for a label.

Text stands as it is only where it cannot be taken for anything else. All other values are JSON.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from proteus_bot.agent import PendingCall
from proteus_bot.agent.edits import Editable
from proteus_bot.chat import User, rule_behind
from proteus_bot.visible import visible

_SNAKE_CASE = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_OTHER_NAME = re.compile(r"[a-z][A-Za-z0-9_]*")
_LIKE_JSON = re.compile(r'["\[{│].*|true|false|null|-?\d+(\.\d+)?([eE][+-]?\d+)?', re.DOTALL)
_EMOJI = "[\u2190-\u2bff\U0001f000-\U0001faff]"
# French and Chinese spaces, and the joiners of emoji, where people write them.
_TYPOGRAPHY = re.compile(
    "[\xa0\u202f](?=[:;!?»€%])|(?<=«)[\xa0\u202f]|(?<=[\u3001-\u9fff])\u3000(?=\\w)"
    f"|(?<={_EMOJI})(\ufe0f?\u200d(?={_EMOJI})|\ufe0f)"
)
_WITHIN = " › "


def name_on_card(user: User) -> str:
    return visible((rule_behind(user) or user.name)[:64]) or str(user.id)


def labelled_lines(call: PendingCall) -> list[tuple[str, str]]:
    """A value of several lines begins on a line of its own, and each of them with a bar."""
    names = {name: _label(name) or _as_json(name) for name in call.arguments}
    titled = {name: visible(call.labels.get(name) or label) for name, label in names.items()}
    labels = titled if len(set(titled.values())) == len(names) else names
    lines: list[tuple[str, str]] = []
    for name, value in call.arguments.items():
        if name in call.values:
            lines.append((labels[name], visible(call.values[name])))
        else:
            lines += _lines(labels[name], value)
    return lines


def label_of(argument: Editable) -> str:
    return visible(argument.title or _label(argument.name) or argument.name)


def _lines(label: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value and all(map(_label, value)):
        for name, member in value.items():
            yield from _lines(f"{label}{_WITHIN}{_label(name)}", member)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _lines(f"{label}{_WITHIN}{number}", item)
    elif isinstance(value, str) and _is_plain(value):
        yield label, re.sub("(?m)^", "│ ", value) if "\n" in value else value
    else:
        yield label, _as_json(value)


def _label(name: str) -> str:
    """Empty for a name that is more than a word, since a model can make names up."""
    if _SNAKE_CASE.fullmatch(name):
        return name.replace("_", " ").capitalize()
    return name if _OTHER_NAME.fullmatch(name) else ""


def _is_plain(text: str) -> bool:
    if not text or text != text.strip() or _LIKE_JSON.fullmatch(text):
        return False
    lines = _TYPOGRAPHY.sub("", text).split("\n")
    return all(line == visible(line).rstrip() for line in lines)


def _as_json(value: Any) -> str:
    return visible(json.dumps(value, ensure_ascii=False))
