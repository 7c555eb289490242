"""A rich message as text. Types of block that are not known here still give their words."""

from collections.abc import Iterator, Mapping
from typing import Any

Marks = Mapping[str, str]
"""What goes on either side of text in each style."""

_PLAIN: Marks = {}
_WORD_FIELDS = {"text", "title", "summary", "caption", "credit", "expression", "alternative_text"}
_TARGET_FIELDS = ("url", "email_address", "phone_number")


def flatten(node: Any, marks: Marks = _PLAIN) -> str:
    match node:
        case str():
            return node
        case list():
            return "".join(flatten(child, marks) for child in node)
        case {"type": "pre", "text": code}:
            return f"```{node.get('language', '')}\n{flatten(code)}\n```"
        case {"label": label, "blocks": list(blocks)}:
            box = "[x] " if node.get("is_checked") else "[ ] " if node.get("has_checkbox") else ""
            return f"{flatten(label)} {box}" + lines(blocks, marks).replace("\n", "\n  ")
        case {"type": str(style), "text": inner} if style in marks:
            return f"{marks[style]}{flatten(inner, marks)}{marks[style]}"
        case {"latitude": latitude, "longitude": longitude}:
            return f"(Location: {latitude}, {longitude})"
        case {"type": "video" | "animation"}:
            return lines(["(Video, which you cannot see)", node.get("caption")])
        case dict():
            text = lines([_field(name, value, marks) for name, value in node.items()])
            target = next((str(node[name]) for name in _TARGET_FIELDS if name in node), "")
            return text if target in text else f"{text} ({target})"
    return ""


def lines(blocks: list[Any], marks: Marks = _PLAIN) -> str:
    return "\n".join(filter(None, (flatten(block, marks) for block in blocks)))


def objects(node: Any) -> Iterator[dict[str, Any]]:
    """Every block and piece of inline text, at any depth."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from objects(child)


def _field(name: str, value: Any, marks: Marks) -> str:
    match name, value:
        case "blocks" | "items" | "buttons", list():
            return lines(value, marks)
        case "cells", list():
            return lines([" | ".join(flatten(cell, marks) for cell in row) for row in value])
        case _, str() if name not in _WORD_FIELDS:  # an id, a type or a style
            return ""
    return flatten(value, marks)
